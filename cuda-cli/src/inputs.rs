//! The inputs that a build script would have, put together outside of cargo.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::Path;

use cuda_platform_build::internal::{
    Env, Features, Name, Plan, Provenance, Request, Selection, Settings,
};
use cuda_platform_build::{Component, Error, ErrorKind, Result};

use crate::cargo::{self, BUILD_CRATE, Config, Usage, Variables};
use crate::{progress, ui};

/// The features of the build crate that ask for nvcc and for libclang.
pub const KERNELS: &str = "kernels";
pub const BINDINGS: &str = "_bindings";

/// The variable through which build scripts can learn that cargo is offline.
pub const CARGO_OFFLINE: &str = "CARGO_NET_OFFLINE";

/// The options that say which build is meant.
#[derive(Clone, Debug, Default, clap::Args)]
#[group(skip)]
pub struct Options {
    /// Also ask for these components, such as cublas,nvrtc or libclang
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = feature)]
    pub with: Vec<&'static str>,
    /// Count the dev-dependencies too, as `cargo test` does
    #[arg(long)]
    pub all_targets: bool,
    #[command(flatten)]
    pub cargo: cargo::Options,
}

fn feature(name: &str) -> Result<&'static str, String> {
    match name.trim() {
        "libclang" => Ok(BINDINGS),
        KERNELS => Ok(KERNELS),
        name => name
            .parse::<Component>()
            .map(|c| c.row().name)
            .map_err(|why| format!("{why}, or libclang")),
    }
}

/// One `cargo build`, for one target.
pub struct Build {
    variables: Variables,
    pub env: Env,
    pub host: String,
    pub target: String,
    /// `None` outside of a project, or in one without the build crate.
    pub usage: Option<Usage>,
    pub features: BTreeSet<String>,
    /// `--offline` or `net.offline`, neither of which cargo passes on to build scripts.
    pub cargo_is_offline: bool,
}

impl Build {
    /// The build for each target that is asked for.
    pub fn all(options: &Options) -> Result<Vec<Self>> {
        // Cargo goes by the current folder here, whatever `--manifest-path` says.
        let config = Config::load(&cargo::current_dir()?)?;
        let host = cargo::host(&config);
        let has_project = options.cargo.has_project()?;
        if !has_project && !options.cargo.features.is_empty() {
            return Err(Error::new(
                ErrorKind::Input,
                "there is no Cargo.toml here for `--features` to apply to",
            )
            .hint("outside of a project, name components like this: `--with cublas`"));
        }
        let mut targets = options.cargo.target.clone();
        if targets.is_empty() {
            targets = config.targets();
        }
        targets.sort();
        targets.dedup();
        let for_target = |target: Option<&String>| {
            let one = cargo::Options {
                target: target.cloned().into_iter().collect(),
                ..options.cargo.clone()
            };
            let usage = if has_project { one.usage(options.all_targets)? } else { None };
            warn_of_other_versions(usage.as_ref());
            let mut features = usage
                .as_ref()
                .map_or_else(|| [KERNELS.to_owned()].into(), |usage| usage.features.clone());
            features.extend(options.with.iter().map(ToString::to_string));
            let variables = config.script_variables();
            Ok(Self {
                env: variables.iter().cloned().collect(),
                variables,
                target: target.map_or(host.clone(), |target| triple(target, &host)),
                host: host.clone(),
                usage,
                features,
                cargo_is_offline: one.offline || one.frozen || config.is_offline(),
            })
        };
        if targets.is_empty() {
            Ok(vec![for_target(None)?])
        } else {
            targets.iter().map(Some).map(for_target).collect()
        }
    }

    /// The one build that is asked for.
    pub fn one(options: &Options) -> Result<Self> {
        <[Self; 1]>::try_from(Self::all(options)?).map(|[build]| build).map_err(|builds| {
            let targets = cuda_platform_core::list(builds.iter().map(|build| &build.target));
            Error::new(ErrorKind::Input, format!("there are several targets: {targets}"))
                .hint("choose one with `--target`")
        })
    }

    /// Sets a variable for the build. An empty value unsets it.
    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.variables.push((name.into(), value.as_ref().to_owned()));
        self.env = self.env_without(&[]);
    }

    /// The build's variables but for `names`.
    pub fn env_without(&self, names: &[&str]) -> Env {
        self.variables
            .iter()
            .filter(|(name, _)| !names.iter().any(|unset| name == unset))
            .cloned()
            .collect()
    }

    /// Makes the choice one that downloads nothing, if cargo was told to download nothing.
    pub fn follow_cargo_offline(&mut self) {
        if self.cargo_is_offline {
            self.set(CARGO_OFFLINE, "true");
        }
    }

    /// The settings alone, without asking the driver as [`Build::request`] does.
    pub fn settings(&self) -> Result<Settings> {
        Settings::read(
            &self.env,
            Features::from_names(self.features.iter().map(String::as_str)).source,
        )
    }

    pub fn request(&self) -> Result<Request<'_>> {
        let features = Features::from_names(self.features.iter().map(String::as_str));
        Request::gather(&self.env, features, &self.target, &self.host)
    }
}

/// The settings in force in the current folder, for the commands that need no project.
pub fn settings() -> Result<Settings> {
    let variables = Config::load(&cargo::current_dir()?)?.script_variables();
    Settings::read(&variables.into_iter().collect(), None)
}

/// Installs what `request` needs, with progress bars.
pub fn install(request: &Request<'_>) -> Result<Selection> {
    let plan = Plan::carry_out(request, &progress::reporter())?;
    plan.selection(request).map_err(|error| {
        if plan.winner().is_some() || !plan.lacks_only_network(request) {
            return error;
        }
        // The build's own hint is to run `fetch`, which would fail in the same way.
        let cause = match request.settings.provenance(Name::Offline) {
            Provenance::Variable(name) if name == CARGO_OFFLINE => "cargo's offline mode".into(),
            from => from.to_string(),
        };
        error.hint(format!("run `cargo cuda-platform fetch` while online, without {cause}"))
    })
}

/// What cargo puts in `TARGET`.
fn triple(target: &str, host: &str) -> String {
    match target.strip_suffix(".json") {
        _ if target == "host-tuple" => host.to_owned(),
        Some(spec) => Path::new(spec).file_name().unwrap_or_default().display().to_string(),
        None => target.to_owned(),
    }
}

fn warn_of_other_versions(usage: Option<&Usage>) {
    let ours = env!("CARGO_PKG_VERSION");
    for theirs in usage.iter().flat_map(|usage| &usage.versions).filter(|theirs| *theirs != ours) {
        ui::warning(format_args!(
            "this program is version {ours} and the project has {BUILD_CRATE} {theirs}, which may \
             choose otherwise; run `cargo install cargo-cuda-platform@{theirs}`"
        ));
    }
}
