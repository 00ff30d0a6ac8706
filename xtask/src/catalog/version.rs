//! Package versions and toolkit labels.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Error, Result};

/// A toolkit's major and minor version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Minor(pub u32, pub u32);

/// A toolkit release, such as 12.9.1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Label {
    pub minor: Minor,
    pub patch: u32,
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.minor.0, self.minor.1, self.patch)
    }
}

/// Dotted numbers with an optional `.postN`, ordered numerically. Previews do not parse.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct Version {
    numbers: Vec<u32>,
    post: Option<u32>,
    /// Kept because conda compares spellings, and some versions have leading zeros.
    text: String,
}

impl Version {
    /// Reads the first three numbers as a label; the meta package sometimes adds a fourth.
    pub fn label(&self) -> Label {
        let number = |index| self.numbers.get(index).copied().unwrap_or(0);
        Label { minor: Minor(number(0), number(1)), patch: number(2) }
    }

    pub fn starts_with(&self, prefix: &[u32]) -> bool {
        self.numbers.starts_with(prefix)
    }
}

impl FromStr for Version {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (numbers, post) = match text.split_once(".post") {
            Some((numbers, post)) => (numbers, Some(post)),
            None => (text, None),
        };
        let number = |part: &str| {
            part.parse::<u32>().with_context(|| format!("`{text}` is not a final version"))
        };
        Ok(Self {
            numbers: numbers.split('.').map(number).collect::<Result<_>>()?,
            post: post.map(number).transpose()?,
            text: text.to_owned(),
        })
    }
}

impl TryFrom<String> for Version {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn orders_numerically_with_post_releases_last() {
        let versions = ["12.4.99", "12.4.127", "12.4.127.post1", "12.4.127.1", "12.10"];
        assert!(versions.map(|v| v.parse::<Version>().unwrap()).is_sorted());
    }

    #[test]
    fn label_has_three_parts() {
        for (version, label) in [("13.0.3.0", "13.0.3"), ("12.4", "12.4.0")] {
            let version: Version = version.parse().unwrap();
            assert_eq!(version.label().to_string(), label);
        }
    }

    #[test]
    fn rejects_previews_and_junk() {
        for text in ["", "13.4.0rc1", "1..2", "1.post", "0.0.1.dev5"] {
            assert!(text.parse::<Version>().is_err(), "{text}");
        }
    }
}
