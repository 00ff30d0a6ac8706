//! What the commands of one engine share: job slots, the cache, and what is known of files and
//! host compilers.

use std::fmt;
use std::sync::Arc;

use cuda_platform_core::files;

use super::children::Children;
use super::launcher::Launcher;
use crate::cache::CacheAccess;
use crate::digest::{Digest, Key};
use crate::inputs::files::FileDigests;
use crate::inputs::host::Hosts;
use crate::plan::StagePlan;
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

    pub fn is_cancelled(&self) -> bool {
        self.children.is_cancelled()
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

    /// Notes the `entries` that the command of `plan` has used, in place of those of its last run.
    pub(super) fn note_use(&self, plan: &StagePlan, entries: &[Digest]) {
        let Some(dir) = &self.options.usage else { return };
        let mut name = Key::new("use");
        match &plan.stable_paths.output {
            Some(output) => name.add(output).add(&plan.source),
            None => name.add_all(entries),
        };
        let text: String = entries.iter().flat_map(|entry| [entry.as_str(), "\n"]).collect();
        // Only `cache export` reads it.
        let _ = files::write_if_changed(&dir.join(&name.finish().as_str()[..16]), text);
    }

    pub(super) fn count(&self, change: impl FnOnce(&mut Stats)) {
        if let Some(store) = &self.store {
            store.count(change);
        }
    }
}
