//! The entry points.

use std::io;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;

use cuda_platform_core::platform::System;

use crate::run::{self, Services};
use crate::schedule::Task;
use crate::{Declined, Invocation, Outcome};

/// The most invocations of one batch that are under way, each with a thread and temporary files.
const MOST_UNDER_WAY: usize = 128;

/// How an [`Engine`] works. Start from `EngineOptions::default()`.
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
    /// Whether to say on stderr what is run, what is cached, and why.
    pub log: bool,
    /// Where to read how much memory is free.
    pub system: System,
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
            log: false,
            system: System::at(None),
        }
    }
}

/// Runs invocations. Threads that share one engine share its job slots, so make one per process.
#[derive(Debug)]
pub struct Engine {
    services: Services,
}

impl Engine {
    /// An engine. This writes no file.
    pub fn new(options: EngineOptions) -> Self {
        Self { services: Services::new(options) }
    }

    /// Runs `invocation` in stages, unless it is one that only the real nvcc can run.
    pub fn try_run(&self, invocation: &Invocation) -> Result<Outcome, Declined> {
        let outcome = run::in_stages(&self.services, invocation, None, &AtomicBool::new(false))?;
        Ok(outcome.unwrap_or_else(|| self.services.cancelled()))
    }

    /// Like [`try_run`](Self::try_run), but runs the real nvcc for a command that is declined. The
    /// error is that nvcc could not be started.
    pub fn run(&self, invocation: &Invocation) -> io::Result<Outcome> {
        let result = self.run_unless(invocation, &AtomicBool::new(false));
        result.unwrap_or_else(|| Ok(self.services.cancelled()))
    }

    /// Runs independent invocations together, the critical path first.
    ///
    /// After a failure no stage starts, but those that are running finish, so that the cache keeps
    /// them. An invocation that was given up for that reason has `None`.
    pub fn run_all(&self, invocations: &[Invocation]) -> Vec<Option<io::Result<Outcome>>> {
        let (next, failed) = (AtomicUsize::new(0), AtomicBool::new(false));
        let work = || {
            let mut results = Vec::new();
            loop {
                let index = next.fetch_add(1, Ordering::Relaxed);
                let Some(invocation) = invocations.get(index) else { return results };
                let result = self.run_unless(invocation, &failed);
                if !matches!(&result, Some(Ok(outcome)) if outcome.success()) {
                    failed.store(true, Ordering::Relaxed);
                }
                results.push((index, result));
            }
        };
        let mut results: Vec<_> = thread::scope(|scope| {
            let count = invocations.len().min(MOST_UNDER_WAY);
            let threads = Vec::from_iter((0..count).map(|_| scope.spawn(work)));
            let join = |thread: thread::ScopedJoinHandle<'_, _>| {
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            };
            threads.into_iter().flat_map(join).collect()
        });
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    /// Ends all work for good, as after Ctrl-C. Call it from another thread, not a signal handler.
    ///
    /// The running tools and their children are killed. Each call that is under way removes its
    /// temporary files, returns its job slots, and ends with the status of a death by `signal`.
    pub fn cancel(&self, signal: i32) {
        self.services.cancel(signal);
    }

    fn run_unless(
        &self,
        invocation: &Invocation,
        failed: &AtomicBool,
    ) -> Option<io::Result<Outcome>> {
        let permit = self.services.scheduler.wait_for(Task::preparation())?;
        if failed.load(Ordering::Relaxed) {
            return None;
        }
        match run::in_stages(&self.services, invocation, Some(permit), failed) {
            Ok(outcome) => outcome.map(Ok),
            Err(declined) if cfg!(windows) => {
                run::cached_whole(&self.services, invocation, declined, failed)
            }
            Err(declined) => run::whole(&self.services, invocation, declined, failed),
        }
    }
}
