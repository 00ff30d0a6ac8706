//! Toolkits on the disk: finding them, and learning what they have.

mod addons;
mod defect;
mod discover;
mod dry_run;
mod inspect;
mod nvcc_prefixes;
mod scratch;
mod search;

use std::path::{Path, PathBuf};

use cuda_platform_core::layout::Layout;
use cuda_platform_core::platform::Platform;
use cuda_platform_core::{Capability, Component, Origin, Release, Tool, Version};
use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind, Result};

pub use addons::{Merit, is_named_by_a_variable, oldest_gpu};
pub use defect::{AddonMismatch, Defect};
pub use discover::{FoundBy, discover};
pub use dry_run::DryRun;
pub use inspect::{inspect, inspect_local, release_of, supplement};
pub use scratch::{is_mangled_by_nvcc, name_for_nvcc, scratch_for_nvcc};
pub use search::{ACTIVATION_VARIABLES, NAMING_VARIABLES};

/// The toolkit that a build uses.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Toolkit {
    pub(crate) version: Version,
    pub(crate) origin: Origin,
    pub(crate) root: PathBuf,
    /// Host programs and target libraries, add-on libraries included.
    pub(crate) layout: Layout,
    pub(crate) host: Platform,
    pub(crate) components: Vec<Component>,
    /// The shared library of each component that has one, in load order.
    pub(crate) libraries: Vec<(Component, PathBuf)>,
    pub(crate) addon_versions: Vec<(Component, Version)>,
    /// The components that were installed beside it, each with the folder that has its `include`
    /// or `bin`.
    pub(crate) supplements: Vec<(Component, PathBuf)>,
    /// The GPUs that it can target, sorted.
    pub(crate) capabilities: Vec<Capability>,
    /// Changes whenever the compiler may have, but not when a managed toolkit gains a library.
    pub(crate) identity: String,
}

impl Toolkit {
    /// The toolkit's folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Its version.
    pub fn version(&self) -> Version {
        self.version
    }

    /// Whether it was found on the machine or installed in the store.
    pub fn origin(&self) -> Origin {
        self.origin
    }

    /// The folders of its headers, for your own call to bindgen or cc.
    pub fn include_dirs(&self) -> &[PathBuf] {
        &self.layout.include
    }

    /// The folders of its libraries. None is a folder of stubs.
    pub fn lib_dirs(&self) -> &[PathBuf] {
        &self.layout.lib
    }

    /// Whether it has `component`. A managed toolkit has only what features asked for.
    pub fn has(&self, component: Component) -> bool {
        self.components.contains(&component)
    }

    /// The shared library of `component`.
    pub fn library(&self, component: Component) -> Option<&Path> {
        self.libraries.iter().find(|entry| entry.0 == component).map(|entry| entry.1.as_path())
    }

    /// The version of an add-on such as cuDNN or CUTLASS, which is released apart from the toolkit.
    pub fn version_of(&self, component: Component) -> Option<Version> {
        self.addon_versions.iter().find(|entry| entry.0 == component).map(|entry| entry.1)
    }

    /// The path of a program or file.
    ///
    /// # Errors
    ///
    /// If the toolkit lacks it. The hint names the feature that asks for it.
    pub fn tool(&self, tool: Tool) -> Result<PathBuf> {
        self.layout.tool(tool, self.host).ok_or_else(|| {
            self.lacks(&tool.to_string()).hint(match tool {
                Tool::Nvdisasm | Tool::Cuobjdump => {
                    "turn on the `tools` feature of cuda-platform-build"
                }
                Tool::ComputeSanitizer => "use `cargo cuda-platform exec --with sanitizer`",
                Tool::Tileiras => "use `cargo cuda-platform sync --with tileiras`",
                _ => "turn on the `kernels` feature of cuda-platform-build",
            })
        })
    }
}

// For the other crates of cuda-platform.
#[doc(hidden)]
impl Toolkit {
    /// Its version without the patch.
    pub fn release(&self) -> Release {
        self.version.release
    }

    /// The GPUs that it can target, sorted.
    pub fn capabilities(&self) -> &[Capability] {
        &self.capabilities
    }

    /// The error that says that it has no `what`.
    pub fn lacks(&self, what: &str) -> Error {
        Error::new(
            ErrorKind::Unsupported,
            format!("CUDA {} at {} has no {what}", self.version, self.root.display()),
        )
    }

    /// The directories of its programs, headers and libraries.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Every component that it has.
    pub fn components(&self) -> &[Component] {
        &self.components
    }

    /// The components that were installed beside it, each with its prefix.
    pub fn supplements(&self) -> &[(Component, PathBuf)] {
        &self.supplements
    }

    /// Its root, then the folder of each supplement.
    pub fn prefixes(&self) -> impl Iterator<Item = &Path> {
        [self.root()].into_iter().chain(self.supplements.iter().map(|(_, dir)| dir.as_path()))
    }

    /// Its library directories, without those that the system searches anyway.
    pub fn own_lib_dirs(&self) -> impl Iterator<Item = &PathBuf> {
        self.layout.lib.iter().filter(|dir| !is_system_dir(dir, self.layout.platform))
    }

    /// The directories of its stub libraries, which are for linking and not for running.
    pub fn stub_dirs(&self) -> impl Iterator<Item = PathBuf> {
        self.layout.lib.iter().map(|dir| dir.join("stubs")).filter(|dir| dir.is_dir())
    }
}

/// Whether the linker and the loader search `dir` anyway. Naming it would put all of the system's
/// libraries ahead of those that other crates name.
fn is_system_dir(dir: &Path, platform: Platform) -> bool {
    let multiarch = platform.library_folders().iter().map(|name| format!("usr/lib/{name}"));
    multiarch
        .chain(["usr/lib".to_owned(), "usr/lib64".to_owned()])
        .any(|system| dir.ends_with(system))
}
