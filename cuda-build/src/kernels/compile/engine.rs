//! The compile engine, set up for a build script.

use std::path::Path;

use cuda_platform_nvcc::{Engine, EngineOptions, Progress};
use cuda_platform_select::{Env, Selection};

/// An engine that takes its job slots from cargo.
pub fn for_script(selection: &Selection, env: &Env) -> Engine {
    // SAFETY: cargo keeps the descriptors that the variable names open for a build script, and
    // the client checks that they are pipes and works on copies of them.
    let connect = |_| unsafe { jobserver::Client::from_env_ext(true) }.client.ok();
    let usage =
        env.unwatched("OUT_DIR").map(|it| Path::new(it).with_file_name(EngineOptions::USAGE_DIR));
    // An earlier run of the script may have compiled other things.
    usage.iter().for_each(|dir| drop(std::fs::remove_dir_all(dir)));
    Engine::new(EngineOptions {
        home: selection.home.clone(),
        cache_limit: selection.cache_limit,
        launcher: selection.launcher.clone(),
        jobs: env.unwatched("NUM_JOBS").and_then(|text| text.to_str()?.parse().ok()),
        jobserver: env.unwatched("CARGO_MAKEFLAGS").and_then(connect),
        progress: env.unwatched(Progress::VARIABLE).map(Into::into),
        usage,
        log: selection.log,
        system: env.system(),
    })
}
