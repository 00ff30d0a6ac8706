//! Making the build scripts that use CUDA start afresh.
//!
//! Cargo reruns a script only for the variables that it names, and a script that does rerun often
//! finds its outputs newer than its sources and compiles nothing. So its whole folder has to go.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use cuda_platform_build::Result;
use cuda_platform_core::files;
use cuda_platform_core::lock::{Access, Lock};
use cuda_platform_select::{CLIENT_LIMIT, Context};

use crate::project::cargo::{profiles, runs_of};
use crate::project::synced::{Packages, State};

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
