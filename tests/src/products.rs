//! Programs that more than one test file needs.

use std::fs;
use std::path::PathBuf;

use crate::{Outcome, Project, repo};

/// Builds `examples/backends` with a CUDA plugin for each of `versions`, and returns its folder.
pub fn build_backends(project: &Project, versions: &[&str]) -> PathBuf {
    let out = project.path("dist");
    let mut script = project.command(repo().join("examples/backends/build.sh"));
    script.env("RUSTC_WORKSPACE_WRAPPER", repo().join("tests/src/with-test-system.sh"));
    Outcome::of(script.arg(&out).args(versions)).success();
    out
}

/// The file that `build` makes, which a machine with no network takes from one that has.
///
/// If `CUDA_PLATFORM_TEST_PREBUILT` names a folder, absolute or in the repository, the file `name`
/// there is used, or else is put there.
pub fn prebuilt(name: &str, build: impl FnOnce() -> PathBuf) -> PathBuf {
    let Some(dir) = std::env::var_os("CUDA_PLATFORM_TEST_PREBUILT") else { return build() };
    let path = repo().join(dir).join(name);
    if !path.exists() {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        Outcome::of(std::process::Command::new("cp").arg(build()).arg(&path)).success();
    }
    path
}
