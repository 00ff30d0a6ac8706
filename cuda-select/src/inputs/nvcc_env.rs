//! The environment in which nvcc runs, for a build and for the test compile alike.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use cuda_platform_core::layout::HEADER_LISTS;

use super::env::Env;
use super::nvcc_flags;

/// The variables of `env`, without what would override our choices.
pub fn variables(env: &Env) -> BTreeMap<OsString, OsString> {
    let mut command = env.command("nvcc");
    command.envs(nvcc_flags::without_ours(env));
    let set = command.get_envs().filter_map(|(name, value)| Some((name.into(), value?.into())));
    let mut variables = set.collect();
    demote_other_toolkits(&mut variables);
    variables
}

/// Moves the directories of `CPATH` that hold CUB, Thrust or libcu++ behind the toolkit's own.
///
/// From CUDA 13.0 on, nvcc passes those libraries with `-isystem`, and the host compiler searches
/// `CPATH` before that. `CPLUS_INCLUDE_PATH` comes after it, so the directories' other headers are
/// still found.
fn demote_other_toolkits(variables: &mut BTreeMap<OsString, OsString>) {
    let dirs = |variables: &BTreeMap<OsString, OsString>, name: &str| -> Vec<PathBuf> {
        let list = variables.get(OsStr::new(name)).filter(|list| !list.is_empty());
        list.into_iter().flat_map(std::env::split_paths).collect()
    };
    // The compiler ignores its own system directory in `CPATH`, but not in the other variables.
    let has_cccl = |dir: &PathBuf| {
        dir != Path::new("/usr/include")
            && ["cub", "thrust", "cuda/std"].iter().any(|name| dir.join(name).is_dir())
    };
    let (moved, kept): (Vec<_>, Vec<_>) = dirs(variables, "CPATH").into_iter().partition(has_cccl);
    if moved.is_empty() {
        return;
    }
    let behind = |name| (name, [moved.clone(), dirs(variables, name)].concat());
    for (name, dirs) in HEADER_LISTS.map(behind).into_iter().chain([("CPATH", kept)]) {
        // The directories came from such lists, so they can be joined again.
        variables.insert(name.into(), std::env::join_paths(dirs).unwrap_or_default());
    }
}
