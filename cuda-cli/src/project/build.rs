//! The inputs that a build script would have, put together outside of cargo, and the dependency
//! graph, which no build script can see.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use cuda_platform_build::internal::features_named;
use cuda_platform_build::{Component, Error, ErrorKind, Result};
use cuda_platform_select::{
    Env, FILE_VARIABLE, Features, Name, Pin, Plan, Provenance, Request, SETTINGS_FILE, Selection,
    Settings, UnreadFile,
};

use super::cargo::{self, BUILD_CRATE, CargoConfig, Graph, Metadata, Variables};
use super::crates::{CrateNeeds, Need, Os, Table};
use super::options::BuildOptions;
use super::synced::{Purpose, State, Synced};
use crate::terminal::{progress, ui};

/// The features of the build crate that ask for nvcc and for libclang.
pub const KERNELS: &str = "kernels";
const BINDINGS: &str = "_bindings";

pub const PORTABLE: &str = "portable";

/// The variable through which build scripts can learn that cargo is offline.
pub const CARGO_OFFLINE: &str = "CARGO_NET_OFFLINE";

/// One `cargo build`, for one target.
pub struct Build {
    variables: Variables,
    pub env: Env,
    /// Cargo's configuration, without the file that `sync` wrote.
    pub config: CargoConfig,
    pub options: BuildOptions,
    pub host: String,
    pub target: String,
    /// The workspace's root; `None` outside of a project.
    pub root: Option<PathBuf>,
    /// What the last `sync` of that workspace recorded.
    pub synced: Option<Synced>,
    pub graph: Graph,
    pub metadata: Metadata,
    pub table: Table,
    /// The features of the build crate, and those that `--with` stands for.
    pub features: BTreeSet<String>,
    /// Those of them that only a link has asked for.
    pub linked: BTreeSet<Component>,
    /// What the graph's other crates need.
    pub crates: Vec<CrateNeeds>,
    /// `--offline` or `net.offline`, neither of which cargo passes on to build scripts.
    pub cargo_is_offline: bool,
    /// The architectures are a default for unknown GPUs, and not the user's choice.
    pub is_for_other_machines: bool,
    /// What cargo is to be set up for, if it is.
    pub purpose: Option<Purpose>,
}

impl Build {
    /// The build for each target that is asked for.
    pub fn all(options: &BuildOptions) -> Result<Vec<Self>> {
        Self::for_targets(options, None)
    }

    /// The one build that is asked for.
    pub fn one(options: &BuildOptions) -> Result<Self> {
        only(Self::all(options)?)
    }

    /// As [`Build::one`], as it will be once cargo is set up for `purpose`.
    pub fn for_purpose(options: &BuildOptions, purpose: &Purpose) -> Result<Self> {
        // Plain `cargo test` must work after a sync, so there dev-dependencies count.
        let all_targets = options.all_targets || *purpose == Purpose::Sync;
        let options = BuildOptions { all_targets, ..options.clone() };
        let mut build = only(Self::for_targets(&options, Some(purpose))?)?;
        build.prepare_for(purpose)?;
        Ok(build)
    }

    pub fn prepare_for(&mut self, purpose: &Purpose) -> Result<()> {
        self.prepare_for_other_tools();
        self.purpose = Some(purpose.clone());
        if *purpose == Purpose::Bundle {
            self.prepare_for_other_machines()?;
        }
        Ok(())
    }

    /// The default of `archs` is this machine's GPUs, and a bundle is for other machines.
    pub fn prepare_for_other_machines(&mut self) -> Result<()> {
        if self.settings()?.provenance(Name::Archs) == Provenance::Default {
            self.set(&Name::Archs.variable(), PORTABLE);
            self.is_for_other_machines = true;
        }
        Ok(())
    }

    /// Asks for the `components` of a link, as their features would.
    pub fn require(&mut self, components: &BTreeSet<Component>) {
        let by_rows = Vec::from_iter(self.crates.iter().flat_map(|needs| &needs.needs));
        for &component in components {
            if self.features.insert(component.to_string())
                && !by_rows.contains(&&Need::Component(component))
            {
                self.linked.insert(component);
            }
        }
    }

    fn for_targets(options: &BuildOptions, purpose: Option<&Purpose>) -> Result<Vec<Self>> {
        let is_syncing = purpose.is_some();
        let root = options.cargo.workspace_root()?;
        if root.is_none() && !options.cargo.features.is_empty() {
            return Err(Error::new(
                ErrorKind::Input,
                "there is no Cargo.toml here for `--features` to apply to",
            )
            .hint("outside of a project, name components like this: `--with cublas`"));
        }
        let synced = root.as_deref().and_then(|root| State::of_workspace(root).synced());
        let mut last = synced.as_ref().map(|last| last.options.clone()).unwrap_or_default();
        // `cargo install` has options of its own.
        if matches!(purpose, Some(Purpose::Install(_))) {
            last = BuildOptions { with: last.with, ..BuildOptions::default() };
        }
        let options = options.or(&last);
        // Cargo goes by the current folder here, whatever `--manifest-path` says. A synced project
        // is built from inside.
        let mut dir = cargo::current_dir()?;
        if let Some(root) = root.as_ref().filter(|root| is_syncing && !dir.starts_with(root)) {
            dir.clone_from(root);
        }
        let config = CargoConfig::load(&dir)?;
        let host = cargo::host(&config);
        let mut targets = BTreeSet::from_iter(options.cargo.target.clone());
        if targets.is_empty() {
            targets.extend(config.targets());
        }
        let for_target = |target: Option<&String>| {
            let one = cargo::CargoOptions {
                target: target.cloned().into_iter().collect(),
                ..options.cargo.clone()
            };
            let graph =
                if root.is_some() { one.graph(options.all_targets)? } else { Graph::default() };
            warn_of_other_versions(&graph);
            let variables = config.script_variables();
            let mut build = Self {
                env: variables.iter().cloned().collect(),
                variables,
                config: config.clone(),
                options: options.clone(),
                target: target.map_or(host.clone(), |target| triple(target, &host)),
                host: host.clone(),
                root: root.clone(),
                synced: synced.clone(),
                features: features(&graph, &options.with),
                graph,
                metadata: Metadata::default(),
                table: Table::default(),
                linked: BTreeSet::new(),
                crates: Vec::new(),
                cargo_is_offline: one.offline || one.frozen || config.is_offline(),
                is_for_other_machines: false,
                purpose: None,
            };
            // Our build scripts find the settings file only if something points to it, as `sync` does.
            if is_syncing || synced.is_some() || !build.graph.has(BUILD_CRATE) {
                build.adopt_settings_file();
            }
            // Broken settings are reported by the command, and `pin` may be about to mend them.
            let file = build.settings().ok().and_then(|settings| settings.file);
            if root.is_some() {
                build.metadata = one.metadata(&[&build.target, &host])?;
            }
            build.table =
                Table::load(file.as_deref(), &build.graph, &build.metadata, Os::of(&build.target))?;
            build.crates = CrateNeeds::all(&build.graph, &build.table);
            Ok(build)
        };
        if targets.is_empty() {
            Ok(vec![for_target(None)?])
        } else {
            targets.iter().map(Some).map(for_target).collect()
        }
    }

    fn adopt_settings_file(&mut self) {
        let file = self.root.as_ref().map(|root| root.join(SETTINGS_FILE));
        if let Some(file) = file.filter(|file| file.is_file())
            && self.env.unwatched(FILE_VARIABLE).is_none()
        {
            self.set(FILE_VARIABLE, file);
        }
    }

    /// Whether the graph has a CUDA crate that does not build through us.
    pub fn has_other_cuda_crates(&self) -> bool {
        !self.graph.has(BUILD_CRATE) || self.crates.iter().any(CrateNeeds::uses_cuda)
    }

    /// Says so if crates with CUDA needs would be built by a plain cargo that knows nothing of them.
    pub fn unsynced_warning(&self) -> Option<String> {
        let others: Vec<_> = self.crates.iter().filter(|needs| needs.uses_cuda()).collect();
        (!others.is_empty() && self.synced.is_none()).then(|| {
            let others = cuda_platform_core::list(others.iter().map(|needs| &needs.package));
            format!("plain cargo does not lead {others} to this toolkit")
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

    /// Also asks for nvcc, through which other tools find a toolkit and learn its version.
    pub fn prepare_for_other_tools(&mut self) {
        self.follow_cargo_offline();
        self.features.insert(KERNELS.to_owned());
    }

    fn own_features(&self) -> Features {
        features_named(self.features.iter().map(String::as_str))
    }

    /// The settings alone, without asking the driver as [`Build::request`] does.
    pub fn settings(&self) -> Result<Settings> {
        Settings::read(&self.env, self.own_features().source)
    }

    pub fn request(&self) -> Result<Request<'_>> {
        let mut features = self.own_features();
        for need in self.crates.iter().flat_map(|needs| &needs.needs) {
            match *need {
                Need::Component(component) => features.components.push(component),
                Need::Libclang => features.bindings = true,
            }
        }
        if self.crates.iter().any(CrateNeeds::uses_cuda) {
            features.components.push(Component::Nvcc);
        }
        let limits = self.crates.iter().flat_map(|needs| needs.limits.clone()).collect();
        let mut request = Request::gather(&self.env, features, &self.target, &self.host)?;
        let settings = &mut request.settings;
        self.narrow(settings);
        settings.notes.extend(self.unread_file(settings.file.as_deref()).map(|it| it.to_string()));
        let cargo =
            cargo::CargoOptions { target: vec![self.target.clone()], ..self.options.cargo.clone() };
        settings
            .trace_source(|feature| cargo.crates_that_turn_on(feature, self.options.all_targets));
        Ok(Request { limits, ..request })
    }

    /// Limits `settings` to what every crate accepts. A version that the user has set stays.
    fn narrow(&self, settings: &mut Settings) {
        let mut limits = BTreeMap::<Component, Pin>::new();
        for (addon, pin) in self.crates.iter().flat_map(|needs| &needs.addons) {
            limits.entry(*addon).and_modify(|all| *all = all.and(pin)).or_insert(pin.clone());
        }
        limits.retain(|addon, _| settings.library_version(*addon).is_none());
        settings.library_versions.extend(limits);
        for usable in self.crates.iter().flat_map(|needs| &needs.channels) {
            settings.channels.retain(|channel| usable.contains(channel));
        }
    }

    /// The project's settings file, if builds read another or none.
    fn unread_file(&self, read: Option<&Path>) -> Option<UnreadFile> {
        let root = self.root.as_ref()?;
        let here = cargo::current_dir().ok().filter(|dir| dir.starts_with(root));
        let read = read.and_then(|file| file.canonicalize().ok());
        UnreadFile::above(here.as_ref().unwrap_or(root))
            .filter(|file| file.path().starts_with(root) && file.path().canonicalize().ok() != read)
    }
}

fn only(builds: Vec<Build>) -> Result<Build> {
    <[Build; 1]>::try_from(builds).map(|[build]| build).map_err(|builds| {
        let targets = cuda_platform_core::list(builds.iter().map(|build| &build.target));
        Error::new(ErrorKind::Input, format!("there are several targets: {targets}"))
            .hint("choose one with `--target`")
    })
}

/// The features of the build crate. A project without it is taken to need nvcc.
fn features(graph: &Graph, with: &[Need]) -> BTreeSet<String> {
    let mut features: BTreeSet<String> =
        graph.named(BUILD_CRATE).flat_map(|package| package.features.clone()).collect();
    if !graph.has(BUILD_CRATE) {
        features.insert(KERNELS.to_owned());
    }
    features.extend(with.iter().map(|need| match need {
        Need::Component(Component::Nvcc) => KERNELS.to_owned(),
        Need::Component(component) => component.to_string(),
        Need::Libclang => BINDINGS.to_owned(),
    }));
    features
}

/// The settings in force in the current folder, for the commands that need no project.
pub fn settings() -> Result<Settings> {
    let variables = CargoConfig::load(&cargo::current_dir()?)?.script_variables();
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

fn warn_of_other_versions(graph: &Graph) {
    let ours = env!("CARGO_PKG_VERSION");
    let versions = graph.named(BUILD_CRATE).map(|package| package.version.to_string());
    for theirs in versions.filter(|theirs| theirs != ours) {
        ui::warning(format_args!(
            "this program is version {ours} and the project has {BUILD_CRATE} {theirs}, which may \
             choose otherwise; install the command line from where that crate comes"
        ));
    }
}
