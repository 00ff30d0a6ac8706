//! Asks uv about wheels, without downloading any but the meta package.

use std::collections::HashMap;
use std::fs;
use std::process::Command;

use anyhow::{Context, Result};
use cuda_platform_core::platform::Platform;
use serde::Deserialize;
use tempfile::TempDir;

use super::client::{self, Failure};
use super::table::Package;
use super::version::PackageVersion;

/// A `pylock.toml` file (PEP 751).
#[derive(Deserialize)]
struct Lock {
    packages: Vec<Locked>,
}

/// One version of a package, with the wheels of all platforms.
#[derive(Clone, Debug, Deserialize)]
pub struct Locked {
    pub name: String,
    pub version: PackageVersion,
    wheels: Vec<Wheel>,
}

#[derive(Clone, Debug, Deserialize)]
struct Wheel {
    url: String,
    size: u64,
    hashes: Hashes,
}

#[derive(Clone, Debug, Deserialize)]
struct Hashes {
    sha256: String,
}

impl Wheel {
    fn fits(&self, platform: Platform) -> bool {
        let tags = self.url.rsplit('-').next().unwrap_or_default();
        tags.split('.').any(|tag| match platform {
            _ if tag == "any" => true,
            Platform::LinuxX86_64 => tag.starts_with("manylinux") && tag.ends_with("_x86_64"),
            Platform::LinuxSbsa => tag.starts_with("manylinux") && tag.ends_with("_aarch64"),
            Platform::LinuxPpc64le => tag.starts_with("manylinux") && tag.ends_with("_ppc64le"),
            Platform::LinuxTegra => false,
            Platform::WindowsArm64 => tag == "win_arm64",
            Platform::WindowsX86_64 => tag == "win_amd64",
        })
    }
}

impl Locked {
    /// Pins every wheel that fits, because clients differ in which of them they prefer.
    pub fn package(&self, platform: Platform) -> Option<Package> {
        let wheels = || self.wheels.iter().filter(|wheel| wheel.fits(platform));
        Some(Package {
            name: self.name.clone(),
            version: self.version.clone(),
            file: None,
            size: wheels().map(|wheel| wheel.size).max()?,
            sha256: wheels().map(|wheel| wheel.hashes.sha256.clone()).collect(),
        })
    }
}

/// The `uv` on `PATH`, with a cache of its answers.
pub struct Uv {
    scratch: TempDir,
    answers: HashMap<String, Option<Locked>>,
}

impl Uv {
    pub fn new() -> Result<Self> {
        Ok(Self {
            scratch: TempDir::new().context("cannot create a temporary folder")?,
            answers: HashMap::new(),
        })
    }

    /// Returns the newest version that meets `requirement`. uv skips yanked files unless the
    /// requirement is an exact pin, so callers write `==1.2.*` and never `==1.2`.
    pub fn newest(&mut self, requirement: &str) -> Result<Option<Locked>> {
        if let Some(answer) = self.answers.get(requirement) {
            return Ok(answer.clone());
        }
        let answer = self.resolve(requirement, &["--no-deps"])?.pop();
        self.answers.insert(requirement.to_owned(), answer.clone());
        Ok(answer)
    }

    /// Returns `package` and all that it needs.
    pub fn with_dependencies(&self, package: &Package) -> Result<Vec<Locked>> {
        self.resolve(&format!("{}=={}", package.name, package.version), &[])
    }

    fn resolve(&self, requirement: &str, options: &[&str]) -> Result<Vec<Locked>> {
        let input = self.scratch.path().join("requirements.in");
        fs::write(&input, requirement)?;
        let mut command = uv_pip("compile");
        command.args(["--universal", "--prerelease=disallow", "--format=pylock.toml"]);
        match client::output(command.args(options).arg(input)) {
            Ok(text) => Ok(toml::from_str::<Lock>(&text)?.packages),
            Err(error) if error.downcast_ref().is_some_and(is_unsatisfiable) => Ok(Vec::new()),
            Err(error) => Err(error.context(format!("cannot look up {requirement}"))),
        }
    }

    /// Returns a package's `METADATA` file. This downloads the package.
    pub fn metadata(&self, name: &str, version: &PackageVersion) -> Result<String> {
        let stem = format!("{}-{version}", name.replace('-', "_"));
        let target = self.scratch.path().join(&stem);
        let mut command = uv_pip("install");
        command.arg("--no-deps").arg(format!("{name}=={version}"));
        client::output(command.arg("--target").arg(&target))?;
        fs::read_to_string(target.join(format!("{stem}.dist-info/METADATA")))
            .with_context(|| format!("cannot read the metadata of {name} {version}"))
    }
}

fn uv_pip(subcommand: &str) -> Command {
    let mut command = Command::new("uv");
    command.args(["pip", subcommand, "--only-binary=:all:"]);
    // Left alone, uv may fetch an interpreter, which a look-up has no use for.
    command.args(["--no-python-downloads", "--color=never"]);
    command
}

/// Tells "no such version" from a failure, such as an outage, that must not drop rows.
fn is_unsatisfiable(failure: &Failure) -> bool {
    failure.stderr.contains("No solution found")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pins_every_wheel_that_fits_and_no_other() {
        let lock = r#"
            [[packages]]
            name = "x"
            version = "1.0.post1"
            wheels = [
              { url = "x-1-py3-none-manylinux1_x86_64.whl", size = 1, hashes = { sha256 = "b" } },
              { url = "x-1-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.whl", size = 2, hashes = { sha256 = "a" } },
              { url = "x-1-py3-none-musllinux_1_2_x86_64.whl", size = 3, hashes = { sha256 = "c" } },
              { url = "x-1-py3-none-win_arm64.whl", size = 4, hashes = { sha256 = "d" } },
            ]"#;
        let locked = &toml::from_str::<Lock>(lock).unwrap().packages[0];
        let package = locked.package(Platform::LinuxX86_64).unwrap();
        assert_eq!(package.size, 2);
        assert_eq!(Vec::from_iter(package.sha256), ["a", "b"]);
        assert_eq!(locked.package(Platform::WindowsX86_64), None);
    }
}
