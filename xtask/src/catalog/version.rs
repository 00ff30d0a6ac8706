//! The versions of packages, which have more forms than those of toolkits.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Error, Result};
use cuda_platform_core::Version;

/// Dotted numbers with an optional `.postN`, ordered numerically. Previews do not parse.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct PackageVersion {
    numbers: Vec<u32>,
    post: Option<u32>,
    /// Kept because conda compares spellings, and some versions have leading zeros.
    text: String,
}

impl PackageVersion {
    /// Reads the first three numbers as a toolkit's version; the meta package may add a fourth.
    pub fn toolkit(&self) -> Version {
        let number = |index| self.numbers.get(index).copied().unwrap_or(0);
        Version::new(number(0), number(1), number(2))
    }

    pub fn starts_with(&self, prefix: &[u32]) -> bool {
        self.numbers.starts_with(prefix)
    }
}

impl FromStr for PackageVersion {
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

impl TryFrom<String> for PackageVersion {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl fmt::Display for PackageVersion {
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
        assert!(versions.map(|v| v.parse::<PackageVersion>().unwrap()).is_sorted());
    }

    #[test]
    fn a_toolkit_version_has_three_parts() {
        for (version, label) in [("13.0.3.0", "13.0.3"), ("12.4", "12.4.0")] {
            let version: PackageVersion = version.parse().unwrap();
            assert_eq!(version.toolkit().to_string(), label);
        }
    }

    #[test]
    fn rejects_previews_and_junk() {
        for text in ["", "13.4.0rc1", "1..2", "1.post", "0.0.1.dev5"] {
            assert!(text.parse::<PackageVersion>().is_err(), "{text}");
        }
    }
}
