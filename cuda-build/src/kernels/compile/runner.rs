//! Running a set's jobs, and keeping track of what they read and how long they took.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cuda_platform_core::process;
use cuda_platform_nvcc::{Engine, Inputs, Outcome};

use super::job::Job;
use super::{depfile, mistakes};
use crate::Result;
use crate::kernels::plan::set::{CheckedSet, Planned};

pub struct Runner<'a> {
    pub set: &'a CheckedSet<'a>,
    pub engine: &'a Engine,
    inputs: RefCell<Inputs>,
    compiled: Cell<usize>,
    /// The time that each source's stages took, when they ran.
    times: RefCell<HashMap<PathBuf, Duration>>,
}

impl<'a> Runner<'a> {
    pub fn new(set: &'a CheckedSet<'a>, engine: &'a Engine) -> Self {
        let (inputs, compiled, times) = Default::default();
        Self { set, engine, inputs, compiled, times }
    }

    /// Counts the sources of `plan` among the inputs, even those that will not compile.
    pub fn add_sources(&self, plan: &[Planned]) {
        self.inputs.borrow_mut().files.extend(plan.iter().map(|it| it.source.path.clone()));
    }

    /// Runs `jobs` together, and gives their outputs in the same order.
    pub fn run(&self, jobs: &[Job<'_>]) -> Result<Vec<PathBuf>> {
        let invocations: Vec<_> = jobs.iter().map(|job| job.invocation.clone()).collect();
        let mut result = Ok(jobs.iter().map(|job| job.output.clone()).collect());
        for (job, outcome) in jobs.iter().zip(self.engine.run_all(&invocations)) {
            // A job has no outcome if it was given up because another had failed.
            let Some(outcome) = outcome else { continue };
            let outcome = outcome.map_err(|cause| job.not_started(cause));
            // Cargo shows a failed script's warnings first, and its error only after all that it
            // has printed. A `cargo::error` would also fail a script that handles the error.
            if let (Ok(_), Ok(outcome)) = (&result, &outcome)
                && !outcome.success()
            {
                self.set.warn_first(mistakes::located(&job.diagnostics(outcome)));
            }
            if let Err(error) = outcome.and_then(|outcome| self.record(job, outcome)) {
                result = result.and(Err(error));
            }
        }
        result
    }

    fn record(&self, job: &Job<'_>, outcome: Outcome) -> Result<()> {
        outcome.warnings.iter().for_each(|warning| self.set.warn(warning.clone()));
        job.check(&outcome)?;
        self.set.warn(job.diagnostics(&outcome));
        self.count_compiles(job.compiles(&outcome));
        if let Some(source) = job.source {
            *self.times.borrow_mut().entry(source.path.clone()).or_default() +=
                outcome.compile_time();
        }
        let mut inputs = self.inputs.borrow_mut();
        if outcome.declined.is_some() {
            // The engine does not know what the real nvcc read.
            for listing in &job.header_listings {
                let Some(headers) =
                    process::ask(listing.command()).ok().and_then(|it| depfile::parse(&it))
                else {
                    self.set.warn(format!(
                        "`nvcc -M` failed, so an edit to a header will not make cargo {} again\n\
                         hint: let the source be preprocessed as host code too",
                        job.task
                    ));
                    continue;
                };
                inputs.files.extend(headers.iter().map(|header| self.set.paths.absolute(header)));
            }
        }
        inputs.merge(outcome.inputs);
        Ok(())
    }

    /// How many compiles have run so far, not counting cache hits.
    pub fn compiled(&self) -> usize {
        self.compiled.get()
    }

    pub fn count_compiles(&self, more: usize) {
        self.compiled.set(self.compiled.get() + more);
    }

    pub fn compile_time(&self, source: &Path) -> Duration {
        self.times.borrow().get(source).copied().unwrap_or_default()
    }

    /// All that the jobs have read.
    pub fn inputs(&self) -> RefMut<'_, Inputs> {
        self.inputs.borrow_mut()
    }
}
