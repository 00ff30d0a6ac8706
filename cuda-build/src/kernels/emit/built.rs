//! What a build script learns of the kernels that it has built.

use std::path::PathBuf;

use cuda_platform_core::Code;

/// What a call to [`Kernels`](crate::Kernels) built.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Built {
    /// One entry for each source, in the order given.
    pub sources: Vec<BuiltSource>,
    /// The archive of [`Kernels::static_lib`](crate::Kernels::static_lib), unless there was nothing to put in it.
    pub library: Option<PathBuf>,
    /// How often nvcc compiled a source; 0 if the cache had everything, or saved images were used.
    pub compiled: usize,
}

/// The outputs for one source.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BuiltSource {
    /// The file's stem, or the name given to [`Kernels::source`](crate::Kernels::source).
    pub name: String,
    /// The code that was built. Empty without CUDA, or where limits left no architecture.
    pub archs: Vec<Code>,
    /// The PTX, fatbin or cubins in `OUT_DIR`, and then the fatbin of each instance that was
    /// compiled apart. Empty for a static library.
    pub files: Vec<PathBuf>,
}
