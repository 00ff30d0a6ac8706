//! Making the build scripts that use CUDA start afresh.
//!
//! Cargo reruns a script only for the variables that it names, and a script that does rerun often
//! finds its outputs newer than its sources and compiles nothing. So its whole folder has to go.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use cuda_platform_build::Result;
use cuda_platform_core::files;
use cuda_platform_core::layout::entries;
use cuda_platform_core::lock::{Access, Lock};
use cuda_platform_select::{CLIENT_LIMIT, Context};

use crate::project::synced::{Packages, State};

/// The folder under `target` in which `bundle` and `install` build.
pub const OWN_BUILDS: &str = "cuda-platform";

/// Removes what the scripts of `packages` have made under the `target` folder, in every profile, and
/// what they had nvcc write elsewhere. Gives the names of the packages that had made something.
pub fn forget_outputs(
    state: &State,
    packages: &Packages,
    target: &Path,
) -> Result<BTreeSet<String>> {
    let with_script = packages.with_cuda.iter().filter(|(_, it)| it.script_needs.is_some());
    let names = Vec::from_iter(with_script.map(|(name, _)| name));
    let mut forgotten = BTreeSet::new();
    for profile in profiles(target) {
        // Cargo holds this for as long as it builds there.
        let lock = profile.join(".cargo-lock");
        let _no_build = Lock::take(&lock, Access::Exclusive, "finish its build", CLIENT_LIMIT)?;
        for name in &names {
            for run in runs_of(name, &profile.join("build")) {
                fs::remove_dir_all(&run).cannot("remove", &run)?;
                forgotten.insert((*name).clone());
            }
        }
    }
    state.take_outputs().iter().try_for_each(|file| files::remove(file).map(drop))?;
    Ok(forgotten)
}

/// The folders such as `debug`, `<triple>/release` and an editor's `rust-analyzer/<triple>/debug`.
fn profiles(target: &Path) -> Vec<PathBuf> {
    let (mut found, mut level) = (Vec::new(), vec![target.to_owned()]);
    for _ in 0..3 {
        let inner = level.iter().flat_map(|dir| entries(dir));
        // The builds of `bundle` and `install` have syncs of their own.
        let inner = inner.filter(|dir| dir.is_dir() && !dir.ends_with(OWN_BUILDS));
        let profiles: Vec<PathBuf>;
        (profiles, level) = inner.partition(|dir| dir.join(".cargo-lock").exists());
        found.extend(profiles);
    }
    found
}

/// They are `<name>-<hash>`, or in cargo's newer layout `<name>/<hash>`. The compiled script is in a
/// folder of the same kind that has no `out`.
fn runs_of(name: &str, build: &Path) -> Vec<PathBuf> {
    let is_its = |dir: &PathBuf| {
        let folder = dir.file_name().unwrap_or_default().to_string_lossy();
        folder.rsplit_once('-').is_some_and(|(package, _)| package == name)
    };
    let all = entries(build).into_iter().filter(is_its).chain(entries(&build.join(name)));
    all.filter(|dir| dir.join("out").is_dir()).collect()
}
