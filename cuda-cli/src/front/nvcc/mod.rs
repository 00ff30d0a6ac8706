//! The nvcc front: this program, when it is run as `bin/nvcc` of a [view](crate::view).
//!
//! It hands its command line to the compile engine, and becomes the real nvcc for one that the
//! engine declines. It selects nothing and reads no settings, so that it starts fast and works
//! where no variable is set: all that it needs is in the view's [`FrontConfig`].

pub mod ahead;
pub mod archs;
mod config;
#[cfg(unix)]
mod signals;
mod synced;
mod travel;

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};

use cuda_platform_build::{Component, Result};
use cuda_platform_core::layout::HEADER_LISTS;
use cuda_platform_core::{Code, missing, parse_switch};
use cuda_platform_nvcc::{Engine, EngineOptions, Invocation, Progress};
use cuda_platform_select::Context;

use super::process::{exit_code, hand_over};
use crate::project::synced::SearchList;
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
    let sync = synced::Sync::of_build_script()?;
    let config = FrontConfig::read(sync.as_ref().and_then(synced::Sync::view).unwrap_or(view))?;
    let for_host = config.host_arguments.iter().map(OsString::from);
    let mut invocation = Invocation::new(&config.nvcc, for_host.chain(env::args_os().skip(1)))?;
    leave_view(&mut invocation, view);
    invocation.leave_out_of_header_lists(&config.own_include_dirs);
    for list in HEADER_LISTS {
        add_last(&mut invocation, list, &config.include_dirs)?;
    }
    sync.iter().for_each(|sync| sync.note_outputs(&invocation));
    if switch("CUDA_PLATFORM_FRONT") == Some(false) {
        return become_nvcc(&for_a_link(&invocation, &config)?);
    }
    let progress = invocation.env.remove(OsStr::new(Progress::VARIABLE)).map(PathBuf::from);
    let log = switch("CUDA_PLATFORM_LOG").unwrap_or(config.log);
    let asked = invocation.args.clone();
    archs::apply(&config, &mut invocation);
    if log && invocation.args != asked {
        let args = invocation.args.join(OsStr::new(" "));
        eprintln!("cuda-platform: with the resolved architectures: nvcc {}", args.display());
    }

    let out_dir = synced::script_out_dir();
    travel::name_places(&mut invocation, &config, view, out_dir.is_some());
    let engine = Engine::new(EngineOptions {
        usage: out_dir.map(|dir| dir.with_file_name(EngineOptions::USAGE_DIR)),
        home: Some(config.home.clone()),
        cache_limit: config.cache_limit,
        launcher: config.launcher.clone(),
        jobs: env::var("NUM_JOBS").ok().and_then(|jobs| jobs.parse().ok()),
        jobserver,
        progress,
        log,
        ..EngineOptions::default()
    });
    let linking = for_a_link(&invocation, &config)?;
    let to_run = if invocation.command_line().links() { &linking } else { &invocation };
    let work = || engine.try_run(to_run).map_err(|_| engine.run_declined(&linking));
    #[cfg(unix)]
    let result = signals::cancelling(&engine, work)?;
    #[cfg(not(unix))]
    let result = work();
    let outcome = match result {
        Ok(outcome) => outcome,
        Err(None) => return become_nvcc(&linking),
        Err(Some(ended)) => {
            // nvcc has printed its refusal by itself, so its dry run is asked for the words.
            if ended.as_ref().is_ok_and(|status| !status.success()) {
                let asked = invocation.command().arg("--dryrun").stdin(Stdio::null()).output();
                give_hint(&asked.map(|it| it.stderr).unwrap_or_default(), &config);
            }
            return ended.map(exit_code).cannot("run", &config.nvcc).map_err(config::with_remedy);
        }
    };
    ui::print(&outcome.stdout)?;
    let _ = io::stderr().write_all(&outcome.stderr);
    for warning in &outcome.warnings {
        ui::warning(format_args!("cuda-platform: {warning}"));
    }
    if outcome.success() {
        sync.iter().for_each(|sync| sync.assemble_ahead(&invocation));
    } else {
        give_hint(&outcome.stderr, &config);
    }
    Ok(exit_code(outcome.status))
}

fn give_hint(printed: &[u8], config: &FrontConfig) {
    let printed = String::from_utf8_lossy(printed);
    if let Some(hint) =
        header_hint(&printed, config).or_else(|| dropped_arch_hint(&printed, config))
    {
        let _ = writeln!(io::stderr(), "hint: {hint}");
    }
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

/// For a command that names an architecture which this release no longer has.
fn dropped_arch_hint(printed: &str, config: &FrontConfig) -> Option<String> {
    let (_, rest) = printed.split_once("Unsupported gpu architecture '")?;
    let gpu = rest.split('\'').next()?.parse::<Code>().ok()?.arch().capability;
    let dropped = gpu.lifetime()?.1.filter(|dropped| *dropped <= config.release)?;
    let key =
        env::var("CARGO_PKG_NAME").map_or("version".to_owned(), |it| format!("crates.{it}.cuda"));
    Some(format!(
        "CUDA {dropped} dropped {gpu}; put `{key} = \"<{dropped}\"` in cuda-platform.toml, and sync again"
    ))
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

/// A command that links must find `-lcublas` and `-lcuda`, as with an installed toolkit.
fn for_a_link(invocation: &Invocation, config: &FrontConfig) -> Result<Invocation> {
    let mut linking = invocation.clone();
    add_last(&mut linking, "LIBRARY_PATH", &config.link_dirs)?;
    Ok(linking)
}

fn become_nvcc(invocation: &Invocation) -> Result<ExitCode> {
    hand_over(&mut invocation.command()).map_err(config::with_remedy)
}

fn add_last(invocation: &mut Invocation, list: &str, dirs: &[PathBuf]) -> Result<()> {
    if !dirs.is_empty() {
        let theirs = invocation.env.get(OsStr::new(list)).map(OsString::as_os_str);
        let value = SearchList { dirs: dirs.to_vec(), is_first: false }.added_to(theirs)?;
        invocation.env.insert(list.into(), value);
    }
    Ok(())
}
