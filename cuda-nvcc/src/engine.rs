//! The entry points.

use std::io;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use cuda_platform_core::platform::System;

use crate::{Declined, Invocation, Outcome};

/// How an [`Engine`] works. Start from `Options::default()`.
#[derive(Clone, Debug)]
pub struct Options {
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

impl Default for Options {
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
    options: Options,
}

impl Engine {
    /// An engine. This touches no file.
    pub fn new(options: Options) -> Self {
        Self { options }
    }

    /// Runs `invocation` in stages, unless it is one that only the real nvcc can run.
    pub fn try_run(&self, _invocation: &Invocation) -> Result<Outcome, Declined> {
        let declined = Declined("no command line is run in stages yet".to_owned());
        if self.options.log {
            eprintln!("cuda-platform: left to nvcc: {declined}");
        }
        Err(declined)
    }

    /// Like [`try_run`](Self::try_run), but runs the real nvcc for a command that is declined. The
    /// error is that nvcc could not be started.
    pub fn run(&self, invocation: &Invocation) -> io::Result<Outcome> {
        self.try_run(invocation).or_else(|declined| {
            let output = invocation.command().output()?;
            Ok(Outcome {
                status: output.status,
                stdout: output.stdout,
                stderr: output.stderr,
                declined: Some(declined),
                ..Outcome::default()
            })
        })
    }

    /// Runs independent invocations together, the critical path first.
    ///
    /// After a failure no stage starts, but those that are running finish, so that the cache keeps
    /// them. An invocation that was given up for that reason has `None`.
    pub fn run_all(&self, invocations: &[Invocation]) -> Vec<Option<io::Result<Outcome>>> {
        let mut failed = false;
        let run = |invocation| {
            let result = (!failed).then(|| self.run(invocation))?;
            failed = !result.as_ref().is_ok_and(Outcome::success);
            Some(result)
        };
        invocations.iter().map(run).collect()
    }
}
