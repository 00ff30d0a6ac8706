//! Ending as the program that a front stands for would.

use std::process::{Command, ExitCode, ExitStatus};

use cuda_platform_build::Result;
use cuda_platform_select::Context;

/// Replaces this process, so that the caller's terminal, input and signals reach `command` directly.
pub fn hand_over(command: &mut Command) -> Result<ExitCode> {
    #[cfg(unix)]
    let status = Err(std::os::unix::process::CommandExt::exec(command));
    #[cfg(not(unix))]
    let status = command.status();
    status.map(exit_code).cannot("run", command.get_program().as_ref())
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
