//! How long a driver may take to answer.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use crate::ParseError;

/// The `driver_timeout` setting: a number of seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timeout(Duration);

impl Timeout {
    /// The setting's key.
    pub const SETTING: &str = "driver_timeout";
    /// The setting's variable, which programs read too.
    pub const VARIABLE: &str = "CUDA_PLATFORM_DRIVER_TIMEOUT";

    /// Longer limits are cut to this, which keeps deadlines within the range of every clock.
    const LONGEST: Duration = Duration::from_secs(7 * 24 * 60 * 60);

    /// The limit that this process's variable gives, else the one in `fallback`, else the default.
    pub fn from_env_or(fallback: Option<&str>) -> Result<Self, ParseError> {
        let variable = std::env::var_os(Self::VARIABLE).unwrap_or_default();
        let variable = variable.to_string_lossy();
        let mut given = [&*variable].into_iter().chain(fallback);
        given.find(|text| !text.trim().is_empty()).map_or(Ok(Self::default()), str::parse)
    }

    pub fn duration(self) -> Duration {
        self.0
    }
}

impl Default for Timeout {
    fn default() -> Self {
        Self(Duration::from_secs(20))
    }
}

impl FromStr for Timeout {
    type Err = ParseError;

    /// Accepts `90`, `1.5` and `90s`.
    fn from_str(text: &str) -> Result<Self, ParseError> {
        let number = text.trim().strip_suffix('s').unwrap_or(text).trim();
        match number.parse::<f64>() {
            Ok(seconds) if seconds >= 0.001 => {
                Ok(Self(Duration::from_secs_f64(seconds.min(Self::LONGEST.as_secs_f64()))))
            }
            _ => Err(ParseError::new(text, "a number of seconds above 0, such as 60")),
        }
    }
}

impl fmt::Display for Timeout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.as_secs_f64().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_a_positive_number_of_seconds() {
        for (text, shown) in [("90", "90"), (" 1.5 ", "1.5"), ("60s", "60"), ("1e99", "604800")] {
            assert_eq!(text.parse::<Timeout>().unwrap().to_string(), shown);
        }
        for text in ["", "0", "-1", "NaN", "soon", "5m", "s"] {
            assert!(text.parse::<Timeout>().is_err(), "{text}");
        }
    }
}
