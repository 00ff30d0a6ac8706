//! `exec`: runs a command with the variables of `env`.
//!
//! The command is a child and does not replace this process, whose lock keeps `cache clean` away
//! from the toolkit.

use std::ffi::OsString;
use std::io;
use std::process::{Child, Command, ExitCode};

use cuda_platform_build::Result;
use cuda_platform_nvcc::Progress;
use cuda_platform_select::Context;

use crate::project::options::BuildOptions;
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
    let variables = super::env::variables(&args.build)?;
    let mut command = Command::new(program);
    command.args(arguments).envs(variables);
    // Under another `exec`, that one shows the line.
    let live_line = std::env::var_os(Progress::VARIABLE).is_none().then(LiveLine::start).flatten();
    command.envs(live_line.as_ref().map(|line| (Progress::VARIABLE, line.events())));
    let ended = command.spawn().map(wait);
    if let Some(line) = live_line {
        line.finish();
    }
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
    child.wait().map(crate::front::exit_code)
}

#[cfg(not(unix))]
fn wait(mut child: Child) -> io::Result<ExitCode> {
    // An `ExitCode` holds only a byte.
    std::process::exit(child.wait()?.code().unwrap_or(1))
}
