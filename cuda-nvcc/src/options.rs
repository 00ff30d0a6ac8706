//! The settings of an engine.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use cuda_platform_core::platform::System;

/// How an [`Engine`](crate::Engine) works. Start from `EngineOptions::default()`.
#[derive(Clone, Debug)]
pub struct EngineOptions {
    /// The directory that holds the cache's. With `None` nothing is kept.
    pub home: Option<PathBuf>,
    /// The most bytes that the cache keeps. With 0 nothing is kept.
    pub cache_limit: u64,
    /// A program such as sccache, through which the stages that the cache lacks are run.
    pub launcher: Option<PathBuf>,
    /// The most job slots to use. The default is the number of cores.
    pub jobs: Option<NonZeroUsize>,
    /// cargo's or make's jobserver. This process is taken to hold one slot already.
    pub jobserver: Option<jobserver::Client>,
    /// A file to append events to, which [`Progress`](crate::Progress) follows.
    pub progress: Option<PathBuf>,
    /// A folder in which to note the cache entries that each command uses, one key on each line.
    pub usage: Option<PathBuf>,
    /// Whether to say on stderr what is run, what is cached, and why.
    pub log: bool,
    /// Where to read how much memory is free.
    pub system: System,
}

impl EngineOptions {
    /// The name of a [`usage`](Self::usage) folder. A build script has it beside its `OUT_DIR`.
    pub const USAGE_DIR: &str = "cuda-platform-used-v1";
}

impl Default for EngineOptions {
    fn default() -> Self {
        Self {
            home: None,
            cache_limit: u64::MAX,
            launcher: None,
            jobs: None,
            jobserver: None,
            progress: None,
            usage: None,
            log: false,
            system: System::at(None),
        }
    }
}
