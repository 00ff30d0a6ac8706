//! Where cargo keeps what it has built.

use std::path::{Path, PathBuf};

use cuda_platform_core::layout::entries;

/// The folder under `target` in which `bundle` and `install` build.
pub const OWN_BUILDS: &str = "cuda-platform";

/// The folders such as `debug`, `<triple>/release` and an editor's `rust-analyzer/<triple>/debug`.
pub fn profiles(target: &Path) -> Vec<PathBuf> {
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

/// The runs of the script of the package `name`.
///
/// They are `<name>-<hash>`, or in cargo's newer layout `<name>/<hash>`. The compiled script is in a
/// folder of the same kind that has no `out`.
pub fn runs_of(name: &str, build: &Path) -> Vec<PathBuf> {
    let is_its = |dir: &PathBuf| {
        let folder = dir.file_name().unwrap_or_default().to_string_lossy();
        folder.rsplit_once('-').is_some_and(|(package, _)| package == name)
    };
    let all = entries(build).into_iter().filter(is_its).chain(entries(&build.join(name)));
    all.filter(|dir| dir.join("out").is_dir()).collect()
}
