//! What a crate needs that we cannot supply.

use std::env;
use std::path::PathBuf;

use cuda_platform_core::layout::entries;
use cuda_platform_select::Env;
use serde::Deserialize;

/// It is there if any one of its signs is.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct External {
    /// How to get it.
    pub how: String,
    /// Variables, separated by commas, that would name it.
    #[serde(default)]
    variables: String,
    program: Option<String>,
    /// What follows `-l`.
    library: Option<String>,
}

const SYSTEM_DIRS: [&str; 6] = [
    "/usr/local/lib",
    "/usr/lib",
    "/usr/lib64",
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib/aarch64-linux-gnu",
    "/usr/lib/wsl/lib",
];

impl External {
    pub fn is_present(&self, env: &Env) -> bool {
        self.variables.split(',').any(|name| env.unwatched(name.trim()).is_some())
            || self.program.as_ref().is_some_and(|name| env.which(name).is_some())
            || self.library.as_ref().is_some_and(|stem| has_library(env, stem))
    }
}

fn has_library(env: &Env, stem: &str) -> bool {
    let lists = ["LIBRARY_PATH", "LD_LIBRARY_PATH"].into_iter().filter_map(|it| env.unwatched(it));
    let prefixes =
        ["CONDA_PREFIX", "CMAKE_PREFIX_PATH"].into_iter().filter_map(|it| env.unwatched(it));
    let mut dirs = (lists.flat_map(env::split_paths))
        .chain(prefixes.flat_map(env::split_paths).map(|prefix| prefix.join("lib")))
        .chain(SYSTEM_DIRS.map(|dir| env.system().path(dir)));
    let is_it = |file: &PathBuf| crate::libraries::stem_of(file) == Some(stem);
    dirs.any(|dir| entries(&dir).iter().any(is_it))
}
