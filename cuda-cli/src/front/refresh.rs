//! Keeping a sync right while cargo runs.

use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use cuda_platform_build::{Component, Error, ErrorKind, Result};
use cuda_platform_core::list;
use cuda_platform_select::Context;

use crate::project::synced::{Environment, Overrides, RUN_SYNC, Record, State};

/// The hidden subcommand that does a sync again.
pub const SUBCOMMAND: &str = "__refresh";

#[derive(Debug, clap::Args)]
pub struct RefreshArgs {
    pub state: PathBuf,
    /// Only read the dependency graph again
    #[arg(long)]
    pub packages: bool,
    /// The components that a link has asked for
    #[arg(long, value_delimiter = ',')]
    pub linked: Vec<Component>,
}

/// A sync, as a front sees it.
pub struct Refresher<'a> {
    state: &'a State,
    pub record: Record,
    pub overrides: Overrides,
}

impl<'a> Refresher<'a> {
    pub fn new(state: &'a State, record: Record) -> Self {
        Self { state, overrides: record.environment.overrides(), record }
    }

    /// Learns which packages use CUDA now. That installs nothing, and what goes wrong in it must not
    /// stop a package that does not.
    pub fn update_packages(&mut self) {
        if self.record.packages.stamp != self.record.packages.stamp_now(&self.record.root) {
            let _ = self.run("--packages");
        }
    }

    /// Puts right whatever has moved on, or fails with what the user must do.
    pub fn update(&mut self) -> Result<()> {
        let Record { packages, root, stamp, .. } = &self.record;
        let is_current = packages.stamp == packages.stamp_now(root)
            && *stamp == self.record.stamp_now(&self.overrides);
        if is_current { Ok(()) } else { self.run("--") }
    }

    pub fn install(&mut self, components: &[Component]) -> Result<()> {
        self.run(&format!("--linked={}", list(components).replace(' ', "")))
    }

    fn run(&mut self, option: &str) -> Result<()> {
        // A view keeps the copy that made it, and the installed one may be newer.
        let installed = Some(self.record.program.clone()).filter(|program| program.is_file());
        let program = installed.map_or_else(env::current_exe, Ok)?;
        let mut command = Command::new(&program);
        command.arg(SUBCOMMAND).arg(std::path::absolute(self.state.dir())?).arg(option);
        for name in Environment::setting_variables().filter(|it| !self.overrides.contains_key(it)) {
            command.env_remove(name);
        }
        let output = command.stdin(Stdio::null()).output().cannot("run", &program)?;
        self.record = self.state.required_record()?;
        if output.status.success() {
            return Ok(());
        }
        let said = String::from_utf8_lossy(&output.stderr);
        let message = format!("cuda-platform cannot go on in {}", self.record.root.display());
        let error = Error::new(ErrorKind::Setting, message).details(said.lines());
        Err(if said.contains(RUN_SYNC) { error } else { error.hint(format!("then {RUN_SYNC}")) })
    }
}

/// The error for a workspace that is built with the configuration of the one above it.
pub fn not_synced(workspace: &std::path::Path, record: &Record) -> Error {
    let (workspace, above) = (workspace.display(), record.root.display());
    let message = format!("{workspace} is not synced, and would get the CUDA that {above} has");
    Error::new(ErrorKind::Setting, message).hint(format!("{RUN_SYNC} in {workspace}"))
}
