//! Assembling a build script's PTX while cargo compiles other things, so that the link finds it in the
//! cache.

use std::env;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use cuda_platform_build::Result;

use crate::binary::ptx::Text;
use crate::front::assembler::assemble;
use crate::project::synced::State;

pub const ROLE: &str = "__assemble";

/// The process that this one waits for.
const SCRIPT_VARIABLE: &str = "CUDA_PLATFORM_SCRIPT";

/// Anything smaller takes the link less time than a process is worth.
const SMALLEST: u64 = 64 << 10;

/// Leaves a process behind that assembles the PTX in `file`. If that fails, the link does the work.
pub fn start(state: &State, file: &Path) {
    let Ok(program) = env::current_exe() else { return };
    if !file.metadata().is_ok_and(|it| it.len() >= SMALLEST) {
        return;
    }
    let mut command = Command::new("nice");
    command.arg("-n19").arg(program).arg(ROLE).arg(state.dir()).arg(file);
    #[cfg(unix)]
    command.env(SCRIPT_VARIABLE, std::os::unix::process::parent_id().to_string());
    // Cargo waits for as long as the script's pipes are open.
    let _ = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
}

pub fn run(state: &State, file: &Path) -> Result<ExitCode> {
    // The script's other kernels are on the critical path, and need every core.
    let script = env::var_os(SCRIPT_VARIABLE).map(|id| Path::new("/proc").join(id));
    while script.as_ref().is_some_and(|script| script.join("exe").exists()) {
        std::thread::sleep(std::time::Duration::from_millis(250));
    }
    let bytes = std::fs::read(file)?;
    if let Some(assembly) = state.required_record()?.linking.assembly {
        assemble(&assembly, &Vec::from_iter(Text::all_in(&bytes)), None, None)?;
    }
    Ok(ExitCode::SUCCESS)
}
