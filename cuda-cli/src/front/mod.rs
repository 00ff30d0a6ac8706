//! The nvcc front: this program, when it is run as `bin/nvcc` of a [view](crate::view).
//!
//! It hands its command line to the compile engine, and becomes the real nvcc for one that the
//! engine declines. It selects nothing and reads no settings, so that it starts fast and works
//! where no variable is set: all that it needs is in the view's [`FrontConfig`].

pub mod archs;
mod config;
#[cfg(unix)]
mod signals;

use std::env;
use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{ExitCode, ExitStatus};

use cuda_platform_build::{Component, Result};
use cuda_platform_core::{missing, parse_switch};
use cuda_platform_nvcc::{Engine, EngineOptions, Invocation, Progress};
use cuda_platform_select::Context;

use crate::terminal::ui;

pub use config::FrontConfig;

/// The view whose `bin/nvcc` this process is, if it is one.
pub fn own_view() -> Option<PathBuf> {
    let program = env::current_exe().ok()?;
    // Linux adds a suffix to the name if an upgrade replaced the file while this process started.
    let name = program.file_name()?.to_str()?.trim_end_matches(" (deleted)");
    (name == "nvcc").then(|| program.ancestors().nth(2).map(Path::to_owned))?
}

/// Acts as nvcc.
pub fn run(view: &Path) -> Result<ExitCode> {
    // SAFETY: this process has opened no file yet, so if the descriptors that MAKEFLAGS names are
    // open, they were inherited.
    let jobserver = unsafe { jobserver::Client::from_env_ext(true) }.client.ok();
    let config = FrontConfig::read(view)?;
    let mut invocation = Invocation::new(&config.nvcc, env::args_os().skip(1))?;
    leave_view(&mut invocation, view);
    if switch("CUDA_PLATFORM_FRONT") == Some(false) {
        return become_nvcc(&invocation);
    }
    let progress = invocation.env.remove(OsStr::new(Progress::VARIABLE)).map(PathBuf::from);
    let log = switch("CUDA_PLATFORM_LOG").unwrap_or(config.log);
    let asked = invocation.args.clone();
    archs::apply(&config, &mut invocation);
    if log && invocation.args != asked {
        let args = invocation.args.join(OsStr::new(" "));
        eprintln!("cuda-platform: with the resolved architectures: nvcc {}", args.display());
    }

    let engine = Engine::new(EngineOptions {
        home: Some(config.home.clone()),
        cache_limit: config.cache_limit,
        launcher: config.launcher.clone(),
        jobs: env::var("NUM_JOBS").ok().and_then(|jobs| jobs.parse().ok()),
        jobserver,
        progress,
        log,
        ..EngineOptions::default()
    });
    #[cfg(unix)]
    let result = signals::cancelling(&engine, || engine.try_run(&invocation))?;
    #[cfg(not(unix))]
    let result = engine.try_run(&invocation);
    let Ok(outcome) = result else { return become_nvcc(&invocation) };
    ui::print(&outcome.stdout)?;
    let _ = io::stderr().write_all(&outcome.stderr);
    for warning in &outcome.warnings {
        ui::warning(format_args!("cuda-platform: {warning}"));
    }
    if !outcome.success()
        && let Some(hint) = header_hint(&String::from_utf8_lossy(&outcome.stderr), &config)
    {
        let _ = writeln!(io::stderr(), "hint: {hint}");
    }
    Ok(exit_code(outcome.status))
}

/// How to get a header of CUDA's that the compiler, which `printed` this, did not find.
fn header_hint(printed: &str, config: &FrontConfig) -> Option<String> {
    missing::remedy_beyond_components(printed, config.release).or_else(|| {
        let (component, header) = Component::missing_in(printed, |it| config.components.contains(&it))?;
        Some(format!(
            "give `--with {component}` to `cargo cuda-platform sync` or `exec`, which brings {header}"
        ))
    })
}

fn switch(variable: &str) -> Option<bool> {
    parse_switch(&env::var(variable).ok()?)
}

/// Takes the view off the real nvcc's `PATH`. If that nvcc is a wrapper that looks for the next one
/// there, as ccache's link does, it would otherwise come back to the front without end.
fn leave_view(invocation: &mut Invocation, view: &Path) {
    let Some(path) = invocation.env.get_mut(OsStr::new("PATH")) else { return };
    let bin = view.join("bin");
    let name: PathBuf = view.file_name().into_iter().chain(bin.file_name()).collect();
    // `view` has its links resolved and `PATH` need not, so the two are compared by their ends.
    if let Ok(others) = env::join_paths(env::split_paths(path).filter(|dir| !dir.ends_with(&name)))
    {
        *path = others;
    }
}

/// Replaces this process, so that the caller's terminal, input and signals reach nvcc directly.
fn become_nvcc(invocation: &Invocation) -> Result<ExitCode> {
    #[cfg(unix)]
    let status = Err(std::os::unix::process::CommandExt::exec(&mut invocation.command()));
    #[cfg(not(unix))]
    let status = invocation.command().status();
    status.map(exit_code).cannot("run", &invocation.nvcc).map_err(config::with_remedy)
}

/// The code that a shell reports for `status`.
pub fn exit_code(status: ExitStatus) -> ExitCode {
    #[cfg(unix)]
    let signal = std::os::unix::process::ExitStatusExt::signal(&status);
    #[cfg(not(unix))]
    let signal: Option<i32> = None;
    let code = status.code().or(signal.map(|signal| 128 + signal));
    code.and_then(|code| u8::try_from(code).ok()).unwrap_or(1).into()
}
