//! One call of `fatbin`, `ptx`, `cubin` or `static_lib`: what it builds, and what cargo is told.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cuda_platform_core::{Arch, process};
use cuda_platform_nvcc::{Engine, Inputs, Outcome};
use cuda_platform_select::{Env, Selection, Target};

use super::flags::Flags;
use super::paths::Paths;
use super::sources::{self, Input, SourceFile};
use super::targets::ArchLimits;
use crate::Result;
use crate::cargo::directive::Directive;
use crate::kernels::builder::Options;
use crate::kernels::compile::depfile;
use crate::kernels::compile::images::Format;
use crate::kernels::compile::job::Job;
use crate::kernels::compile::nvcc::Nvcc;
use crate::kernels::emit::rerun::Reruns;

pub struct Session<'a> {
    pub selection: &'a Selection,
    pub env: &'a Env,
    pub options: &'a Options,
    pub paths: Paths,
    pub flags: Flags,
    pub engine: &'a Engine,
    directives: RefCell<Vec<Directive>>,
    /// What the jobs so far have read.
    inputs: RefCell<Inputs>,
    compiled: Cell<usize>,
    /// The time that each source's stages took, when they ran.
    times: RefCell<HashMap<PathBuf, Duration>>,
}

/// A source and its targets. There are no targets in a build without CUDA.
pub struct Planned {
    pub source: SourceFile,
    pub targets: Vec<Target>,
    /// If limits leave no target, an architecture that the source could be compiled for.
    pub stand_in: Option<Arch>,
}

impl<'a> Session<'a> {
    pub fn new(
        selection: &'a Selection,
        env: &'a Env,
        options: &'a Options,
        engine: &'a Engine,
        paths: Paths,
    ) -> Result<Self> {
        let flags = Flags::new(options, &paths, env)?;
        let (directives, inputs, compiled, times) = Default::default();
        Ok(Self {
            selection,
            env,
            options,
            paths,
            flags,
            engine,
            directives,
            inputs,
            compiled,
            times,
        })
    }

    /// The sources with one of `extensions`, each with what it is to be built as.
    pub fn plan(&self, extensions: &[&str], format: Format) -> Result<Vec<Planned>> {
        let warn = |text| self.warn(text);
        let sources = sources::collect(self.options, &self.paths, &self.flags, extensions, warn)?;
        self.inputs.borrow_mut().files.extend(sources.iter().map(|source| source.path.clone()));
        let limits = ArchLimits::new(self.selection, self.options)?;
        for pattern in limits.unmatched_patterns(&sources) {
            self.warn(format!("the pattern {pattern:?} of `min_arch` matches no kernel source"));
        }
        let mut plan = Vec::new();
        for source in sources {
            let targets = limits.targets(&source, format)?;
            self.check_loads(&source, &targets, format)?;
            let stand_in = limits.oldest_allowed(&source).filter(|_| targets.is_empty());
            plan.push(Planned { source, targets, stand_in });
        }
        Ok(plan)
    }

    /// Fails if `source`, built as `targets`, would not load on a GPU that the build is for.
    pub fn check_loads(
        &self,
        source: &SourceFile,
        targets: &[Target],
        format: Format,
    ) -> Result<()> {
        match ArchLimits::new(self.selection, self.options)?.check(source, targets, format) {
            Err(error) if self.selection.lenient => self.warn(error.to_string()),
            checked => checked?,
        }
        Ok(())
    }

    /// The builder of nvcc command lines for `plan`; `None` if it has nothing to compile.
    pub fn nvcc(&self, plan: &[Planned]) -> Result<Option<Nvcc<'_>>> {
        let has_work = self.options.typed || plan.iter().any(|planned| !planned.targets.is_empty());
        let toolkit = self.selection.toolkit.as_ref().filter(|_| has_work);
        toolkit
            .map(|it| Nvcc::new(self.selection, it, self.env, &self.paths, &self.flags))
            .transpose()
    }

    /// Runs `jobs` together, and gives their outputs in the same order.
    pub fn run(&self, jobs: &[Job<'_>]) -> Result<Vec<PathBuf>> {
        let invocations: Vec<_> = jobs.iter().map(|job| job.invocation.clone()).collect();
        let mut result = Ok(jobs.iter().map(|job| job.output.clone()).collect());
        for (job, outcome) in jobs.iter().zip(self.engine.run_all(&invocations)) {
            // A job has no outcome if it was given up because another had failed.
            let Some(outcome) = outcome else { continue };
            let outcome = outcome.map_err(|cause| job.not_started(cause));
            if let Err(error) = outcome.and_then(|outcome| self.record(job, outcome)) {
                result = result.and(Err(error));
            }
        }
        result
    }

    fn record(&self, job: &Job<'_>, outcome: Outcome) -> Result<()> {
        outcome.warnings.iter().for_each(|warning| self.warn(warning.clone()));
        job.check(&outcome)?;
        self.warn(job.diagnostics(&outcome));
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
                    self.warn(format!(
                        "`nvcc -M` failed, so an edit to a header will not make cargo {} again\n\
                         hint: let the source be preprocessed as host code too",
                        job.task
                    ));
                    continue;
                };
                inputs.files.extend(headers.iter().map(|header| self.paths.absolute(header)));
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

    pub fn tell_cargo(&self, directives: impl IntoIterator<Item = Directive>) {
        self.directives.borrow_mut().extend(directives);
    }

    /// Shows `text` once, however many sources or architectures give rise to it.
    pub fn warn(&self, text: String) {
        let warning = Directive::Warning(text);
        if !self.directives.borrow().contains(&warning) {
            self.tell_cargo([warning]);
        }
    }

    /// All that cargo must be told, including when to run the script again.
    pub fn finish(self) -> Result<Vec<Directive>> {
        let mut reruns = Reruns::new(self.selection, &self.paths);
        for input in &self.options.inputs {
            if let Input::Dir(dir) = input
                && !reruns.watch_tree(&self.paths.absolute(dir))
            {
                self.warn(format!(
                    "a new kernel in {} will not be noticed, since cargo's target folder is in it\n\
                     hint: keep kernels in a folder of their own",
                    self.paths.absolute(dir).display()
                ));
            }
        }
        if let Some(file) = &self.options.signature_file {
            // This watches a file too, and one that is yet to be made.
            reruns.watch_tree(&self.paths.absolute(file));
        }
        reruns.watch_inputs(&self.inputs.borrow(), &self.flags);
        self.tell_cargo(reruns.directives()?);
        Ok(self.directives.into_inner())
    }
}
