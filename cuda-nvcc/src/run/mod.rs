//! Running one command: by the shortcut if nothing has changed, else stage by stage.

mod children;
mod deliver;
mod execute;
mod graph;
mod history;
mod job;
mod keys;
mod launcher;
mod preprocess;
mod reuse;
mod services;
mod shortcut;
mod whole;
mod windows;

use std::collections::HashSet;
use std::fs;
use std::io;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use cuda_platform_core::files;

use self::children::Printed;
use self::history::History;
use self::preprocess::Preprocessing;
pub use self::services::Services;
use self::shortcut::{Replay, Shortcut};
pub use self::whole::{link, whole, whole_with_own_streams};
pub use self::windows::cached_whole;
use crate::digest::Digest;
use crate::inputs::snapshot::Lookups;
use crate::inputs::source_times::SourceTime;
use crate::plan::host_flags::Kind;
use crate::plan::{Stage, StagePlan, split};
use crate::progress::Reporter;
use crate::schedule::Permit;
use crate::text::preprocessed::Header;
use crate::{Declined, Fault, Inputs, Invocation, Outcome, StageReport, Tool};

/// A command whose stages are being run.
struct Run<'a> {
    services: &'a Services,
    plan: &'a StagePlan,
    /// The directory of the temporary files.
    work: &'a Path,
    history: OnceLock<Option<History>>,
}

/// A stage that has succeeded.
#[derive(Debug, Default)]
struct StageResult {
    printed: Printed,
    cached: bool,
    time: Duration,
    threads: usize,
    /// 0 if it did not run, or that is not known.
    peak_memory: u64,
    /// The cache entry that has its files.
    entry: Option<Digest>,
    /// Why it must be run each time.
    why_uncached: Option<String>,
    /// For a preprocessor, what it made and read.
    preprocessing: Option<Arc<Preprocessing>>,
    /// The files that it read or looked for, and that no preprocessor reported.
    lookups: Lookups,
    /// The sources whose times are in its output.
    source_times: Vec<SourceTime>,
}

/// Why a stage did not succeed.
#[derive(Debug)]
enum StageError {
    Failed {
        status: ExitStatus,
        printed: Printed,
        fault: Option<Fault>,
    },
    /// Something unusual happened, for which the real nvcc has its own words.
    Declined(Declined),
    /// The engine was cancelled, or another command of the batch has failed.
    Abandoned,
}

impl From<io::Error> for StageError {
    fn from(error: io::Error) -> Self {
        if !matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) {
            return Self::Declined(Declined(error.to_string()));
        }
        // The real nvcc might not notice, and deliver part of a file.
        let stderr = format!("nvcc fatal   : {error}\n").into();
        let printed = Printed { stderr, ..Printed::default() };
        Self::Failed { status: children::exit_code(1), printed, fault: None }
    }
}

/// Gives `None` if the command was abandoned. `permit` is held until the first stages are queued.
pub fn in_stages(
    services: &Services,
    invocation: &Invocation,
    permit: Option<Permit>,
    batch_failed: &AtomicBool,
) -> Result<Option<Outcome>, Declined> {
    if cfg!(windows) {
        return Err(Declined("stages are not run on Windows".to_owned()));
    }
    let planned = StagePlan::of(invocation).map_err(StageError::Declined);
    match planned.and_then(|plan| carry_out(services, &plan, permit, batch_failed)) {
        Ok(outcome) => Ok(Some(Outcome { warnings: services.warnings.take(), ..outcome })),
        Err(StageError::Declined(declined)) if !services.children.is_cancelled() => {
            services.log(format_args!("left to nvcc, because {declined}"));
            let source = split::sources(invocation).into_iter().next().map(|arg| arg.name);
            services.count(|stats| stats.add_declined(source, &declined));
            Err(declined)
        }
        Err(StageError::Failed { status, printed: Printed { stdout, stderr }, fault }) => {
            Ok(Some(Outcome { status, stdout, stderr, fault, ..Outcome::default() }))
        }
        Err(_) => Ok(None),
    }
}

fn carry_out(
    services: &Services,
    plan: &StagePlan,
    permit: Option<Permit>,
    batch_failed: &AtomicBool,
) -> Result<Outcome, StageError> {
    let mut reporter = Reporter::new(services.options.progress.as_deref());
    let mut shortcut = Shortcut::new(services, plan);
    if let Some(outcome) = shortcut.take()? {
        services.log(format_args!("{}: nothing has changed", plan.source));
        services.count(|stats| {
            stats.hits += 1;
            stats.saved += outcome.compile_time();
        });
        reporter.cached = true;
        return Ok(outcome);
    }
    if !plan.temp_dir.is_dir() {
        return Err(StageError::Declined(Declined("TMPDIR is not a directory".to_owned())));
    }
    let work = files::scratch_in(&plan.temp_dir)?;
    let run = Run { services, plan, work: work.path(), history: OnceLock::new() };
    let started = SystemTime::now();
    let (done, stop) = graph::run(&run, permit, batch_failed, &mut reporter);

    let mut printed = Vec::from_iter(run.real_stages(&done).map(|it| it.1.printed.stderr.clone()));
    let mut outcome = run.outcome(&done);
    match stop {
        // nvcc may have a last word.
        None => printed.push(Vec::new()),
        Some(StageError::Failed { status, printed: last, fault }) => {
            if printed.len() >= plan.depfile_after {
                deliver::depfile(plan, &run.headers(&done))?;
            }
            outcome.stdout.extend(last.stdout);
            printed.push(last.stderr);
            outcome.stderr = plan.stderr(printed.iter().map(Vec::as_slice));
            if let (Some(_), Some(code)) = (&plan.transcript, status.code()) {
                outcome.stderr.extend(format!("# --error {code:#x} --\n").bytes());
            }
            return Ok(Outcome { status, fault, ..outcome });
        }
        Some(stop) => return Err(stop),
    }
    let contents = plan.outputs.iter().map(|output| fs::read(run.work.join(&output.temporary)));
    let headers = run.headers(&done);
    deliver::all(plan, &contents.collect::<io::Result<Vec<_>>>()?, &headers)?;
    outcome.stderr = plan.stderr(printed.iter().map(Vec::as_slice));
    // The other stages take no time to run again, and cudafe++'s output is the whole source.
    let is_worth_sharing = |stage: &Stage| !matches!(stage.tool, Tool::Cudafe | Tool::Fatbinary);
    let shared = run.real_stages(&done).filter(|(stage, _)| is_worth_sharing(stage));
    let entries = Vec::from_iter(shared.filter_map(|(_, done)| done.entry.clone()));
    services.note_use(plan, &entries);
    shortcut.record(&done, &outcome, Replay { headers, printed, entries }, started);
    history::record(&run, &done, &outcome);
    reporter.cached = !outcome.compiled();
    Ok(outcome)
}

impl Run<'_> {
    /// The stages that nvcc itself would run, with what came of each.
    fn real_stages<'a>(
        &'a self,
        done: &'a [StageResult],
    ) -> impl Iterator<Item = (&'a Stage, &'a StageResult)> {
        self.plan.stages.iter().zip(done).filter(|(stage, _)| !stage.is_header_scan)
    }

    fn outcome(&self, done: &[StageResult]) -> Outcome {
        let mut outcome = Outcome::default();
        for (stage, done) in self.real_stages(done) {
            outcome.stdout.extend(&done.printed.stdout);
            let arch = stage.arch().map(str::to_owned);
            outcome.stages.push(StageReport {
                tool: stage.tool,
                arch,
                cached: done.cached,
                time: done.time,
            });
        }
        Outcome { inputs: self.inputs(done), ..outcome }
    }

    fn inputs(&self, done: &[StageResult]) -> Inputs {
        let mut inputs = Inputs::default();
        inputs.files.extend(self.plan.response_files.iter().cloned());
        for (stage, done) in self.plan.stages.iter().zip(done) {
            for lookups in done.preprocessing.iter().map(|it| &it.lookups).chain([&done.lookups]) {
                let found = lookups.files.values().filter(|file| file.digest.is_some());
                inputs.files.extend(found.map(|file| file.path.clone()));
                inputs
                    .directories
                    .extend(lookups.search.iter().chain(lookups.beside.keys()).cloned());
                for (dir, names) in &lookups.beside {
                    inputs.beside.entry(dir.clone()).or_default().extend(names.iter().cloned());
                }
            }
            let Some(preprocessing) = &done.preprocessing else { continue };
            for (dir, name) in &preprocessing.tested {
                inputs.directories.extend(dir.join(name).parent().map(Path::to_owned));
                inputs.tested.entry(dir.clone()).or_default().insert(name.clone());
            }
            if preprocessing.why_incomplete.is_some() {
                inputs.mark_incomplete(stage.host_flags(&[Kind::Text]).concat());
            }
        }
        inputs
    }

    /// The headers for the dependency file.
    fn headers(&self, done: &[StageResult]) -> Vec<Header> {
        let preprocessings =
            self.real_stages(done).filter_map(|(_, done)| done.preprocessing.as_ref());
        let mut seen = HashSet::new();
        let headers = preprocessings.flat_map(|preprocessing| &preprocessing.text.headers);
        headers.filter(|header| seen.insert((&header.path, header.is_system))).cloned().collect()
    }
}
