//! Asks micromamba what conda-forge has, without downloading any package.

use std::process::Command;

use anyhow::{Context, Result};
use cuda_platform_core::Release;
use serde::Deserialize;

use super::client;
use super::table::Package;
use super::version::PackageVersion;

#[derive(Deserialize)]
struct Search {
    result: Found,
}

#[derive(Deserialize)]
struct Found {
    pkgs: Vec<Record>,
}

/// One build of one version of a package.
#[derive(Debug, Deserialize)]
pub struct Record {
    pub name: String,
    version: String,
    pub build: String,
    build_number: u32,
    #[serde(default)]
    timestamp: u64,
    size: u64,
    /// The oldest packages have only an MD5 digest.
    sha256: Option<String>,
    #[serde(default)]
    depends: Vec<String>,
}

impl Record {
    /// Returns `None` for a preview.
    pub fn version(&self) -> Option<PackageVersion> {
        self.version.parse().ok()
    }

    /// Returns the constraint on `name`, which may be empty, if this build depends on it.
    pub fn dependency(&self, name: &str) -> Option<&str> {
        self.depends.iter().find_map(|spec| {
            let (package, constraint) = spec.split_once(' ').unwrap_or((spec, ""));
            (package == name).then_some(constraint)
        })
    }

    /// Returns the oldest toolkit that this build accepts.
    pub fn oldest_toolkit(&self) -> Option<Release> {
        let constraint = self.dependency("cuda-version").or(self.dependency("cudatoolkit"))?;
        let bound = constraint.trim_start_matches(['>', '=']).split([',', '|', ' ']).next()?;
        Some(bound.trim_end_matches(['.', '*']).parse::<PackageVersion>().ok()?.toolkit().release)
    }

    fn package(&self) -> Option<Package> {
        Some(Package {
            name: self.name.clone(),
            version: self.version()?,
            file: Some(self.build.clone()),
            size: self.size,
            sha256: [self.sha256.clone().filter(|digest| !digest.is_empty())?].into(),
        })
    }
}

/// Builds of one platform, with the platform-independent ones.
#[derive(Debug)]
pub struct Index(pub Vec<Record>);

impl Index {
    /// Fetches the builds of the packages `names`. One call, since each loads all repodata.
    pub fn search(subdir: &str, names: &[&str]) -> Result<Self> {
        let mut command = Command::new("micromamba");
        command.args(["search", "--json", "--override-channels", "--channel", "conda-forge"]);
        let json = client::output(command.args(["--platform", subdir]).args(names))?;
        let search: Search =
            serde_json::from_str(&json).context("cannot read micromamba's answer")?;
        Ok(Self(search.result.pkgs))
    }

    /// Returns the last build of the newest version of `name` that `accept` lets through.
    pub fn newest(
        &self,
        name: &str,
        accept: impl Fn(&Record, &PackageVersion) -> bool,
    ) -> Option<Package> {
        self.0
            .iter()
            .filter(|record| record.name == name)
            .filter_map(|record| Some((record, record.package()?)))
            .filter(|(record, package)| accept(record, &package.version))
            .max_by_key(|(record, package)| {
                // The package comes last to break ties whatever the order of the answer.
                (package.version.clone(), record.build_number, record.timestamp, package.clone())
            })
            .map(|(_, package)| package)
    }
}

#[cfg(test)]
impl Record {
    pub fn example(name: &str, version: &str, build_number: u32, depends: &[&str]) -> Self {
        Self {
            name: name.to_owned(),
            version: version.to_owned(),
            build: format!("h_{build_number}"),
            build_number,
            timestamp: 0,
            size: 7,
            sha256: Some("a".repeat(64)),
            depends: depends.iter().map(|&spec| spec.to_owned()).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_each_spelling_of_the_toolkit_constraint() {
        for (spec, expected) in [
            ("cuda-version >=13,<14.0a0", Some(Release::new(13, 0))),
            ("cudatoolkit >=11.2,<12", Some(Release::new(11, 2))),
            ("cudatoolkit 11.*", Some(Release::new(11, 0))),
            ("cudatoolkit 10.2|10.2.*", Some(Release::new(10, 2))),
            ("cudatoolkit", None),
            ("cudatoolkit-dev 11.*", None),
        ] {
            assert_eq!(Record::example("x", "1", 0, &[spec]).oldest_toolkit(), expected, "{spec}");
        }
    }

    #[test]
    fn prefers_the_version_then_the_build_number() {
        let builds = [("1.9", 20), ("1.10", 10), ("1.10", 9), ("2.0rc1", 0)];
        let index = Index(builds.map(|(version, n)| Record::example("x", version, n, &[])).into());
        assert_eq!(index.newest("x", |_, _| true).unwrap().file.unwrap(), "h_10");
    }
}
