//! `exec`: runs a command with the variables of `env`.
//!
//! The command is a child and does not replace this process, whose lock keeps `cache clean` away
//! from the toolkit.

use std::ffi::OsString;
use std::process::{Child, Command, ExitCode};
use std::{env, io};

use cuda_platform_build::Result;
use cuda_platform_build::internal::path_text;
use cuda_platform_nvcc::Progress;
use cuda_platform_select::Context;

use super::env::Prepared;
use crate::front::link::has_name;
use crate::project::options::BuildOptions;
use crate::project::synced::{Environment, State};
use crate::terminal::live_line::LiveLine;
use crate::terminal::ui;

#[derive(Debug, clap::Args)]
pub struct ExecArgs {
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    build: BuildOptions,
}

pub fn run(args: &ExecArgs) -> Result<ExitCode> {
    let Some((program, arguments)) = args.command.split_first() else {
        return Ok(ExitCode::FAILURE);
    };
    let is_cargo = has_name(program.as_ref(), &["cargo"]);
    let is_compiler = has_name(program.as_ref(), &["cc", "c++", "gcc", "g++", "clang", "clang++"]);
    let Prepared { variables, sync } = Prepared::new(&args.build, is_cargo || is_compiler)?;
    let mut command = Command::new(program);
    // `cargo run` hands this on to a program, which may be this one.
    command.env_remove(State::VARIABLE);
    // rustup takes a toolchain only as the first argument.
    let is_toolchain = |arg: &OsString| is_cargo && arg.as_encoded_bytes().starts_with(b"+");
    let (toolchain, rest) = arguments.split_at(arguments.first().is_some_and(is_toolchain).into());
    command.args(toolchain);
    match sync.filter(|_| is_cargo) {
        // Cargo would compile again for variables that differ from those of a plain build.
        Some(sync) if !cfg!(windows) => give_live_lists(&mut command, &sync.environment)?,
        _ => drop(command.envs(variables)),
    }
    show_compiles(command.args(rest))
}

/// Gives `cargo` the search lists of a sync with what the shell has in them now.
fn give_live_lists(cargo: &mut Command, synced: &Environment) -> Result<()> {
    for (name, list) in &synced.lists {
        let live = list.added_to(env::var_os(name).as_deref())?;
        if synced.forced.contains(name) {
            let value = toml_edit::Value::from(path_text(live.as_ref())?);
            cargo.arg(format!("--config=env.{name}.value={value}"));
        } else if synced.configured.contains_key(name) {
            cargo.env(name, live);
        }
    }
    Ok(())
}

/// Runs `command` under the live line, and gives the status that a shell would.
pub fn show_compiles(command: &mut Command) -> Result<ExitCode> {
    // Under another `exec`, that one shows the line.
    let live_line = env::var_os(Progress::VARIABLE).is_none().then(LiveLine::start).flatten();
    command.envs(live_line.as_ref().map(|line| (Progress::VARIABLE, line.events())));
    let ended = command.spawn().map(wait);
    if let Some(line) = live_line {
        line.finish();
    }
    let program = command.get_program();
    match ended {
        Ok(status) => status.cannot("wait for", program.as_ref()),
        Err(cause) => {
            // The statuses that a shell gives.
            let status = if cause.kind() == io::ErrorKind::NotFound { 127 } else { 126 };
            if let Err(error) = Err::<(), _>(cause).cannot("run", program.as_ref()) {
                ui::error(
                    &error.hint("name a program on PATH, and give its arguments as separate words"),
                );
            }
            Ok(status.into())
        }
    }
}

/// Waits for `child`, passing on the signals that ask this process to end.
#[cfg(unix)]
fn wait(mut child: Child) -> io::Result<ExitCode> {
    use std::io::IsTerminal;
    use std::sync::atomic::{AtomicI32, Ordering};

    static CHILD: AtomicI32 = AtomicI32::new(0);
    extern "C" fn forward(signal: libc::c_int) {
        // SAFETY: `kill` may be called in a handler, and the id was stored before this was set.
        unsafe { libc::kill(CHILD.load(Ordering::SeqCst), signal) };
    }

    CHILD.store(child.id().cast_signed(), Ordering::SeqCst);
    for signal in [libc::SIGTERM, libc::SIGHUP, libc::SIGINT, libc::SIGQUIT] {
        // A terminal sends its keys' signals to the child as well, which must not get them twice.
        let is_shared = matches!(signal, libc::SIGINT | libc::SIGQUIT) && io::stdin().is_terminal();
        let handler =
            if is_shared { libc::SIG_IGN } else { forward as *const () as libc::sighandler_t };
        // SAFETY: the handler only loads an atomic and makes one system call.
        unsafe { libc::signal(signal, handler) };
    }
    child.wait().map(crate::front::process::exit_code)
}

#[cfg(not(unix))]
fn wait(mut child: Child) -> io::Result<ExitCode> {
    // An `ExitCode` holds only a byte.
    std::process::exit(child.wait()?.code().unwrap_or(1))
}
