//! Runs a package client. Going through one keeps the user's index, proxy and certificates in
//! force, and keeps registry addresses out of this repository.

use std::process::Command;

use anyhow::{Context, Result, ensure};

/// Runs `command` and returns what it printed.
pub fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output =
        command.output().with_context(|| format!("cannot run `{program}`; is it on PATH?"))?;
    ensure!(
        output.status.success(),
        Failure {
            command: format!("{command:?}"),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    );
    String::from_utf8(output.stdout).with_context(|| format!("`{program}` printed invalid UTF-8"))
}

/// A client ran and reported an error.
#[derive(Debug)]
pub struct Failure {
    command: String,
    pub stderr: String,
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} failed:\n{}", self.command, self.stderr.trim_end())
    }
}

impl std::error::Error for Failure {}
