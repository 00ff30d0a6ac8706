//! What the commands of one engine share: job slots, the cache, and what is known of files and
//! host compilers.

use std::fmt;
use std::sync::Arc;

use super::children::Children;
use super::launcher::Launcher;
use crate::cache::CacheAccess;
use crate::inputs::files::FileDigests;
use crate::inputs::host::Hosts;
use crate::schedule::Scheduler;
use crate::warnings::Warnings;
use crate::{Cache, EngineOptions, Outcome, Stats};

#[derive(Debug)]
pub struct Services {
    pub scheduler: Arc<Scheduler>,
    pub(super) options: EngineOptions,
    pub(super) store: Option<CacheAccess>,
    pub(super) files: FileDigests,
    pub(super) hosts: Hosts,
    pub(super) children: Children,
    pub(super) launcher: Option<Launcher>,
    pub(super) warnings: Arc<Warnings>,
}

impl Services {
    pub fn new(options: EngineOptions) -> Self {
        let warnings = Arc::new(Warnings::default());
        let cache = options.home.as_deref().map(Cache::at);
        Self {
            scheduler: Scheduler::new(&options),
            launcher: options.launcher.clone().map(|path| Launcher::new(path, cache.as_ref())),
            store: cache
                .filter(|_| options.cache_limit > 0)
                .map(|cache| CacheAccess::new(cache, options.cache_limit, warnings.clone())),
            files: FileDigests::default(),
            hosts: Hosts::default(),
            children: Children::default(),
            warnings,
            options,
        }
    }

    pub fn cancel(&self, signal: i32) {
        self.children.cancel(signal);
        self.scheduler.close();
    }

    /// The outcome of a command that [`cancel`](Self::cancel) has ended.
    pub fn cancelled(&self) -> Outcome {
        Outcome { status: self.children.cancelled_status(), ..Outcome::default() }
    }

    pub(super) fn log(&self, text: fmt::Arguments<'_>) {
        if self.options.log {
            // One write, so that the lines of different processes do not mix.
            let line = format!("cuda-platform: {text}\n");
            eprint!("{line}");
        }
    }

    pub(super) fn count(&self, change: impl FnOnce(&mut Stats)) {
        if let Some(store) = &self.store {
            store.count(change);
        }
    }
}
