//! The compile engine, set up for a build script.

use cuda_platform_nvcc::{Engine, EngineOptions, Progress};
use cuda_platform_select::{Env, Selection};

/// An engine that takes its job slots from cargo.
pub fn for_script(selection: &Selection, env: &Env) -> Engine {
    // SAFETY: cargo keeps the descriptors that the variable names open for a build script, and
    // the client checks that they are pipes and works on copies of them.
    let connect = |_| unsafe { jobserver::Client::from_env_ext(true) }.client.ok();
    Engine::new(EngineOptions {
        home: selection.home.clone(),
        cache_limit: selection.cache_limit,
        launcher: selection.launcher.clone(),
        jobs: env.unwatched("NUM_JOBS").and_then(|text| text.to_str()?.parse().ok()),
        jobserver: env.unwatched("CARGO_MAKEFLAGS").and_then(connect),
        progress: env.unwatched(Progress::VARIABLE).map(Into::into),
        log: selection.log,
        system: env.system(),
    })
}
