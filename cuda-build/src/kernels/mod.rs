//! Compiling kernels.
//!
//! A call to [`Kernels`] becomes a list of sources, each with its targets, and then a graph of
//! steps. The scheduler takes each step's output from the cache, or runs the step in a job slot.

mod builder;
#[allow(missing_docs)]
pub mod cache;
mod checksum;
mod compiler;
pub mod depfile;
mod flags;
mod images;
mod library;
mod module;
mod places;
mod schedule;
mod session;
mod slots;
mod sources;
mod step;
mod targets;

use std::path::{Path, PathBuf};

use cuda_platform_core::Code;

pub use builder::Kernels;

use crate::inputs::env::Env;
use crate::select::Selection;
use crate::{Cuda, Error, ErrorKind, Result};

impl Cuda {
    /// Starts a set of kernels that are compiled with the same options.
    pub fn kernels(&self) -> Kernels<'_> {
        Kernels::new(self)
    }
}

/// What a call to [`Kernels`] built.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Built {
    /// One entry for each source, in the order given.
    pub sources: Vec<BuiltSource>,
    /// The archive of [`Kernels::static_lib`], unless there was nothing to put in it.
    pub library: Option<PathBuf>,
    /// How often nvcc compiled a source; 0 if the cache had everything.
    pub compiled: usize,
}

/// What one source became.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BuiltSource {
    /// The file's stem, or the name given to [`Kernels::source`].
    pub name: String,
    /// The code that was built. Empty without CUDA, or where limits left no architecture.
    pub archs: Vec<Code>,
    /// The PTX, fatbin or cubins in `OUT_DIR`. Empty for a static library.
    pub files: Vec<PathBuf>,
}

/// Compiles `code` to a fatbin in `dir`, without the cache and without a word to cargo.
pub fn compile_fatbin(
    selection: &Selection,
    env: &Env,
    name: &str,
    code: &str,
    dir: &Path,
) -> Result<PathBuf> {
    let selection = Selection { home: None, launcher: None, ..selection.clone() };
    let mut options = builder::Options::default();
    options.inputs.push(sources::Input::Inline { name: name.to_owned(), code: code.to_owned() });
    let dir = std::path::absolute(dir)?;
    let mut session = session::Session::new(&selection, env, &options, &dir, &dir);
    let (built, _) = images::build(&mut session, images::Format::Fatbin)?;
    let file = built.sources.into_iter().flat_map(|source| source.files).next();
    file.ok_or_else(|| {
        Error::new(ErrorKind::Unsupported, "this build has no CUDA to compile a kernel with")
    })
}

/// The error for something that the build script passed.
fn bad_input(message: String, hint: impl Into<String>) -> Error {
    Error::new(ErrorKind::Input, message).hint(hint)
}

/// The value behind a lock, whether or not another thread panicked with it.
fn locked<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
