//! What lets a build script's cache entries serve another machine.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use cuda_platform_core::nvcc_args::{self, Opt};
use cuda_platform_nvcc::{Invocation, MovableDirs};

use super::FrontConfig;

/// Tells the engine which folders differ between machines.
pub fn name_places(
    invocation: &mut Invocation,
    config: &FrontConfig,
    view: &Path,
    is_for_script: bool,
) {
    let variable = |name: &str| invocation.env.get(OsStr::new(name)).map(OsString::as_os_str);
    let mut movable = MovableDirs::default();
    if is_for_script {
        movable = MovableDirs::of_package(variable);
        movable.add(config.nvcc.ancestors().nth(2).unwrap_or(&config.home), "cuda");
        movable.add(view, "view");
        movable.add(&config.home, "home");
    }
    let args = nvcc_args::parse(&invocation.args);
    let naming = [Opt::Output, Opt::OutputDir, Opt::Ptx, Opt::Cubin, Opt::Fatbin];
    let words = args.iter().filter(|arg| naming.contains(&arg.option));
    let words = Vec::from_iter(
        words.map(|arg| format!("{} {}", arg.name, movable.name_of(&format!("{}/", arg.value)))),
    );
    let here = movable.name_of(&invocation.cwd.join("").to_string_lossy());
    invocation.stable_paths.output = Some(format!("{here} {}", words.join(" ")));
    invocation.stable_paths.movable = movable;
}
