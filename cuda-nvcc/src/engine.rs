//! The entry points.

use std::cell::OnceCell;
use std::io;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;

use cuda_platform_core::files;
use cuda_platform_core::nvcc_args::Opt;

use crate::plan::split::{self, Split};
use crate::run::{self, Services};
use crate::schedule::Task;
use crate::{Declined, EngineOptions, Invocation, Outcome};

/// The most invocations of one batch that are under way, each with a thread and temporary files.
const MOST_UNDER_WAY: usize = 128;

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
        let scratch = OnceCell::new();
        let folder = || {
            let made = scratch.get_or_init(|| files::scratch_in(&std::env::temp_dir()).ok());
            made.as_ref().map(files::TempDir::path)
        };
        if let Some(split) = Split::of(invocation, folder).filter(|_| !cfg!(windows)) {
            return self.run_parts(&split).map_err(|error| Declined(error.to_string()));
        }
        let outcome = run::in_stages(&self.services, invocation, None, &AtomicBool::new(false))?;
        Ok(outcome.unwrap_or_else(|| self.services.cancelled()))
    }

    /// Runs the real nvcc with this process's own streams, within the limits on jobs and memory.
    /// `None` if `invocation` is no compile, and so need not wait.
    pub fn run_declined(&self, invocation: &Invocation) -> Option<io::Result<ExitStatus>> {
        let only_looks = [
            Opt::DryRun,
            Opt::Version,
            Opt::Help,
            Opt::Preprocess,
            Opt::Dependencies,
            Opt::UserDependencies,
            Opt::Run,
        ];
        let compiles = !split::sources(invocation).is_empty()
            && invocation.command_line().find(&only_looks).is_none();
        compiles.then(|| run::whole_with_own_streams(&self.services, invocation))
    }

    /// As nvcc does, this stops at the first source that fails.
    fn run_parts(&self, split: &Split) -> io::Result<Outcome> {
        let mut whole = Outcome::default();
        let at_once = if split.is_parallel { usize::MAX } else { 1 };
        let compiles = split.compiles.chunks(at_once).flat_map(|some| self.run_all(some));
        let link = split.link.iter().map(|link| run::link(&self.services, link));
        for part in compiles.chain(link).flatten() {
            let part = part?;
            whole.stdout.extend(part.stdout);
            whole.stderr.extend(part.stderr);
            whole.warnings.extend(part.warnings);
            whole.stages.extend(part.stages);
            whole.inputs.merge(part.inputs);
            if !part.status.success() {
                return Ok(Outcome { status: part.status, fault: part.fault, ..whole });
            }
        }
        Ok(if self.services.is_cancelled() { self.services.cancelled() } else { whole })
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
