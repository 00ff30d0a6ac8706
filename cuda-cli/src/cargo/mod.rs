//! Asking cargo about the project.

mod config;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use cuda_platform_build::internal::Context;
use cuda_platform_build::{Error, ErrorKind, Result};

pub use config::{Config, Variables};

pub const BUILD_CRATE: &str = "cuda-platform-build";
const SYS_CRATE: &str = "cuda-platform-sys";

/// The options of cargo's that decide what is built.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Cargo options")]
pub struct Options {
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
    pub manifest_path: Option<PathBuf>,
    /// Fail if Cargo.lock would change
    #[arg(long)]
    pub locked: bool,
    /// Download nothing
    #[arg(long)]
    pub offline: bool,
    /// The same as --locked --offline
    #[arg(long)]
    pub frozen: bool,
}

/// What a project has of our crates.
#[derive(Clone, Debug)]
pub struct Usage {
    /// The features of the build crate.
    pub features: BTreeSet<String>,
    /// The versions of the build crate.
    pub versions: BTreeSet<String>,
    /// Whether libraries are opened by our loader, which looks beside the program.
    pub has_loader: bool,
}

impl Options {
    /// `cargo <subcommand>` with these options. Each value is joined to its option, so that none is
    /// taken for another option.
    pub fn command(&self, subcommand: &str) -> Command {
        let mut command = command(subcommand, self.manifest_path.as_deref());
        for (name, values) in
            [("package", &self.package), ("features", &self.features), ("target", &self.target)]
        {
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

    /// What a build would have of our crates; `None` if it would not have the build crate.
    ///
    /// `cargo metadata` would give the features of the whole workspace, tests and all platforms
    /// included. `cargo tree` resolves them as `cargo build` does.
    pub fn usage(&self, with_dev_dependencies: bool) -> Result<Option<Usage>> {
        let mut tree = self.command("tree");
        tree.args(["--prefix=none", "--color=never", "--format={f};{p}"]);
        tree.arg(if with_dev_dependencies {
            "--edges=normal,build,dev"
        } else {
            "--edges=normal,build"
        });
        Ok(Usage::parse(&output(&mut tree)?))
    }
}

impl Usage {
    fn parse(tree: &str) -> Option<Self> {
        let mut usage =
            Self { features: BTreeSet::new(), versions: BTreeSet::new(), has_loader: false };
        for (features, package) in tree.lines().filter_map(|line| line.split_once(';')) {
            let mut words = package.split(' ');
            match (words.next(), words.next().and_then(|version| version.strip_prefix('v'))) {
                (Some(BUILD_CRATE), Some(version)) => {
                    usage.versions.insert(version.to_owned());
                    usage.features.extend(features.split_terminator(',').map(str::to_owned));
                }
                (Some(SYS_CRATE), _) => usage.has_loader = true,
                _ => {}
            }
        }
        (!usage.versions.is_empty()).then_some(usage)
    }
}

fn command(subcommand: &str, manifest_path: Option<&Path>) -> Command {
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

pub fn current_dir() -> Result<PathBuf> {
    std::env::current_dir().cannot("read", "the current folder".as_ref())
}

/// The triple that rustc runs on, which is not this program's if that is a static musl build.
pub fn host(config: &Config) -> String {
    let rustc = config.program("RUSTC", "rustc").unwrap_or("rustc".into());
    let asked = Command::new(rustc).arg("-vV").output().ok().and_then(|output| {
        let text = String::from_utf8(output.stdout).ok()?;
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
