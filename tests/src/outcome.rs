//! What a program did.

use std::fmt;
use std::process::{Command, ExitStatus};

/// A program's status and output. It displays as both streams.
#[derive(Debug)]
pub struct Outcome {
    /// How it ended.
    pub status: ExitStatus,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Outcome {
    /// Runs `command` to its end.
    #[track_caller]
    pub fn of(command: &mut Command) -> Self {
        let output = command
            .output()
            .unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { status: output.status, stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    /// Asserts that it succeeded.
    #[track_caller]
    pub fn success(self) -> Self {
        assert!(self.status.success(), "expected success, got {}:\n{self}", self.status);
        self
    }

    /// Asserts that it failed, and not by a panic.
    #[track_caller]
    pub fn failure(self) -> Self {
        assert!(
            !self.status.success() && !self.stderr.contains("panicked at"),
            "expected a clean failure:\n{self}"
        );
        self
    }

    /// The packages whose build scripts `cargo -v` ran.
    pub fn scripts_run(&self) -> Vec<String> {
        let package = |line: &str| {
            let script = line.trim().strip_prefix("Running `")?.trim_end_matches('`');
            let (folder, name) =
                script.rsplit_once('/').filter(|_| !script.contains("--crate-name"))?;
            name.starts_with("build-script-")
                .then(|| Some(folder.rsplit('/').next()?.rsplit_once('-')?.0.to_owned()))?
        };
        self.stderr.lines().filter_map(package).collect()
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Under `-v` cargo prints every rustc command, which would bury the rest.
        let is_noise =
            |line: &&str| line.contains("--crate-name") || line.trim_start().starts_with("Fresh ");
        self.stdout
            .lines()
            .chain(self.stderr.lines())
            .filter(|line| !is_noise(line))
            .try_for_each(|line| writeln!(f, "{line}"))
    }
}
