//! A copy of a crate, set up by `sync`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use cuda_platform_core::files;
use tempfile::TempDir;

use super::time;

pub struct Synced {
    /// The benchmarks' own folder is inside the workspace, whose configuration would apply.
    dir: TempDir,
    program: PathBuf,
    home: Option<PathBuf>,
}

impl Synced {
    /// A copy of the crate in `source`, which the command line `program` has
    /// synced, with the usual `home` or another.
    pub fn new(program: &Path, source: &Path, home: Option<PathBuf>) -> Result<Self> {
        let synced = Self { dir: tempfile::tempdir()?, program: program.to_owned(), home };
        for file in files::walk(source)? {
            files::write_atomic(&synced.dir.path().join(&file), fs::read(source.join(&file))?)?;
        }
        time(&mut synced.cli("sync"))?;
        Ok(synced)
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.dir.path().join(relative)
    }

    pub fn cli(&self, subcommand: &str) -> Command {
        self.command(&self.program, subcommand)
    }

    pub fn cargo(&self, subcommand: &str) -> Command {
        self.command(env!("CARGO").as_ref(), subcommand)
    }

    fn command(&self, program: &Path, subcommand: &str) -> Command {
        let mut command = Command::new(program);
        command.arg(subcommand).current_dir(&self.dir).env("CARGO", env!("CARGO"));
        command.env_remove("CARGO_TARGET_DIR").env_remove("RUSTC_WRAPPER");
        command.envs(self.home.iter().map(|home| ("CUDA_PLATFORM_HOME", home)));
        command
    }
}
