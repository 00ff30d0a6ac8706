//! The file in a view from which the front learns all that it needs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use cuda_platform_build::{Component, Error, Release, Result, Tool, Toolkit};
use cuda_platform_select::{Context, Selection, Target};
use serde::{Deserialize, Serialize};

/// What the front works with. The view holds a copy of the program that wrote it, so the format needs
/// no version. Only `cache verify` reads that of an earlier release.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FrontConfig {
    /// The real nvcc.
    pub nvcc: PathBuf,
    /// Its toolkit's release and components, which tell what would bring a missing header.
    pub release: Release,
    pub components: Vec<Component>,
    /// The folders of headers that nvcc does not know of, as they were installed apart from it.
    #[serde(default)]
    pub include_dirs: Vec<PathBuf>,
    /// Those that it does know of.
    #[serde(default)]
    pub own_include_dirs: Vec<PathBuf>,
    #[serde(default)]
    pub link_dirs: Vec<PathBuf>,
    /// What nvcc needs for the host compiler. In `NVCC_PREPEND_FLAGS` these would make risc0 leave
    /// out `-arch=native`, and a user's own value would displace them.
    #[serde(default)]
    pub host_arguments: Vec<String>,
    pub home: PathBuf,
    pub cache_limit: u64,
    pub launcher: Option<PathBuf>,
    pub log: bool,
    /// The resolved architectures, which `-arch=native` stands for.
    pub targets: Vec<Target>,
    /// The packages whose build scripts compile for one architecture only. The front adds the other
    /// `single_arch_targets` to their commands, which it knows by `CARGO_PKG_NAME`.
    pub single_arch_packages: BTreeSet<String>,
    pub single_arch_targets: Vec<Target>,
    /// The code is for other machines, and worth a longer build.
    #[serde(default)]
    pub is_for_bundle: bool,
    #[serde(default)]
    pub compresses: bool,
}

impl FrontConfig {
    pub const FILE: &str = "front.json";

    /// The configuration for `selection`, whose toolkit is `toolkit`, with no package named.
    pub fn new(toolkit: &Toolkit, selection: &Selection, home: &Path) -> Result<Self> {
        let nvcc = toolkit.tool(Tool::Nvcc)?;
        let real = |dir: &Path| dir.canonicalize().unwrap_or_else(|_| dir.to_owned());
        let own = real(&nvcc.with_file_name("").with_file_name("include"));
        let is_unknown =
            |dir: &&PathBuf| !real(dir).starts_with(&own) && !dir.starts_with("/usr/include");
        Ok(Self {
            nvcc,
            include_dirs: toolkit.include_dirs().iter().filter(is_unknown).cloned().collect(),
            own_include_dirs: toolkit
                .include_dirs()
                .iter()
                .filter(|dir| !is_unknown(dir))
                .cloned()
                .collect(),
            link_dirs: Vec::new(),
            host_arguments: (selection.host_compiler.iter())
                .flat_map(|compiler| compiler.nvcc_arguments(toolkit.release()))
                .collect(),
            release: toolkit.version().release,
            components: toolkit.components().to_vec(),
            home: home.to_owned(),
            cache_limit: selection.cache_limit,
            launcher: selection.launcher.clone(),
            log: selection.log,
            targets: selection.targets.clone(),
            single_arch_packages: BTreeSet::new(),
            single_arch_targets: Vec::new(),
            is_for_bundle: false,
            compresses: false,
        })
    }

    /// One for checks of how `targets` are applied, in which the package `listed` knows only one.
    #[cfg(any(test, feature = "_parsers"))]
    pub fn example(targets: Vec<Target>) -> Self {
        Self {
            nvcc: "nvcc".into(),
            release: Release::new(13, 0),
            components: Vec::new(),
            include_dirs: Vec::new(),
            own_include_dirs: Vec::new(),
            link_dirs: Vec::new(),
            host_arguments: Vec::new(),
            home: "home".into(),
            cache_limit: 0,
            launcher: None,
            log: false,
            is_for_bundle: false,
            compresses: false,
            single_arch_targets: targets.clone(),
            targets,
            single_arch_packages: ["listed".to_owned()].into(),
        }
    }

    pub fn read(view: &Path) -> Result<Self> {
        let file = view.join(Self::FILE);
        let read = || -> io::Result<Self> { Ok(serde_json::from_slice(&fs::read(&file)?)?) };
        read().cannot("read", &file).map_err(with_remedy)
    }
}

/// Adds the hint for a view that no longer works.
pub fn with_remedy(error: Error) -> Error {
    error.hint("run `cargo cuda-platform sync`, `env` or `exec` again, to set the toolkit up anew")
}
