//! Version numbers of toolkits, drivers and libraries.

use std::fmt;
use std::str::FromStr;

/// A CUDA release, such as 12.4: the precision at which drivers and toolkits are compared.
///
/// ```
/// # use cuda_platform_core::Release;
/// assert!("12.10".parse::<Release>()? > Release::new(12, 9));
/// # Ok::<(), cuda_platform_core::ParseError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Release {
    /// 12 in 12.4.
    pub major: u32,
    /// 4 in 12.4.
    pub minor: u32,
}

impl Release {
    /// The release `major.minor`.
    pub const fn new(major: u32, minor: u32) -> Self {
        Self { major, minor }
    }

    /// Decodes the form that `CUDA_VERSION` and `cuDriverGetVersion` use, where 12040 is 12.4.
    pub const fn from_encoded(encoded: u32) -> Self {
        Self::new(encoded / 1000, encoded % 1000 / 10)
    }

    /// Whether programs that this toolkit builds run on a driver for the release `driver`.
    ///
    /// A driver runs its own release and all older ones. From CUDA 11 on it also runs the newer
    /// minors of its major, though not their PTX. NVIDIA calls this minor version compatibility.
    pub fn runs_on_driver(self, driver: Self) -> bool {
        self <= driver || (self.major == driver.major && self.major >= 11)
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}.{}", self.major, self.minor))
    }
}

impl FromStr for Release {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        match text.parse() {
            Ok(Version { release, patch: None }) => Ok(release),
            _ => Err(ParseError::new(text, "a release such as 12.4")),
        }
    }
}

/// The full version of a toolkit or a library, such as 12.4.1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    /// 12.4 in 12.4.1.
    pub release: Release,
    /// `None` for a toolkit that does not record it, such as one made of wheels.
    pub patch: Option<u32>,
}

impl Version {
    /// The version `major.minor.patch`.
    pub const fn new(major: u32, minor: u32, patch: u32) -> Self {
        Self { release: Release::new(major, minor), patch: Some(patch) }
    }
}

impl From<Release> for Version {
    fn from(release: Release) -> Self {
        Self { release, patch: None }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.patch {
            Some(patch) => f.pad(&format!("{}.{patch}", self.release)),
            None => self.release.fmt(f),
        }
    }
}

impl FromStr for Version {
    type Err = ParseError;

    /// Accepts two to four numbers. The fourth, NVIDIA's build number, is dropped.
    fn from_str(text: &str) -> Result<Self, ParseError> {
        let parts: Option<Vec<u32>> = text.split('.').map(number).collect();
        match parts.as_deref() {
            Some(&[major, minor]) => Ok(Release::new(major, minor).into()),
            Some(&[major, minor, patch] | &[major, minor, patch, _]) => {
                Ok(Self::new(major, minor, patch))
            }
            _ => Err(ParseError::new(text, "a version such as 12.4 or 12.4.1")),
        }
    }
}

/// Unlike `u32::from_str`, refuses a sign.
pub(crate) fn number(text: &str) -> Option<u32> {
    text.bytes().all(|byte| byte.is_ascii_digit()).then(|| text.parse().ok())?
}

/// Text that is not the version, architecture or name that was expected.
#[derive(Clone, PartialEq, Eq)]
pub struct ParseError {
    text: String,
    expected: String,
}

impl ParseError {
    pub(crate) fn new(text: &str, expected: impl Into<String>) -> Self {
        Self { text: text.to_owned(), expected: expected.into() }
    }
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` is not {}", self.text.escape_debug(), self.expected)
    }
}

impl fmt::Debug for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for ParseError {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn encoded_versions_keep_two_digit_minors() {
        assert_eq!(Release::from_encoded(12040), Release::new(12, 4));
        assert_eq!(Release::from_encoded(13990), Release::new(13, 99));
    }

    #[test]
    fn a_newer_minor_runs_from_cuda_11_on() {
        for (toolkit, driver, expected) in [
            ("10.2", "10.1", false),
            ("10.2", "12.0", true),
            ("11.8", "11.0", true),
            ("12.0", "11.8", false),
            ("13.5", "13.0", true),
        ] {
            let runs = toolkit.parse::<Release>().unwrap().runs_on_driver(driver.parse().unwrap());
            assert_eq!(runs, expected, "toolkit {toolkit}, driver {driver}");
        }
    }

    #[test]
    fn only_plain_numbers_parse() {
        assert_eq!("9.10.2.21".parse(), Ok(Version::new(9, 10, 2)));
        for text in ["", "12", "12.", "+12.4", "12.4.x", "12.99999999999", "1.2.3.4.5"] {
            assert!(text.parse::<Version>().is_err(), "{text}");
        }
    }
}
