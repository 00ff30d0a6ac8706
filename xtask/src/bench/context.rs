//! What every benchmark works with.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context as _, Result};

use super::{Row, time};

pub struct Context {
    /// The repository.
    pub root: PathBuf,
    /// For whatever benchmarks build. It is kept between runs.
    pub dir: PathBuf,
    /// How often each side of a long benchmark runs.
    pub rounds: usize,
    /// The stems of candle's files to use; empty for all.
    pub files: Vec<String>,
}

impl Context {
    pub fn new(rounds: usize, files: Vec<String>) -> Result<Self> {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"))
            .parent()
            .context("xtask is not in the repository")?
            .to_owned();
        let dir = root.join("target/bench");
        fs::create_dir_all(&dir)?;
        Ok(Self { root, dir, rounds, files })
    }

    /// The folder of the crate or workspace `name` in `xtask/benches`.
    pub fn fixture(&self, name: &str) -> PathBuf {
        self.root.join("xtask/benches").join(name)
    }

    /// Creates or empties the directory `name` in [`dir`](Self::dir).
    pub fn fresh_dir(&self, name: &str) -> Result<PathBuf> {
        let dir = self.dir.join(name);
        if dir.exists() {
            fs::remove_dir_all(&dir).with_context(|| format!("cannot empty {}", dir.display()))?;
        }
        fs::create_dir_all(&dir)?;
        Ok(dir)
    }

    /// `cargo <subcommand> --locked` in a [fixture](Self::fixture), with no compiler cache in the
    /// way.
    pub fn cargo(&self, subcommand: &str, fixture: &str, target_dir: &Path) -> Command {
        let mut command = Command::new(env!("CARGO"));
        command.args([subcommand, "--locked"]).current_dir(self.fixture(fixture));
        command.env("CARGO_TARGET_DIR", target_dir).env_remove("RUSTC_WRAPPER");
        command
    }

    /// Prints a row of the table.
    pub fn report(&self, row: &Row) {
        println!("{row}");
    }

    /// Prints a row that has a result in words, such as why `what` was skipped.
    pub fn remark(&self, what: &str, result: &str) {
        println!("| {what} | | | | | | {result} |");
    }

    /// Builds the command line as `cargo install` does, and returns its path.
    pub fn cli(&self) -> Result<PathBuf> {
        let mut build = Command::new(env!("CARGO"));
        build.args(["build", "--locked", "--release", "--package=cargo-cuda-platform"]);
        time(build.current_dir(&self.root).arg("--target-dir").arg(self.dir.join("cli")))?;
        Ok(self.dir.join("cli/release/cargo-cuda-platform"))
    }
}
