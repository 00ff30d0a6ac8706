//! Which packages of a synced workspace have to do with CUDA.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::path::{Path, PathBuf};

use cuda_platform_build::Component;
use cuda_platform_core::digest;
use cuda_platform_core::stamp::Stamp;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Packages {
    /// Those that use CUDA, or depend on one that does, by name.
    pub with_cuda: BTreeMap<String, CudaPackage>,
    /// The crates that have a row and are not in the graph. Other features may bring them in.
    pub absent: BTreeSet<String>,
    /// The folder of every package.
    pub folders: BTreeSet<PathBuf>,
    /// The files that all this was read from, and their stamp at the time.
    pub files: Vec<PathBuf>,
    pub stamp: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CudaPackage {
    /// The shared libraries that its programs need; `None` if all its use of CUDA is through our own
    /// crates, which find them by themselves.
    pub libraries: Option<BTreeSet<Component>>,
    /// The variables that its build script cannot do without; `None` if that does not use CUDA.
    pub script_needs: Option<BTreeSet<String>>,
    /// The variables in which its programs look for the toolkit's folder when they run.
    pub root_variables: BTreeSet<String>,
}

impl Packages {
    pub fn stamp_now(&self, root: &Path) -> String {
        stamp_of(root, &self.files)
    }

    /// The package that cargo is running this process for, if it has to do with CUDA.
    pub fn current(&self) -> Option<&CudaPackage> {
        self.with_cuda.get(&env::var("CARGO_PKG_NAME").ok()?)
    }

    /// The workspace that rustc is compiling, if it is not the one at `root`. Cargo gives a project
    /// the configuration of every folder above it.
    pub fn other_workspace(&self, root: &Path) -> Option<PathBuf> {
        env::var_os("CARGO_PRIMARY_PACKAGE")?;
        // Cargo runs rustc in the root of the workspace, or else in the package's own folder.
        let here = env::current_dir().ok()?;
        let is_here = |dir: &Path| dir == here || dir.canonicalize().is_ok_and(|dir| dir == here);
        let is_ours = is_here(root) || self.folders.iter().any(|dir| is_here(dir));
        (!is_ours && here.join("Cargo.toml").exists()).then_some(here)
    }
}

/// A digest of the state of `files`, any of which may be missing, in the workspace at `root`.
pub(super) fn stamp_of(root: &Path, files: &[PathBuf]) -> String {
    let stamp = |file: &PathBuf| file.metadata().ok().map(|metadata| Stamp::portable(&metadata));
    digest::of_parts([format!("{root:?} {:?}", Vec::from_iter(files.iter().map(stamp)))])
}
