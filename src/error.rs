//! The crate's one error type.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use crate::sys::LoadError;

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What failed, what was tried, and what to do about it.
///
/// `Debug` prints the same text as `Display`, so `?` in `main` reads well.
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

// A source is never changed after it is set, so a panic cannot leave one half-made.
impl UnwindSafe for Error {}
impl RefUnwindSafe for Error {}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The program was built without CUDA.
    NoCuda,
    /// The machine has no NVIDIA driver that can be loaded.
    NoDriver,
    /// The only driver library is a toolkit's stub.
    StubDriver,
    /// The driver is too old for the toolkit, or for its PTX.
    DriverTooOld,
    /// The driver's library does not go with the kernel module.
    DriverMismatch,
    /// The driver crashed, hung or gave an error of another kind.
    DriverFailed,
    /// The driver sees no GPU.
    NoDevice,
    /// The toolkit or the embedded code does not cover a GPU.
    UnsupportedGpu,
    /// The calling thread has no current context, or not the one that is needed.
    NoContext,
    /// A kernel did not compile. The message has the compiler's log.
    Compile,
    /// A kernel did not load.
    Load,
    /// A kernel has no function of that name.
    NoFunction,
    /// A library or file of the toolkit is not on this machine.
    Missing,
    /// No usable backend has that name or index.
    NoBackend,
    /// A backend returned an error or panicked.
    Backend,
    /// An argument cannot be used.
    Input,
    /// A file could not be read or written.
    Io,
    /// A typed kernel was not launched. The message names the limit, if one was exceeded.
    Launch,
    /// A variable on the GPU could not be found, read or written.
    Variable,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), source: None }
    }

    pub(crate) fn from_load(kind: ErrorKind, error: LoadError) -> Self {
        Self::new(kind, error.to_string()).caused_by(error)
    }

    /// Records the error that led to this one. The message must stand without it.
    pub(crate) fn caused_by(self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self { source: Some(Arc::new(source)), ..self }
    }

    /// Adds indented lines under the message.
    pub(crate) fn details<T: ToString>(mut self, items: impl IntoIterator<Item = T>) -> Self {
        for item in items {
            self.message.extend(item.to_string().lines().flat_map(|line| ["\n  ", line]));
        }
        self
    }

    pub(crate) fn hint(mut self, hint: impl AsRef<str>) -> Self {
        self.message.extend(["\nhint: ", hint.as_ref()]);
        self
    }

    /// Puts `headline`, which says what failed as a result, before this error's message.
    pub(crate) fn context(self, kind: ErrorKind, headline: impl fmt::Display) -> Self {
        Self { kind, message: format!("{headline}: {}", self.message), source: self.source }
    }

    /// What kind of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

/// Lets `?` be used on `sys::cublas::load()` and its like.
impl From<LoadError> for Error {
    fn from(error: LoadError) -> Self {
        Self::from_load(ErrorKind::Missing, error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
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
