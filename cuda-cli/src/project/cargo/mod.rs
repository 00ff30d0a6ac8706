//! Asking cargo about the project.

mod config;
mod graph;
mod metadata;
mod target_dir;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use cuda_platform_build::{Error, ErrorKind, Result};
use cuda_platform_select::Context;
use serde::{Deserialize, Serialize};

pub use config::{CargoConfig, SYNCED_CONFIG, Variables};
pub use graph::{BUILD_CRATE, Graph, Package, SYS_CRATE, is_our_crate};
pub use metadata::{DependencyKind, Manifest, Metadata};
pub use target_dir::{OWN_BUILDS, profiles, runs_of};

/// The options of cargo's that decide what is built.
#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(default)]
#[command(next_help_heading = "Cargo options")]
pub struct CargoOptions {
    /// The package to go by
    #[arg(short, long, value_name = "SPEC")]
    pub package: Vec<String>,
    /// Go by all packages of the workspace
    #[arg(long)]
    pub workspace: bool,
    /// Features to turn on, separated by spaces or commas
    #[arg(short = 'F', long)]
    pub features: Vec<String>,
    /// Turn on all features
    #[arg(long)]
    pub all_features: bool,
    /// Leave the default features off
    #[arg(long)]
    pub no_default_features: bool,
    /// The target to build for
    #[arg(long, value_name = "TRIPLE")]
    pub target: Vec<String>,
    /// The path of Cargo.toml
    #[arg(long, value_name = "PATH")]
    #[serde(skip)]
    pub manifest_path: Option<PathBuf>,
    /// Fail if Cargo.lock would change
    #[arg(long)]
    #[serde(skip)]
    pub locked: bool,
    /// Download nothing
    #[arg(long)]
    #[serde(skip)]
    pub offline: bool,
    /// The same as --locked --offline
    #[arg(long)]
    #[serde(skip)]
    pub frozen: bool,
    /// Values of cargo's `--config`, which may say where packages come from.
    #[arg(skip)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub config: Vec<String>,
}

impl CargoOptions {
    /// `cargo <subcommand>` with these options. Each value is joined to its option, so that none is
    /// taken for another option.
    pub fn command(&self, subcommand: &str) -> Command {
        let mut command = command(subcommand, self.manifest_path.as_deref());
        for (name, values) in [
            ("package", &self.package),
            ("features", &self.features),
            ("target", &self.target),
            ("config", &self.config),
        ] {
            command.args(values.iter().map(|value| format!("--{name}={value}")));
        }
        let switches = [
            (self.workspace, "--workspace"),
            (self.all_features, "--all-features"),
            (self.no_default_features, "--no-default-features"),
            (self.locked, "--locked"),
            (self.offline, "--offline"),
            (self.frozen, "--frozen"),
        ];
        command.args(switches.iter().filter(|switch| switch.0).map(|switch| switch.1));
        command
    }

    /// Whether there is a project for cargo to read, or options that only one could satisfy.
    pub fn has_project(&self) -> Result<bool> {
        let is_named = self.manifest_path.is_some() || !self.package.is_empty();
        Ok(is_named || current_dir()?.ancestors().any(|dir| dir.join("Cargo.toml").is_file()))
    }

    /// The root of the project's workspace; `None` outside of a project.
    pub fn workspace_root(&self) -> Result<Option<PathBuf>> {
        if !self.has_project()? {
            return Ok(None);
        }
        Ok(locate(self.manifest_path.as_deref(), true)?.parent().map(Path::to_owned))
    }

    /// These options, or if they choose no packages and features, with the choice of `other`.
    pub fn or(&self, other: &Self) -> Self {
        let chooses = self.workspace
            || self.all_features
            || self.no_default_features
            || !self.package.is_empty()
            || !self.features.is_empty();
        let choice = if chooses { self } else { other }.clone();
        let target = if self.target.is_empty() { &other.target } else { &self.target }.clone();
        let Self { locked, offline, frozen, .. } = *self;
        Self {
            target,
            manifest_path: self.manifest_path.clone(),
            config: self.config.clone(),
            locked,
            offline,
            frozen,
            ..choice
        }
    }

    /// The packages that a build would have.
    ///
    /// `cargo metadata` would give the features of the whole workspace, tests and all platforms
    /// included. `cargo tree` resolves them as `cargo build` does.
    pub fn graph(&self, with_dev_dependencies: bool) -> Result<Graph> {
        let mut tree = self.command("tree");
        tree.args(graph::TREE_FORMAT);
        Ok(Graph::parse(&output(tree.arg(edges(with_dev_dependencies)))?))
    }

    /// The files of the packages that are built for any of `platforms`. If not all of the workspace's
    /// dependencies can be had, it has only the members.
    pub fn metadata(&self, platforms: &[&str]) -> Result<Metadata> {
        let all =
            Self { package: Vec::new(), workspace: false, target: Vec::new(), ..self.clone() };
        let mut whole = all.command("metadata");
        whole.args(platforms.iter().map(|platform| format!("--filter-platform={platform}")));
        // Cargo has given its warnings once already, for the graph.
        let text = output(whole.arg("--format-version=1").stderr(Stdio::null())).or_else(|_| {
            let mut members = command("metadata", self.manifest_path.as_deref());
            output(members.args(["--format-version=1", "--no-deps"]))
        })?;
        serde_json::from_str(&text).map_err(|why| {
            Error::new(ErrorKind::Input, format!("cannot read what `cargo metadata` prints: {why}"))
                .hint("set CARGO to cargo itself, or to a wrapper that adds nothing to its output")
        })
    }

    /// The packages, other than ours, that turn on `feature` of our crates.
    pub fn crates_that_turn_on(&self, feature: &str, with_dev_dependencies: bool) -> Vec<String> {
        let mut tree = self.command("tree");
        tree.args(["--prefix=depth", "--color=never", "--edges=features", "--invert", BUILD_CRATE]);
        // Cargo has given its warnings once already, for the graph.
        tree.arg(edges(with_dev_dependencies)).stderr(Stdio::null());
        graph::turning_on(feature, &output(&mut tree).unwrap_or_default())
    }
}

fn edges(with_dev_dependencies: bool) -> &'static str {
    if with_dev_dependencies { "--edges=normal,build,dev" } else { "--edges=normal,build" }
}

pub fn command(subcommand: &str, manifest_path: Option<&Path>) -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    command.arg(subcommand).stdin(Stdio::null()).stderr(Stdio::inherit());
    if let Some(path) = manifest_path {
        let mut option = std::ffi::OsString::from("--manifest-path=");
        option.push(path);
        command.arg(option);
    }
    command
}

/// What a cargo command prints. Its own messages go to the user.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command
        .output()
        .cannot("run", command.get_program().as_ref())
        .map_err(|error| error.hint("install Rust, or set CARGO to cargo's path"))?;
    if !output.status.success() {
        let subcommand = command.get_args().next().unwrap_or_default().display();
        return Err(Error::new(ErrorKind::Input, format!("`cargo {subcommand}` failed"))
            .hint("correct what cargo reports above"));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The manifest of the package, or with `of_workspace` that of its workspace.
pub fn locate(manifest_path: Option<&Path>, of_workspace: bool) -> Result<PathBuf> {
    let mut locate = command("locate-project", manifest_path);
    locate.arg("--message-format=plain").args(of_workspace.then_some("--workspace"));
    Ok(output(&mut locate)?.trim_end_matches(['\r', '\n']).into())
}

/// The version of cargo, without the label of a nightly or a beta.
pub fn version() -> Option<semver::Version> {
    let banner = output(&mut command("--version", None)).ok()?;
    let version: semver::Version = banner.split(' ').nth(1)?.trim().parse().ok()?;
    Some(semver::Version::new(version.major, version.minor, version.patch))
}

pub fn current_dir() -> Result<PathBuf> {
    std::env::current_dir().cannot("read", "the current folder".as_ref())
}

fn ask_rustc(config: &CargoConfig, args: &[&str]) -> Option<String> {
    let rustc = config.program("RUSTC", "rustc").unwrap_or("rustc".into());
    String::from_utf8(Command::new(rustc).args(args).output().ok()?.stdout).ok()
}

/// What a `cfg(...)` can ask about `target`, one name or pair on each line.
pub fn cfg(config: &CargoConfig, target: &str) -> Vec<String> {
    let text = ask_rustc(config, &["--print=cfg", "--target", target]).unwrap_or_default();
    text.lines().map(str::to_owned).collect()
}

/// The processor's features that the user's flags let rustc use, beyond those that `target` has.
pub fn added_target_features(config: &CargoConfig, target: &str) -> Vec<String> {
    let usual = cfg(config, target);
    let flags = config.rustflags(target, &usual);
    let args =
        ["--print=cfg", "--target", target].into_iter().chain(flags.iter().map(String::as_str));
    let text = ask_rustc(config, &Vec::from_iter(args)).unwrap_or_default();
    let added = text.lines().filter(|line| !usual.iter().any(|it| it == line));
    let names = added.filter_map(|line| line.strip_prefix("target_feature=\"")?.strip_suffix('"'));
    names.filter(|name| *name != "crt-static").map(str::to_owned).collect()
}

/// The triple that rustc runs on, which is not this program's if that is a static musl build.
pub fn host(config: &CargoConfig) -> String {
    let asked = ask_rustc(config, &["-vV"]).and_then(|text| {
        text.lines().find_map(|line| line.strip_prefix("host: ")).map(str::to_owned)
    });
    // `exec` also serves projects that have no Rust in them.
    asked.unwrap_or_else(|| {
        let system = match std::env::consts::OS {
            "linux" => "unknown-linux-gnu",
            "windows" => "pc-windows-msvc",
            other => other,
        };
        format!("{}-{system}", std::env::consts::ARCH.replace("powerpc64", "powerpc64le"))
    })
}
