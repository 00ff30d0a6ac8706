//! Compiling kernels.
//!
//! A call to [`Kernels`] becomes a list of sources, each with its targets, and then nvcc command
//! lines. The engine in `cuda-platform-nvcc` schedules and caches those. What they make is put in
//! `OUT_DIR`, with Rust source that embeds it or directives that link it.

mod builder;
mod cc_build;
pub mod compile;
mod describe;
mod emit;
mod plan;
#[cfg(feature = "typed")]
pub mod typed;

use std::path::{Path, PathBuf};

use cuda_platform_core::Code;
use cuda_platform_nvcc::Engine;

pub use builder::Kernels;

use crate::{Cuda, Error, ErrorKind, Result};
use cuda_platform_select::Env;
use cuda_platform_select::Selection;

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

/// The outputs for one source.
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

/// Compiles `code` to a fatbin in `dir`, without the cache and without printing directives.
pub fn compile_fatbin(
    selection: &Selection,
    env: &Env,
    name: &str,
    code: &str,
    dir: &Path,
) -> Result<PathBuf> {
    let engine =
        Engine::new(cuda_platform_nvcc::EngineOptions { log: selection.log, ..Default::default() });
    let mut options = builder::Options::default();
    options
        .inputs
        .push(plan::sources::Input::Inline { name: name.to_owned(), code: code.to_owned() });
    let dir = std::path::absolute(dir)?;
    let paths = plan::paths::Paths { root: dir.clone(), out_dir: dir };
    let session = plan::session::Session::new(selection, env, &options, &engine, paths)?;
    let (built, _) = compile::images::build(&session, compile::images::Format::Fatbin)?;
    let file = built.sources.into_iter().flat_map(|source| source.files).next();
    file.ok_or_else(|| {
        Error::new(ErrorKind::Unsupported, "this build has no CUDA to compile a kernel with")
    })
}

/// The error for something that the build script passed.
fn bad_input(message: String, hint: impl Into<String>) -> Error {
    Error::new(ErrorKind::Input, message).hint(hint)
}
