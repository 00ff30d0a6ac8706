//! Asks a driver about the machine, and survives one that hangs or, where possible, crashes.
//!
//! The questions are asked in a forked child if forking is safe, and otherwise on a thread of this
//! process. Either way each answer is reported as it comes, so those before a failure are kept.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Instant;

use super::{Depth, Driver, Fault, Probe, Problem, Timeout, locate, query};
use crate::{Gpu, Release};

/// One step of a probe. Faults, versions and GPUs belong to the library that was named last.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Event {
    Library(PathBuf),
    Fault(Fault),
    Version(Release),
    Gpu(Gpu),
    Done,
}

/// Asks the first driver among `candidates`, within the limit that the environment sets.
pub fn probe(candidates: &[PathBuf], depth: Depth) -> Probe {
    probe_within(candidates, depth, Timeout::from_env_or(None).unwrap_or_default())
}

/// Asks the first driver among `candidates`. One that hangs costs a wait of `timeout`.
///
/// Unless [`can_isolate`] holds, the driver is loaded into this process. A crash is then the
/// caller's own, and only NVML can list the GPUs that `CUDA_VISIBLE_DEVICES` hides.
pub fn probe_within(candidates: &[PathBuf], depth: Depth, timeout: Timeout) -> Probe {
    probe_after(|| {}, candidates, depth, timeout)
}

/// Whether a probe that starts now runs in a child process.
pub fn can_isolate() -> bool {
    #[cfg(target_os = "linux")]
    return super::child::is_safe_to_fork();
    #[cfg(not(target_os = "linux"))]
    false
}

/// As [`probe_within`], but first runs `prepare` in the process that will load the driver.
pub(super) fn probe_after(
    prepare: impl FnOnce() + Send + 'static,
    candidates: &[PathBuf],
    depth: Depth,
    timeout: Timeout,
) -> Probe {
    let Some(first) = candidates.first() else { return Probe::default() };
    let candidates = candidates.to_vec();
    let work = move |report: &dyn Fn(Event)| {
        prepare();
        ask(&candidates, depth, report);
    };
    run(work, first, depth, timeout).unwrap_or_else(|error| {
        let fault = Fault::Unloadable(format!("the probe did not start: {error}"));
        Probe { driver: None, problems: vec![Problem { path: first.clone(), fault }] }
    })
}

fn run(
    work: impl FnOnce(&dyn Fn(Event)) + Send + 'static,
    first: &Path,
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))] depth: Depth,
    timeout: Timeout,
) -> io::Result<Probe> {
    let deadline = Instant::now() + timeout.duration();
    #[cfg(target_os = "linux")]
    if can_isolate() {
        let mut child = super::child::Child::start(work, depth, timeout)?;
        return Ok(collect(first, timeout, || child.next_event(deadline)));
    }
    let (sender, events) = mpsc::channel();
    // Sending fails only after the caller has stopped waiting.
    let thread = std::thread::Builder::new().name("cuda-driver-probe".to_owned());
    thread.spawn(move || work(&|event| drop(sender.send(event))))?;
    let time_left = || deadline.saturating_duration_since(Instant::now());
    Ok(collect(first, timeout, || events.recv_timeout(time_left())))
}

/// Builds the result from the events that `next` gives, up to the last one or a failure.
fn collect(
    first: &Path,
    timeout: Timeout,
    mut next: impl FnMut() -> Result<Event, RecvTimeoutError>,
) -> Probe {
    let (mut probe, mut path) = (Probe::default(), first.to_owned());
    let fault = loop {
        match next() {
            Ok(Event::Library(library)) => path = library,
            Ok(Event::Fault(fault)) => probe.problems.push(Problem { path: path.clone(), fault }),
            Ok(Event::Version(version)) => {
                probe.driver = Some(Driver { version, path: path.clone(), gpus: Vec::new() });
            }
            Ok(Event::Gpu(gpu)) => {
                if let Some(driver) = &mut probe.driver {
                    driver.gpus.push(gpu);
                }
            }
            Ok(Event::Done) => return probe,
            Err(RecvTimeoutError::Timeout) => break Fault::Hung(timeout),
            Err(RecvTimeoutError::Disconnected) => break Fault::Crashed,
        }
    };
    probe.problems.push(Problem { path, fault });
    probe
}

/// Loads the first driver among `candidates` into the calling process, and asks it.
fn ask(candidates: &[PathBuf], depth: Depth, report: &dyn Fn(Event)) {
    let mut trying = |path: &Path| report(Event::Library(path.to_owned()));
    let found = locate::search(candidates, &mut trying, &mut |Problem { path, fault }| {
        report(Event::Library(path));
        report(Event::Fault(fault));
    });
    if let Some(driver) = found {
        report(Event::Library(driver.path.clone()));
        report(Event::Version(driver.version));
        let listed = match depth {
            Depth::Version => {
                // SAFETY: we have not started the driver, and anyone who has holds a reference of
                // their own. If it stayed loaded, a compat driver with the same soname could not be
                // used.
                unsafe { driver.library.close() };
                Ok(Vec::new())
            }
            Depth::Quick => {
                query::nvml_gpus(&driver).map_or_else(|| query::visible_gpus(&driver), Ok)
            }
            Depth::Initialize | Depth::Visible => query::visible_gpus(&driver),
        };
        match listed {
            Ok(gpus) => gpus.into_iter().for_each(|gpu| report(Event::Gpu(gpu))),
            Err(status) => report(Event::Fault(Fault::Status(status))),
        }
    }
    report(Event::Done);
}
