//! The fronts: this program, when a build runs it in the place of nvcc, the linker or rustc.

pub mod assembler;
pub mod link;
pub mod nvcc;
pub mod process;
pub mod refresh;
pub mod rustc;

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use cuda_platform_build::Result;

use crate::project::synced::State;

/// Acts as the front that this process was started as, if any.
pub fn run() -> Option<Result<ExitCode>> {
    let args: Vec<OsString> = env::args_os().skip(1).collect();
    // A script of the project passes its role and its own path. It may run a view's copy of this
    // program, so the role comes before the program's name.
    let state = |script: &OsString| State::at(Path::new(script).parent().unwrap_or(".".as_ref()));
    match &args[..] {
        [role, script, args @ ..] if role == link::ROLE => Some(link::run(&state(script), args)),
        [role, script, args @ ..] if role == rustc::ROLE => Some(rustc::run(&state(script), args)),
        [role, state, file] if role == nvcc::ahead::ROLE => {
            Some(nvcc::ahead::run(&State::at(state), file.as_ref()))
        }
        [role, ..] if role == refresh::SUBCOMMAND => None,
        _ => nvcc::own_view().map(|view| nvcc::run(&view)),
    }
}
