//! The answer for a command line that only the real nvcc can run.

use std::fmt;

/// Why the engine leaves a command line to the real nvcc. It has written and printed nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Declined(pub(crate) String);

impl fmt::Display for Declined {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Declined {}
