//! The crate's one error type.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

use cuda_platform_core::{files, lock};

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
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

// The source is never changed once it is set, so a panic cannot leave it in a broken state.
impl UnwindSafe for Error {}
impl RefUnwindSafe for Error {}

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
    /// What kind of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

// For the other crates of cuda-platform.
#[doc(hidden)]
impl Error {
    /// An error with no details and no hint.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), details: Vec::new(), hint: None, source: None }
    }

    /// Adds indented lines under the message.
    pub fn details<T: ToString>(mut self, lines: impl IntoIterator<Item = T>) -> Self {
        self.details.extend(lines.into_iter().map(|line| line.to_string()));
        self
    }

    /// Sets the remedy.
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Sets what [`std::error::Error::source`] returns.
    pub fn caused_by(mut self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        self.source = Some(Arc::new(source));
        self
    }

    /// The same error, for where its details have been shown already.
    pub fn without_details(self) -> Self {
        Self { details: Vec::new(), ..self }
    }

    /// Separates the hint from the rest, for a caller that styles the two differently.
    pub fn split_hint(mut self) -> (Self, Option<String>) {
        let hint = self.hint.take();
        (self, hint)
    }

    /// The message and its details on one line, to be quoted in another message.
    pub fn summary(&self) -> String {
        let parts: Vec<&str> =
            [&self.message].into_iter().chain(&self.details).map(|part| part.trim()).collect();
        parts.join(": ")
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

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.source.as_deref()?)
    }
}

/// Lets a build script use `?` on its own file operations.
impl From<io::Error> for Error {
    fn from(cause: io::Error) -> Self {
        let timeout = cause.get_ref().and_then(|inner| inner.downcast_ref::<lock::Timeout>());
        let hint = match cause.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                Some(DISK_FULL_HINT.to_owned())
            }
            _ => timeout.map(|lock| format!("stop the process that holds {}", lock.path.display())),
        };
        Self { hint, ..Self::new(ErrorKind::Io, cause.to_string()) }.caused_by(cause)
    }
}

/// The remedy for a full disk.
pub const DISK_FULL_HINT: &str = "free some space (`cargo cuda-platform cache clean`), or \
                                         set CUDA_PLATFORM_HOME to a folder on a larger disk";

/// Names the file in an I/O error.
pub trait Context<T> {
    /// Gives `cannot <verb> <path>: <cause>`.
    fn cannot(self, verb: &str, path: &Path) -> Result<T>;
}

impl<T> Context<T> for io::Result<T> {
    fn cannot(self, verb: &str, path: &Path) -> Result<T> {
        Ok(self.map_err(files::cannot(verb, path))?)
    }
}

#[cfg(test)]
mod tests {
    use std::error::Error as _;

    use super::*;

    #[test]
    fn a_file_error_names_the_file_and_keeps_its_cause() {
        let error = std::fs::read("no/such/file").cannot("read", "no/such/file".as_ref());
        let error = error.unwrap_err();
        assert!(error.to_string().starts_with("cannot read no/such/file: "), "{error}");
        let source = error.source().and_then(|source| source.downcast_ref::<io::Error>());
        assert_eq!(source.map(io::Error::kind), Some(io::ErrorKind::NotFound));
    }
}
