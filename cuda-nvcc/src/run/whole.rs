//! Running the real nvcc for a command that was declined.

use std::io;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};

use cuda_platform_core::files;

use super::Services;
use super::children::Exit;
use crate::progress::Reporter;
use crate::schedule::{Task, USUAL_MEMORY};
use crate::{Declined, Inputs, Invocation, Outcome};

/// Runs nvcc in one job slot. Gives `None` if the command was abandoned.
pub fn whole(
    services: &Services,
    invocation: &Invocation,
    declined: Declined,
    batch_failed: &AtomicBool,
) -> Option<io::Result<Outcome>> {
    let mut reporter = None;
    let mut attempt = |alone| {
        let _permit =
            services.scheduler.wait_for(Task { memory: USUAL_MEMORY, alone, ..Task::default() })?;
        if batch_failed.load(Ordering::Relaxed) {
            return None;
        }
        let source = invocation.args.last().map(|last| last.to_string_lossy()).unwrap_or_default();
        reporter
            .get_or_insert_with(|| Reporter::new(services.options.progress.as_deref()))
            .start(&source);
        Some(run(services, invocation)).filter(|_| !services.children.is_cancelled())
    };
    let mut exit = attempt(false)?;
    if exit.as_ref().is_ok_and(Exit::was_killed) {
        exit = attempt(true)?;
    }
    Some(exit.map(|Exit { status, printed, .. }| Outcome {
        status,
        stdout: printed.stdout,
        stderr: printed.stderr,
        warnings: services.warnings.take(),
        inputs: Inputs::of_plain_nvcc(&invocation.command_line()),
        declined: Some(declined),
        ..Outcome::default()
    }))
}

/// Runs nvcc for an archive or a link, which no launcher caches.
pub fn link(services: &Services, invocation: &Invocation) -> Option<io::Result<Outcome>> {
    let _permit = services.scheduler.wait_for(Task::default())?;
    let logs = files::scratch_in(&std::env::temp_dir());
    let exit = logs
        .and_then(|logs| services.children.run(invocation.command(), &logs.path().join("nvcc")));
    let outcome = |Exit { status, printed, .. }| Outcome {
        status,
        stdout: printed.stdout,
        stderr: printed.stderr,
        ..Outcome::default()
    };
    Some(exit.map(outcome))
}

/// Runs nvcc in one job slot with this process's input and output, which cannot be given a second try.
pub fn whole_with_own_streams(
    services: &Services,
    invocation: &Invocation,
) -> io::Result<ExitStatus> {
    let task = Task { memory: USUAL_MEMORY, ..Task::default() };
    let Some(_permit) = services.scheduler.wait_for(task) else {
        return Ok(services.cancelled().status);
    };
    Ok(services.children.run_as_it_is(invocation.command())?.status)
}

fn run(services: &Services, invocation: &Invocation) -> io::Result<Exit> {
    let logs = files::scratch_in(&std::env::temp_dir())?;
    let run = |mut command: Command| {
        command.stdin(Stdio::null());
        services.children.run(command, &logs.path().join("nvcc"))
    };
    let Some(launcher) = services.launcher.as_ref().filter(|it| it.is_usable()) else {
        return run(invocation.command());
    };
    let mut launched = invocation.clone();
    launched.args.insert(0, std::mem::replace(&mut launched.nvcc, launcher.path.clone()).into());
    let launched = run(launched.command());
    if launched.as_ref().is_ok_and(|exit| exit.status.success()) {
        return launched;
    }
    let plain = run(invocation.command())?;
    if plain.status.success() {
        launcher.drop_for("nvcc", &launched, &services.warnings);
    }
    Ok(plain)
}
