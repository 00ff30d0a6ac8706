//! Putting linked libraries where the programs of `cargo run` and `cargo test` find them.

use std::env::split_paths;
use std::path::{Path, PathBuf};

use cuda_platform_core::files;
use cuda_platform_select::Env;

use crate::Result;

/// The variable to which cargo adds directories, for build scripts as for programs.
const VARIABLE: &str = if cfg!(windows) { "PATH" } else { "LD_LIBRARY_PATH" };

/// Links the shared `libraries` into `search_dir`, which the script gives cargo as a search path.
///
/// Cargo hands the loader only those search paths that are in the target directory, and
/// `build.build-dir` moves `out_dir` out of that. The only other directory that reaches the
/// programs of dependent crates is the profile's `deps`, so it then gets the links too.
pub fn provide(libraries: &[PathBuf], search_dir: &Path, out_dir: &Path, env: &Env) -> Result<()> {
    let deps = out_dir.ancestors().nth(3).map(|profile| profile.join("deps"));
    let deps = deps.filter(|deps| deps.is_dir());
    let needs_deps = !builds_in_target_dir(env);
    for library in libraries {
        let name = library.file_name().unwrap_or_default();
        files::symlink(library, &search_dir.join(name))?;
        // A link that an earlier run made must not stay with another toolkit.
        let in_deps = deps.as_ref().map(|deps| deps.join(name));
        if let Some(link) = in_deps.filter(|link| needs_deps || link.exists()) {
            files::symlink(library, &link)?;
        }
    }
    Ok(())
}

/// Whether the script's own path has a profile's output directory and the `deps` inside it.
/// `cargo check` leaves the first out, and a later `cargo run` does not rerun the script.
fn builds_in_target_dir(env: &Env) -> bool {
    let dirs: Vec<PathBuf> = env.unwatched(VARIABLE).into_iter().flat_map(split_paths).collect();
    dirs.iter().any(|dir| dirs.contains(&dir.join("deps")))
}
