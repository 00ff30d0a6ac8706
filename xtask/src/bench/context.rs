//! What every benchmark works with.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context as _, Result};

use super::Row;

pub struct Context {
    /// The repository.
    pub root: PathBuf,
    /// For whatever benchmarks build. It is kept between runs.
    pub dir: PathBuf,
}

impl Context {
    pub fn new() -> Result<Self> {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"))
            .parent()
            .context("xtask is not in the repository")?
            .to_owned();
        Ok(Self { dir: root.join("target/bench"), root })
    }

    /// The folder of the crate or workspace `name` in `xtask/benches`.
    pub fn fixture(&self, name: &str) -> PathBuf {
        self.root.join("xtask/benches").join(name)
    }

    /// The folder `name` of the benchmarks' own, emptied.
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

    /// Prints a row that says why `what` was not measured.
    pub fn skip(&self, what: &str, why: &str) {
        println!("| {what} | | | | | | skipped: {why} |");
    }
}
