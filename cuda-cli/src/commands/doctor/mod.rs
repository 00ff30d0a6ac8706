//! `doctor`: tries the whole way from source code to the GPU, and looks for what trips people up.

mod environment;
pub mod launch;

use std::fmt::Display;
use std::path::Path;

use console::style;
use cuda_platform_build::internal::compile_fatbin;
use cuda_platform_build::{Error, ErrorKind, Result};
use cuda_platform_core::driver::{self, Depth, Fault, Probe};
use cuda_platform_core::{files, list};
use cuda_platform_select::{Request, Selection};

use self::environment::probe_again;
use super::sync;
use crate::project::build::{self, Build};
use crate::project::options::BuildOptions;
use crate::project::synced::RUN_SYNC;
use crate::terminal::ui::{self, Page};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Level {
    Ok,
    Skipped,
    /// Our builds work, but something else may not.
    Warning,
    Error,
}

/// The findings, each printed as it is made.
#[derive(Default)]
struct Findings(Vec<Level>);

impl Findings {
    fn add(&mut self, level: Level, text: impl Display) -> Result<()> {
        self.add_with_fix(level, text, None)
    }

    fn add_error(&mut self, error: &Error) -> Result<()> {
        let (error, hint) = error.clone().split_hint();
        self.add_with_fix(Level::Error, error, hint.as_deref())
    }

    fn add_with_fix(&mut self, level: Level, text: impl Display, fix: Option<&str>) -> Result<()> {
        self.0.push(level);
        let label = match level {
            Level::Ok => style("ok     ").green(),
            Level::Skipped => style("skipped").dim(),
            Level::Warning => style("warning").yellow().bold(),
            Level::Error => style("error  ").red().bold(),
        };
        let mut page = Page::default();
        for (index, line) in text.to_string().lines().enumerate() {
            match index {
                0 => page.line(format_args!("{label}  {line}")),
                _ => page.line(format_args!("{:9}{line}", "")),
            }
        }
        if let Some(fix) = fix {
            page.line(format_args!("{:9}{} {fix}", "", style("fix:").cyan().bold()));
        }
        page.print()
    }

    fn count(&self, level: Level) -> usize {
        self.0.iter().filter(|found| **found == level).count()
    }
}

pub fn run(options: &BuildOptions) -> Result<()> {
    let mut build = Build::one(options)?;
    build.prepare_for_other_tools();
    let request = build.request()?;
    let mut findings = Findings::default();

    let started = check_driver(&request, &mut findings)?;
    check_sync(&build, &mut findings)?;
    let selection = build::install(&request);
    let toolkit = selection.as_ref().ok().and_then(|selection| selection.toolkit.as_ref());
    match (&selection, toolkit) {
        (_, Some(toolkit)) => {
            let (version, origin, root) =
                (toolkit.version(), toolkit.origin(), toolkit.root().display());
            findings.add(Level::Ok, format_args!("CUDA {version} ({origin}) at {root}"))?;
        }
        (Ok(selection), None) => findings.add(Level::Skipped, &selection.why_none)?,
        (Err(error), None) => findings.add_error(error)?,
    }
    let notes = selection.iter().flat_map(|selection| &selection.notes);
    for warning in environment::warnings(&build, &request, toolkit, notes) {
        findings.add_with_fix(Level::Warning, warning.text, warning.fix.as_deref())?;
    }
    if let Some(selection) = selection.as_ref().ok().filter(|_| toolkit.is_some()) {
        let scratch = files::scratch_in(&std::env::temp_dir())?;
        match compile_fatbin(selection, &build.env, launch::NAME, launch::KERNEL, scratch.path()) {
            Ok(fatbin) => {
                let archs = list(selection.targets.iter().map(|target| target.code));
                let compiler = list(&selection.host_compiler);
                findings.add(
                    Level::Ok,
                    format_args!("a kernel compiles with {compiler} for {archs}"),
                )?;
                check_launch(&request, selection, &started, &fatbin, &mut findings)?;
            }
            Err(error) => findings.add_error(&error)?,
        }
    }
    match (findings.count(Level::Error), findings.count(Level::Warning)) {
        (0, 0) => ui::result("No problems were found"),
        (0, warnings) => ui::result(format_args!("No errors, {}", ui::count(warnings, "warning"))),
        (errors, _) => Err(Error::new(
            ErrorKind::Unsupported,
            format!("{} failed", ui::count(errors, "check")),
        )),
    }
}

/// Whether plain cargo is set up as the project and the machine now need.
fn check_sync(build: &Build, findings: &mut Findings) -> Result<()> {
    const FIX: Option<&str> = Some(RUN_SYNC);
    for (what, how) in build.crates.iter().flat_map(|needs| needs.lacking(&build.env)) {
        findings.add_with_fix(Level::Warning, what, Some(how))?;
    }
    if let Some(warning) = build.unsynced_warning() {
        return findings.add_with_fix(Level::Warning, warning, FIX);
    }
    let (Some(root), Some(synced)) = (&build.root, &build.synced) else { return Ok(()) };
    // If no toolkit fits, the next check reports that.
    let Ok(check) = sync::check::run(&build.options, root, synced) else { return Ok(()) };
    if let Some(difference) = check.path {
        findings.add_with_fix(Level::Warning, difference, FIX)?;
    }
    if check.is_current {
        return findings.add(Level::Ok, "the project is in sync");
    }
    let text = format!("the project is out of sync: {}", check.changes.join("; "));
    findings.add_with_fix(Level::Error, text, FIX)
}

/// Starts the driver as a program would, which a build never does, and gives what it then sees.
fn check_driver(request: &Request<'_>, findings: &mut Findings) -> Result<Probe> {
    let asked = &request.probe;
    let is_fatal = asked.problems.iter().any(|problem| problem.fault.is_fatal());
    let started = match &asked.driver {
        Some(found) if !is_fatal => probe_again(request, &found.path, Depth::Initialize),
        _ => Probe::default(),
    };
    let mut problems: Vec<_> = asked.problems.iter().collect();
    problems.extend(started.problems.iter().filter(|problem| !asked.problems.contains(problem)));
    let mut is_broken = false;
    for problem in problems {
        match problem.fault {
            // These are reported with the rest of the environment, and with the launch.
            Fault::Stub | Fault::Status(driver::NO_DEVICE) => {}
            Fault::Status(_) | Fault::Crashed | Fault::Hung(_) => {
                is_broken = true;
                findings.add(Level::Error, problem)?;
            }
            _ => findings.add(Level::Warning, problem)?,
        }
    }
    match &asked.driver {
        _ if is_broken => return Ok(Probe::default()),
        Some(found) => findings
            .add(Level::Ok, format_args!("driver {} at {}", found.version, found.path.display()))?,
        None if request.is_cross() => {}
        None => findings
            .add(Level::Skipped, "there is no NVIDIA driver, which only running a kernel needs")?,
    }
    Ok(started)
}

fn check_launch(
    request: &Request<'_>,
    selection: &Selection,
    started: &Probe,
    fatbin: &Path,
    findings: &mut Findings,
) -> Result<()> {
    let Some(found) = started.driver.as_ref().filter(|found| !found.gpus.is_empty()) else {
        let why = if request.is_cross() { "this is a cross build" } else { "no GPU can be used" };
        return findings.add(Level::Skipped, format_args!("the kernel was not run, as {why}"));
    };
    let visible = probe_again(request, &found.path, Depth::Visible).driver;
    let gpus = visible.map(|driver| driver.gpus).unwrap_or_default();
    if gpus.is_empty() {
        let text = "CUDA_VISIBLE_DEVICES hides every GPU, so the kernel was not run";
        return findings.add_with_fix(Level::Warning, text, Some("unset it"));
    }
    for (ordinal, gpu) in gpus.iter().enumerate() {
        match launch::run(request.env, selection, fatbin, ordinal) {
            Ok(()) => {
                findings.add(Level::Ok, format_args!("the kernel runs on GPU {ordinal} ({gpu})"))?
            }
            Err(launch::Failure { why, fix }) => findings.add_with_fix(
                Level::Error,
                format_args!("the kernel fails on GPU {ordinal} ({gpu}): {why}"),
                fix.as_deref(),
            )?,
        }
    }
    Ok(())
}
