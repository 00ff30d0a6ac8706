//! The error of a library that will not load.

use std::fmt;

use crate::driver::{self, Problem};

/// Why a library could not be loaded, with each place that was tried.
#[derive(Clone)]
pub struct LoadError {
    kind: LoadErrorKind,
    message: String,
    source: Option<Refusal>,
}

/// The dynamic loader's error message for a file that it could not load.
#[derive(Clone, Debug)]
struct Refusal(String);

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Refusal {}

/// The kinds of [`LoadError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LoadErrorKind {
    /// The program was built without the library.
    NotBuilt,
    /// No place has the library.
    NotFound,
    /// The library is there, but the system refused it.
    Unloadable,
}

impl LoadError {
    pub(super) fn new(kind: LoadErrorKind, headline: String, tried: &[String], hint: &str) -> Self {
        let tried: String = tried.iter().map(|line| format!("\n  {line}")).collect();
        Self { kind, message: format!("{headline}{tried}\nhint: {hint}"), source: None }
    }

    /// Records the dynamic loader's error message as the source of this error.
    pub(super) fn caused_by(self, refusal: String) -> Self {
        Self { source: Some(Refusal(refusal)), ..self }
    }

    /// The error for a search that passed over the libraries in `problems` and found no driver.
    #[doc(hidden)]
    pub fn no_driver(problems: &[Problem]) -> Self {
        let mut tried: Vec<String> = problems.iter().map(ToString::to_string).collect();
        tried.push(
            "the library path, the system's loader and the usual folders have no driver".to_owned(),
        );
        Self::new(
            LoadErrorKind::NotFound,
            format!("no NVIDIA driver ({}) was found", driver::FILE_NAME),
            &tried,
            "install NVIDIA's driver; in a container, pass `--gpus all`",
        )
    }

    /// What kind of failure this is.
    pub fn kind(&self) -> LoadErrorKind {
        self.kind
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl fmt::Debug for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for LoadError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.source.as_ref()?)
    }
}
