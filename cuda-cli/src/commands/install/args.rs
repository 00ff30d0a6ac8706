//! The options of `install`, which are those of `cargo install`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use crate::project::cargo::{self, CargoOptions};
use crate::project::crates::Need;

#[derive(Debug, clap::Args)]
#[command(disable_version_flag = true)]
pub struct InstallArgs {
    /// The packages to install
    #[arg(value_name = "CRATE[@VERSION]")]
    pub crates: Vec<String>,
    /// Also ask for these components, such as cublas,nvrtc or libclang
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub with: Vec<Need>,
    /// The version to install
    #[arg(long, alias = "vers", help_heading = "Cargo options")]
    pub version: Option<String>,
    /// The index of the registry to install from
    #[arg(long, help_heading = "Cargo options")]
    pub index: Option<String>,
    /// The registry to install from
    #[arg(long, conflicts_with = "index", help_heading = "Cargo options")]
    pub registry: Option<String>,
    /// The git repository to install from
    #[arg(long, value_name = "URL", conflicts_with_all = ["index", "registry"], help_heading = "Cargo options")]
    pub git: Option<String>,
    /// The branch of that repository
    #[arg(long, requires = "git", group = "commit", help_heading = "Cargo options")]
    pub branch: Option<String>,
    /// The tag of that repository
    #[arg(long, requires = "git", group = "commit", help_heading = "Cargo options")]
    pub tag: Option<String>,
    /// The commit of that repository
    #[arg(long, requires = "git", group = "commit", help_heading = "Cargo options")]
    pub rev: Option<String>,
    /// The folder of the package to install
    #[arg(long, conflicts_with_all = ["git", "index", "registry"], help_heading = "Cargo options")]
    pub path: Option<PathBuf>,
    /// The folder to install into
    #[arg(long, value_name = "DIR", help_heading = "Cargo options")]
    pub root: Option<PathBuf>,
    /// The folder to build under
    #[arg(long, value_name = "DIR", help_heading = "Cargo options")]
    pub target_dir: Option<PathBuf>,
    /// List what is installed
    #[arg(long, help_heading = "Cargo options")]
    pub list: bool,
    #[command(flatten)]
    pub passed: Passed,
}

/// The options that cargo gets as they are.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Cargo options")]
pub struct Passed {
    /// Install only this program
    #[arg(long, value_name = "NAME")]
    bin: Vec<String>,
    /// Install all programs
    #[arg(long)]
    bins: bool,
    /// Install only this example
    #[arg(long, value_name = "NAME")]
    example: Vec<String>,
    /// Install all examples
    #[arg(long)]
    examples: bool,
    /// Features to turn on, separated by spaces or commas
    #[arg(short = 'F', long)]
    features: Vec<String>,
    /// Turn on all features
    #[arg(long)]
    all_features: bool,
    /// Leave the default features off
    #[arg(long)]
    no_default_features: bool,
    /// The target to build for
    #[arg(long, value_name = "TRIPLE")]
    target: Vec<String>,
    /// The profile to build with
    #[arg(long, value_name = "NAME")]
    profile: Vec<String>,
    /// Build with the dev profile
    #[arg(long)]
    debug: bool,
    /// Replace what is installed
    #[arg(short, long)]
    force: bool,
    /// Install nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
    /// Leave the package out of cargo's list
    #[arg(long)]
    no_track: bool,
    /// Ignore the packages' `rust-version`
    #[arg(long)]
    ignore_rust_version: bool,
    /// Use the package's own Cargo.lock
    #[arg(long)]
    locked: bool,
    /// Download nothing
    #[arg(long)]
    offline: bool,
    /// The same as --locked --offline
    #[arg(long)]
    frozen: bool,
    /// The number of jobs to run at once
    #[arg(short, long, value_name = "N", allow_hyphen_values = true)]
    jobs: Vec<String>,
    /// Build all that can be built after an error
    #[arg(long)]
    keep_going: bool,
    /// Write a report of the build's times
    #[arg(long)]
    timings: bool,
    /// The form of the compiler's messages
    #[arg(long, value_name = "FORMAT")]
    message_format: Vec<String>,
    /// Have cargo say more
    #[arg(short, long, action = clap::ArgAction::Count)]
    verbose: u8,
    /// Have cargo say less
    #[arg(short, long)]
    quiet: bool,
    /// When cargo uses colour
    #[arg(long, value_name = "WHEN")]
    color: Vec<String>,
    /// A value or a file of cargo's configuration
    #[arg(long, value_name = "KEY=VALUE|PATH")]
    config: Vec<String>,
    /// An unstable flag of cargo's
    #[arg(short = 'Z', value_name = "FLAG")]
    unstable: Vec<String>,
}

impl InstallArgs {
    /// `cargo install` with all options but the packages and the folders that it writes to.
    pub fn command(&self) -> Command {
        let mut command = cargo::command("install", None);
        for (name, value) in [
            ("version", &self.version),
            ("index", &self.index),
            ("registry", &self.registry),
            ("git", &self.git),
            ("branch", &self.branch),
            ("tag", &self.tag),
            ("rev", &self.rev),
        ] {
            command.args(value.iter().map(|value| format!("--{name}={value}")));
        }
        command.args(
            self.path
                .iter()
                .map(|path| OsString::from_iter(["--path=".as_ref(), path.as_os_str()])),
        );
        command.args(self.list.then_some("--list")).args(self.passed.args());
        command
    }
}

impl Passed {
    fn args(&self) -> impl Iterator<Item = String> {
        let values = [
            ("--bin=", &self.bin),
            ("--example=", &self.example),
            ("--features=", &self.features),
            ("--target=", &self.target),
            ("--profile=", &self.profile),
            ("--jobs=", &self.jobs),
            ("--message-format=", &self.message_format),
            ("--color=", &self.color),
            ("--config=", &self.config),
            ("-Z", &self.unstable),
        ];
        let switches = [
            ("--bins", self.bins),
            ("--examples", self.examples),
            ("--all-features", self.all_features),
            ("--no-default-features", self.no_default_features),
            ("--debug", self.debug),
            ("--force", self.force),
            ("--dry-run", self.dry_run),
            ("--no-track", self.no_track),
            ("--ignore-rust-version", self.ignore_rust_version),
            ("--locked", self.locked),
            ("--offline", self.offline),
            ("--frozen", self.frozen),
            ("--keep-going", self.keep_going),
            ("--timings", self.timings),
            ("--quiet", self.quiet),
        ];
        let values = values.into_iter().flat_map(|(option, values)| {
            values.iter().map(move |value| format!("{option}{value}"))
        });
        let switches = switches.into_iter().filter_map(|(option, is_on)| is_on.then_some(option));
        let verbose = std::iter::repeat_n("--verbose", self.verbose.into());
        values.chain(switches.chain(verbose).map(str::to_owned))
    }

    /// Those that decide which crates are built.
    pub fn cargo_options(&self) -> CargoOptions {
        CargoOptions {
            features: self.features.clone(),
            all_features: self.all_features,
            no_default_features: self.no_default_features,
            target: self.target.clone(),
            offline: self.offline || self.frozen,
            config: self.config.clone(),
            ..CargoOptions::default()
        }
    }

    pub fn is_locked(&self) -> bool {
        self.locked || self.frozen
    }

    pub fn has_examples(&self) -> bool {
        self.examples || !self.example.is_empty()
    }

    /// Whether programs of an earlier install of the package may stay.
    pub fn is_partial(&self) -> bool {
        self.has_examples() || !self.bin.is_empty()
    }
}
