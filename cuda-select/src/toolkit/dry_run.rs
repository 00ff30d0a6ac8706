//! What an nvcc says of its own set-up when it is asked to preprocess nothing.

use std::path::Path;

use cuda_platform_core::process;

use crate::inputs::env::Env;

/// The lines of a dry run: the variables of `nvcc.profile`, and then the preprocessor's command.
pub struct DryRun {
    lines: Vec<String>,
    succeeded: bool,
}

impl DryRun {
    /// It is empty if `nvcc` does not run.
    pub fn of(nvcc: &Path, env: &Env) -> Self {
        let mut command = env.command(nvcc);
        command.args(["--dryrun", "-E", "-x", "cu", "-"]);
        // nvcc fails without a host compiler, but only after it has printed the profile.
        let finished = process::run(command, process::QUERY_LIMIT).ok();
        let lines = finished.iter().flat_map(|finished| finished.output.lines());
        Self {
            lines: lines.filter_map(|line| line.strip_prefix("#$ ")).map(str::to_owned).collect(),
            succeeded: finished.is_some_and(|finished| finished.status.success()),
        }
    }

    /// The value that the profile gives last to the variable `name`.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.lines.iter().rev().find_map(|line| line.strip_prefix(name)?.strip_prefix('='))
    }

    /// The host compiler and its arguments.
    pub fn preprocessor(&self) -> Option<Vec<String>> {
        shlex::split(self.lines.last().filter(|_| self.succeeded)?)
    }
}
