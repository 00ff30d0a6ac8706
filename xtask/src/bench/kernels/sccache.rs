//! A private sccache server with a cache on the local disk.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context as _, Result};
use cuda_platform_select::Env;
use tempfile::TempDir;

use crate::bench::{Context, time};

/// The server is stopped when this is dropped.
pub struct Sccache {
    program: PathBuf,
    /// Outside the target directory, because a socket's path must be short.
    data: TempDir,
}

impl Sccache {
    /// Takes sccache from `PATH`, else from conda-forge.
    pub fn start(context: &Context) -> Result<Self> {
        let prefix = context.dir.join("sccache");
        let program = Env::current().which("sccache").unwrap_or_else(|| prefix.join("bin/sccache"));
        if !program.exists() {
            let mut install = Command::new("micromamba");
            install.args(["create", "-y", "--override-channels", "-c", "conda-forge", "sccache"]);
            time(install.arg("-p").arg(prefix)).context("sccache is not on PATH")?;
        }
        let sccache = Self { program, data: tempfile::tempdir()? };
        time(sccache.command().arg("--start-server"))?;
        Ok(sccache)
    }

    pub fn command(&self) -> Command {
        let path = |name: &str| OsString::from(self.data.path().join(name));
        let mut command = Command::new(&self.program);
        command.env("SCCACHE_DIR", path("cache")).env("SCCACHE_SERVER_UDS", path("socket"));
        command
    }

    /// The number of compiler stages that it has had to run.
    pub fn misses(&self) -> Result<u64> {
        let stats = time(self.command().args(["--show-stats", "--stats-format=json"]))?.stdout;
        let stats: serde_json::Value = serde_json::from_str(&stats)?;
        let counts = stats["stats"]["cache_misses"]["counts"].as_object();
        Ok(counts.context("sccache gave no counts")?.values().filter_map(|n| n.as_u64()).sum())
    }
}

impl Drop for Sccache {
    fn drop(&mut self) {
        let _ = self.command().arg("--stop-server").output();
    }
}
