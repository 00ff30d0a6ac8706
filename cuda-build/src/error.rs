//! The crate's one error type.

use std::path::Path;
use std::{fmt, io};

/// A result whose error is [`Error`], for a build script's `main` to return.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What failed, what was tried, and what to do about it.
///
/// `Debug` prints the same text as `Display`, so `?` in a build script reads well.
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    details: Vec<String>,
    hint: Option<String>,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting, the settings file or a catalog is not valid.
    Setting,
    /// The build script passed something that cannot be used, or did not run under cargo.
    Input,
    /// No toolkit fits the settings and the machine.
    NoToolkit,
    /// The chosen toolkit does not have or cannot do what the build script asked for.
    Unsupported,
    /// A channel could not supply a package.
    Install,
    /// A compiler failed.
    Compile,
    /// A file could not be read or written, or a wait ran out.
    Io,
}

impl Error {
    #[doc(hidden)]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), details: Vec::new(), hint: None }
    }

    /// Adds indented lines under the message.
    #[doc(hidden)]
    pub fn details<T: ToString>(mut self, lines: impl IntoIterator<Item = T>) -> Self {
        self.details.extend(lines.into_iter().map(|line| line.to_string()));
        self
    }

    #[doc(hidden)]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// The message and its details on one line, to be quoted in another message.
    pub(crate) fn summary(&self) -> String {
        let parts: Vec<&str> =
            [&self.message].into_iter().chain(&self.details).map(|part| part.trim()).collect();
        parts.join(": ")
    }

    /// What kind of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        for line in &self.details {
            write!(f, "\n  {line}")?;
        }
        self.hint.iter().try_for_each(|hint| write!(f, "\nhint: {hint}"))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// Lets a build script use `?` on its own file operations.
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::new(ErrorKind::Io, error.to_string())
    }
}

pub(crate) const DISK_FULL_HINT: &str = "free some space (`cargo cuda-platform cache clean`), or \
                                         set CUDA_PLATFORM_HOME to a folder on a larger disk";

/// Names the file in an I/O error.
pub trait Context<T> {
    /// Gives `cannot <verb> <path>: <cause>`.
    fn cannot(self, verb: &str, path: &Path) -> Result<T>;
}

impl<T> Context<T> for io::Result<T> {
    fn cannot(self, verb: &str, path: &Path) -> Result<T> {
        self.map_err(|cause| {
            let error =
                Error::new(ErrorKind::Io, format!("cannot {verb} {}: {cause}", path.display()));
            match cause.kind() {
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                    error.hint(DISK_FULL_HINT)
                }
                _ => error,
            }
        })
    }
}
