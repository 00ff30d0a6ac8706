//! A crate's published versions, through cargo.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use cuda_platform_core::layout::entries;
use semver::Version;
use serde::Deserialize;

const TWO_YEARS: Duration = Duration::from_secs(2 * 365 * 24 * 3600);

/// A line of a registry's index.
#[derive(Deserialize)]
struct Listed {
    vers: Version,
    yanked: bool,
    pubtime: Option<String>,
}

/// Those of the last two years that are not yanked, oldest first.
pub fn recent_versions(name: &str) -> Result<Vec<Version>> {
    // No command of cargo's lists versions, but this one leaves the list in its cache.
    info(name)?;
    let cached = in_registry("index", &format!(".cache/{}/{}/{name}", &name[..2], &name[2..4]))?;
    let since = humantime::format_rfc3339(SystemTime::now() - TWO_YEARS).to_string();
    let bytes = fs::read(&cached)?;
    let mut versions = Vec::new();
    for line in bytes.split(|byte| *byte == 0).filter(|line| line.starts_with(b"{")) {
        let listed: Listed = serde_json::from_slice(line)?;
        let is_recent = listed.pubtime.is_none_or(|time| time >= since);
        versions.extend((is_recent && !listed.yanked).then_some(listed.vers));
    }
    versions.sort();
    Ok(versions)
}

/// The folder of that version's files. None of its dependencies is downloaded.
pub fn unpacked(name: &str, version: &Version) -> Result<PathBuf> {
    let find = || in_registry("src", &format!("{name}-{version}"));
    find().or_else(|_| info(&format!("{name}@{version}")).and_then(|()| find()))
}

fn info(spec: &str) -> Result<()> {
    let mut cargo = Command::new(env!("CARGO"));
    // In a workspace, cargo would prefer the version that its lock file has.
    let output = cargo.args(["info", spec]).current_dir(std::env::temp_dir()).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}

fn in_registry(part: &str, path: &str) -> Result<PathBuf> {
    let home = std::env::var_os("CARGO_HOME").context("run this as `cargo xtask rows`")?;
    let registries = entries(&PathBuf::from(home).join("registry").join(part));
    let found = registries.iter().map(|dir| dir.join(path)).find(|path| path.exists());
    found.with_context(|| format!("cargo has no {path}"))
}
