//! What a build's cargo features ask of the toolkit.

use std::path::PathBuf;

use cuda_platform_core::Component;

use super::settings::ToolkitSource;

/// What a build needs, which `cuda-platform-build` reads from its cargo features.
#[derive(Clone, Debug, Default)]
pub struct Features {
    /// The default of the `source` setting, which `local` and `if-installed` change.
    pub source: Option<ToolkitSource>,
    /// Whether bindgen is to read the toolkit's headers.
    pub bindings: bool,
    /// What the toolkit must have. With nvcc among them, a host compiler is chosen too.
    pub components: Vec<Component>,
    /// Finds the host compiler to try first.
    pub find_compiler: Option<FindCompiler>,
}

/// Gives the C++ compiler that other build scripts use for a `target` on a `host`, or why there is
/// none. The caller supplies it, so that a build without kernels need not compile the `cc` crate.
pub type FindCompiler = fn(target: &str, host: &str) -> Result<CompilerCommand, String>;

/// A compiler's path, and the variables that it needs.
pub type CompilerCommand = (PathBuf, Vec<(String, String)>);

impl Features {
    /// Whether `component` is asked for.
    pub fn has(&self, component: Component) -> bool {
        self.components.contains(&component)
    }
}
