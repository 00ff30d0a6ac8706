//! Where the packages' files are, as `cargo metadata` says.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Package;

#[derive(Debug, Default, Deserialize)]
pub struct Metadata {
    pub packages: Vec<Manifest>,
    workspace_members: Vec<String>,
    pub target_directory: PathBuf,
    build_directory: Option<PathBuf>,
}

#[derive(Debug, Deserialize)]
pub struct Manifest {
    id: String,
    pub name: String,
    version: String,
    pub manifest_path: PathBuf,
    source: Option<IgnoredAny>,
    rust_version: Option<String>,
    targets: Vec<Target>,
    pub features: BTreeMap<String, IgnoredAny>,
    dependencies: Vec<Dependency>,
    /// Its `[package.metadata]`.
    pub metadata: serde_json::Value,
}

#[derive(Debug, Deserialize)]
struct Target {
    kind: Vec<String>,
    src_path: PathBuf,
}

#[derive(Debug, Deserialize)]
struct Dependency {
    name: String,
    kind: Option<DependencyKind>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DependencyKind {
    Normal,
    Build,
    Dev,
}

impl Metadata {
    pub fn manifest_of(&self, package: &Package) -> Option<&Manifest> {
        let version = package.version.to_string();
        self.packages.iter().find(|it| it.name == package.name && it.version == version)
    }

    pub fn is_member(&self, manifest: &Manifest) -> bool {
        self.workspace_members.contains(&manifest.id)
    }

    /// The oldest Rust that a member of the workspace says that it supports.
    pub fn oldest_rust(&self) -> Option<semver::Version> {
        let members = self.packages.iter().filter(|it| self.is_member(it));
        let parse = |text: &String| text.parse().or_else(|_| format!("{text}.0").parse()).ok();
        members.filter_map(|member| member.rust_version.as_ref().and_then(parse)).min()
    }

    /// The folder under which cargo keeps what build scripts have made.
    pub fn build_directory(&self) -> &Path {
        self.build_directory.as_ref().unwrap_or(&self.target_directory)
    }
}

impl Manifest {
    pub fn folder(&self) -> &Path {
        self.manifest_path.parent().unwrap_or(&self.manifest_path)
    }

    /// Whether it is given by its path, so that its files may change.
    pub fn is_local(&self) -> bool {
        self.source.is_none()
    }

    /// Whether it has a program, or else an example, that `cargo install` could take.
    pub fn has_program(&self, may_be_example: bool) -> bool {
        self.source_of("bin").is_some() || may_be_example && self.source_of("example").is_some()
    }

    pub fn build_script(&self) -> Option<&Path> {
        self.source_of("custom-build")
    }

    pub fn library(&self) -> Option<&Path> {
        self.source_of("lib").or_else(|| self.source_of("rlib"))
    }

    fn source_of(&self, kind: &str) -> Option<&Path> {
        let target = self.targets.iter().find(|target| target.kind.iter().any(|it| it == kind));
        target.map(|target| target.src_path.as_path())
    }

    /// The names of its dependencies of one `kind`, whether they are turned on or not.
    pub fn dependencies(&self, kind: DependencyKind) -> impl Iterator<Item = &str> {
        let is_of_kind = move |it: &&Dependency| it.kind.unwrap_or(DependencyKind::Normal) == kind;
        self.dependencies.iter().filter(is_of_kind).map(|dependency| dependency.name.as_str())
    }
}
