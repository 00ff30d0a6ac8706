//! The settings, and where each came from.
//!
//! A value is taken from the first of: our variable, the file, another tool's variable, a feature,
//! the default.

mod file;
mod name;
mod values;

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};

use cuda_platform_core::driver::Timeout;
use cuda_platform_core::{Component, Linkage, Release, home};
use serde::{Deserialize, Serialize};

use crate::inputs::archs::Archs;
use crate::inputs::env::Env;
use crate::inputs::nvcc_flags;
use crate::{Error, ErrorKind, Result};

pub use file::{
    FILE_NAME, UnreadFile, parse as parse_file, text as file_text, words as value_words,
};
pub use name::Name;
pub use values::{Channel, Compatibility, HostCompilerChoice, Mirror, Pin, ToolkitSource};

/// The variable that names `cuda-platform.toml`.
pub const FILE_VARIABLE: &str = "CUDA_PLATFORM_CONFIG";

/// The variable by which `sync` names the workspace's file. It counts where [`FILE_VARIABLE`] is not
/// set, and only for as long as the file exists.
pub const DEFAULT_FILE_VARIABLE: &str = "CUDA_PLATFORM_DEFAULT_CONFIG";

/// The variable that lists, as `NAME=value` words, what the command line has set for other tools.
/// Those values follow from the settings, and so must not be read as settings.
pub const GENERATED_VARIABLE: &str = "CUDA_PLATFORM_GENERATED";

/// The value of `launcher` that overrides `RUSTC_WRAPPER`.
const NO_LAUNCHER: &str = "none";

const DEFAULT_CACHE_LIMIT: u64 = 5 << 30;

/// Every setting, parsed.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The versions of CUDA that may be chosen.
    pub version: Option<Pin>,
    /// Where the toolkit may come from.
    pub source: ToolkitSource,
    /// The one toolkit to use.
    pub root: Option<PathBuf>,
    /// The architectures to compile for.
    pub archs: Archs,
    /// The driver to build for, in place of this machine's.
    pub driver: Option<Release>,
    /// How long the driver may take to answer.
    pub driver_timeout: Timeout,
    /// How a toolkit that is newer than the driver ranks.
    pub compatibility: Compatibility,
    /// How to link cudart.
    pub cudart: Option<Linkage>,
    /// The C++ compiler to give nvcc.
    pub host_compiler: Option<HostCompilerChoice>,
    /// A program such as sccache, through which nvcc's stages run.
    pub launcher: Option<PathBuf>,
    /// Whether `exec`, `env` and `sync` give other tools the caching front in place of nvcc.
    pub front: bool,
    /// Whether the link front adds machine code for the PTX that a program embeds.
    pub machine_code: bool,
    /// Whether the images that a crate ships may be used in place of compiling its kernels.
    pub prebuilt: bool,
    /// The channels to download from, in order of preference.
    pub channels: Vec<Channel>,
    /// The server or folder of the `nvidia` channel.
    pub mirror: Option<Mirror>,
    /// Whether downloads are forbidden.
    pub offline: bool,
    /// The folder of the store and the caches.
    pub home: Option<PathBuf>,
    /// Whether to say on stderr what is decided, and why.
    pub log: bool,
    /// A file of rows to add to the built-in catalog.
    pub catalog: Option<PathBuf>,
    /// The most bytes that the kernel cache may hold.
    pub cache_limit: u64,
    /// The versions asked of the add-ons, such as cuDNN.
    pub library_versions: Vec<(Component, Pin)>,
    /// The settings file.
    pub file: Option<PathBuf>,
    /// Warnings about the settings.
    pub notes: Vec<String>,
    given: HashMap<Name, RawValue>,
}

/// A setting's text, before it is parsed.
#[derive(Clone, Debug)]
struct RawValue {
    text: String,
    from: Provenance,
}

/// Where a value came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Provenance {
    /// The environment variable of this name.
    Variable(String),
    /// The settings file at this path.
    File(PathBuf),
    /// A feature, and the crates that turn it on, which only the command line can know.
    Feature(&'static str, Vec<String>),
    /// Nothing sets it.
    Default,
}

impl fmt::Display for Provenance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Variable(name) => f.write_str(name),
            Self::File(path) => path.display().fmt(f),
            Self::Feature(name, crates) if crates.is_empty() => write!(f, "the `{name}` feature"),
            Self::Feature(name, crates) => {
                write!(f, "the `{name}` feature (turned on by {})", crates.join(", "))
            }
            Self::Default => f.write_str("default"),
        }
    }
}

/// A setting as it is shown to people, and embedded in programs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShownSetting {
    /// Its key.
    pub name: String,
    /// Its value, without credentials.
    pub value: String,
    /// Where the value came from.
    pub source: String,
}

impl Settings {
    /// Reads the settings. `feature` is the default of `source` that a cargo feature sets.
    pub fn read(env: &Env, feature: Option<ToolkitSource>) -> Result<Self> {
        let (file, given) = gather(env, feature)?;
        let parser = Parser { env, given: &given };
        let mut library_versions = Vec::new();
        for name in Name::ALL {
            if let Some(component) = name.library() {
                library_versions.extend(parser.text(name, str::parse)?.map(|pin| (component, pin)));
            }
        }
        // Only checked here: the runtime crate reads it from the embedded settings.
        parser.text(Name::ForwardCompat, values::switch)?;
        let archs = parser.text(Name::Archs, str::parse::<Archs>)?.unwrap_or_else(Archs::native);
        let compute_cap = Provenance::Variable(name::COMPUTE_CAP.to_owned());
        let settings = Self {
            version: parser.text(Name::Version, str::parse)?,
            source: parser.word(Name::Source, &ToolkitSource::ALL)?.unwrap_or(ToolkitSource::Auto),
            root: parser.path(Name::Root)?,
            archs: if given.get(&Name::Archs).is_some_and(|g| g.from == compute_cap) {
                archs.with_ptx()
            } else {
                archs
            },
            driver: parser.text(Name::Driver, values::driver)?,
            driver_timeout: parser.text(Name::DriverTimeout, values::timeout)?.unwrap_or_default(),
            compatibility: parser
                .word(Name::Compatibility, &Compatibility::ALL)?
                .unwrap_or(Compatibility::Strict),
            cudart: parser.word(Name::Cudart, &[Linkage::Static, Linkage::Shared])?,
            host_compiler: parser.program(Name::HostCompiler)?.map(HostCompilerChoice::from),
            launcher: parser
                .program(Name::Launcher)?
                .filter(|name| !name.as_os_str().eq_ignore_ascii_case(NO_LAUNCHER)),
            machine_code: parser.text(Name::MachineCode, values::switch)?.unwrap_or(true),
            prebuilt: parser.text(Name::Prebuilt, values::switch)?.unwrap_or(true),
            front: parser.text(Name::Front, values::switch)?.unwrap_or(true),
            channels: parser
                .text(Name::Channels, values::channels)?
                .unwrap_or(Channel::ALL.to_vec()),
            mirror: parser.parse(Name::Mirror, |given| {
                Mirror::new(&given.text, || parser.resolve_path(&given.text, &given.from))
            })?,
            offline: parser.text(Name::Offline, values::switch)?.unwrap_or(false),
            home: parser
                .path(Name::Home)?
                .or_else(|| home::default_home(&|name| env.get(name).map(Into::into))),
            log: parser.text(Name::Log, values::switch)?.unwrap_or(false),
            catalog: parser.path(Name::Catalog)?,
            cache_limit: parser
                .text(Name::CacheLimit, values::size)?
                .unwrap_or(DEFAULT_CACHE_LIMIT),
            library_versions,
            file,
            notes: name::misspelt_variables(env),
            given: given.clone(),
        };
        if settings.root.is_some() && settings.source == ToolkitSource::Managed {
            let message = format!(
                "`root` (from {}) names a local toolkit, but `source` (from {}) is `managed`",
                settings.provenance(Name::Root),
                settings.provenance(Name::Source)
            );
            return Err(Error::new(ErrorKind::Setting, message).hint("unset one of them"));
        }
        Ok(settings)
    }

    /// Where the setting `name` has its value from.
    pub fn provenance(&self, name: Name) -> Provenance {
        self.given.get(&name).map_or(Provenance::Default, |given| given.from.clone())
    }

    /// If a feature sets `source`, records the crates that `find` says turn it on.
    pub fn trace_source(&mut self, find: impl FnOnce(&str) -> Vec<String>) {
        let from = self.given.get_mut(&Name::Source).map(|given| &mut given.from);
        if let Some(Provenance::Feature(name, crates)) = from {
            *crates = find(name);
        }
    }

    /// The version asked of an add-on library.
    pub fn library_version(&self, component: Component) -> Option<&Pin> {
        self.library_versions.iter().find(|entry| entry.0 == component).map(|entry| &entry.1)
    }

    /// Every setting, as [`Settings::show`] gives it.
    pub fn shown(&self) -> Vec<ShownSetting> {
        Name::ALL.into_iter().map(|name| self.show(name)).collect()
    }

    /// One setting, with its path resolved and without credentials.
    pub fn show(&self, name: Name) -> ShownSetting {
        let path = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
        let text = self.given.get(&name).map(|given| given.text.as_str());
        let value = match name {
            Name::Root => path(&self.root),
            Name::Home => path(&self.home),
            Name::Catalog => path(&self.catalog),
            Name::HostCompiler => self.host_compiler.as_ref().map(ToString::to_string),
            Name::Launcher => path(&self.launcher).or(text.map(|_| NO_LAUNCHER.to_owned())),
            Name::MachineCode => Some(self.machine_code.to_string()),
            Name::Prebuilt => Some(self.prebuilt.to_string()),
            Name::Front => Some(self.front.to_string()),
            Name::Mirror => self.mirror.as_ref().map(Mirror::to_string),
            Name::Version => self.version.as_ref().map(Pin::to_string),
            Name::Source => Some(self.source.to_string()),
            Name::Compatibility => Some(self.compatibility.to_string()),
            Name::Channels => Some(cuda_platform_core::list(&self.channels)),
            Name::Offline => Some(self.offline.to_string()),
            Name::Log => Some(self.log.to_string()),
            Name::ForwardCompat => {
                Some(text.and_then(cuda_platform_core::parse_switch).unwrap_or(true).to_string())
            }
            _ => text.map(str::to_owned),
        };
        ShownSetting {
            name: name.to_string(),
            value: value.unwrap_or_default(),
            source: self.provenance(name).to_string(),
        }
    }
}

/// The text of each setting that is given, and the file's path.
fn gather(
    env: &Env,
    feature: Option<ToolkitSource>,
) -> Result<(Option<PathBuf>, HashMap<Name, RawValue>)> {
    let variable = |variable: &str| -> Result<Option<RawValue>> {
        let is_watched = match variable {
            // rust-analyzer sets a wrapper of its own, and a launcher does not change what is built.
            name::RUSTC_WRAPPER => false,
            // Going offline cannot change a choice that is installed; going online can.
            name::CARGO_OFFLINE => env.unwatched(variable).is_some(),
            _ => true,
        };
        let value = if is_watched { env.get(variable) } else { env.unwatched(variable) };
        let Some(value) = value else { return Ok(None) };
        let text = value.to_str().ok_or_else(|| {
            Error::new(
                ErrorKind::Setting,
                format!("{variable} is not UTF-8, which cargo cannot carry"),
            )
            .hint("rename what it points to")
        })?;
        let generated = env.get(GENERATED_VARIABLE).unwrap_or_default().to_string_lossy();
        if generated.split(' ').any(|word| word.split_once('=') == Some((variable, text))) {
            return Ok(None);
        }
        Ok(Some(RawValue {
            text: text.trim().to_owned(),
            from: Provenance::Variable(variable.to_owned()),
        }))
    };
    let no_settings = HashMap::new();
    let file = variable(FILE_VARIABLE)?
        .map(|given| Parser { env, given: &no_settings }.resolve_path(&given.text, &given.from))
        .transpose();
    let file = file.map_err(|why| {
        Error::new(ErrorKind::Setting, format!("{FILE_VARIABLE} cannot be used: {why}"))
            .hint("in `.cargo/config.toml`, set it under `[env]` with `relative = true`")
    })?;
    let file = file.or_else(|| default_file(env));
    let mut in_file = file.as_deref().map(file::read).transpose()?.unwrap_or_default();

    let mut all = HashMap::new();
    for name in Name::ALL {
        let mut given = variable(&name.variable())?;
        let from_file = in_file.remove(&name).zip(file.clone());
        given =
            given.or(from_file.map(|(text, path)| RawValue { text, from: Provenance::File(path) }));
        // For nvcc too, a flag comes before `NVCC_CCBIN`.
        if name == Name::HostCompiler && given.is_none() {
            given = nvcc_flags::host_compiler(env).map(|(variable, text)| RawValue {
                text,
                from: Provenance::Variable(variable.to_owned()),
            });
        }
        for other in name.other_variables() {
            if given.is_none() {
                given = variable(other)?.and_then(|RawValue { text, from }| {
                    Some(RawValue { text: name::translate(other, text)?, from })
                });
            }
        }
        if name == Name::Archs {
            // As in nvcc, these add to any architectures that are given in another way.
            for (variable, archs) in nvcc_flags::archs(env)? {
                let from = Provenance::Variable(variable.to_owned());
                given = Some(match given {
                    Some(RawValue { text, from }) => {
                        RawValue { text: format!("{text}, {archs}"), from }
                    }
                    None => RawValue { text: archs, from },
                });
            }
        }
        if let Some(source) = feature.filter(|_| name == Name::Source) {
            let feature = if source == ToolkitSource::Local { "local" } else { "if-installed" };
            given.get_or_insert(RawValue {
                text: source.to_string(),
                from: Provenance::Feature(feature, Vec::new()),
            });
        }
        all.extend(given.map(|given| (name, given)));
    }
    Ok((file, all))
}

fn default_file(env: &Env) -> Option<PathBuf> {
    // Cargo can only give it as `<workspace>/.cargo/../cuda-platform.toml`, and `.cargo` may be a link.
    let mut file = PathBuf::new();
    for part in Path::new(env.get(DEFAULT_FILE_VARIABLE)?) {
        if part == ".." { _ = file.pop() } else { file.push(part) }
    }
    file.is_file().then_some(file)
}

struct Parser<'a> {
    env: &'a Env,
    given: &'a HashMap<Name, RawValue>,
}

impl Parser<'_> {
    fn parse<T>(
        &self,
        name: Name,
        parse: impl Fn(&RawValue) -> Result<T, String>,
    ) -> Result<Option<T>> {
        let Some(given) = self.given.get(&name) else { return Ok(None) };
        let parsed = parse(given).map_err(|why| {
            Error::new(
                ErrorKind::Setting,
                format!("the setting `{name}` (from {}) is not valid", given.from),
            )
            .details([why])
            .hint(format!("`{name}` takes {}", name.accepts()))
        });
        parsed.map(Some)
    }

    fn text<T>(&self, name: Name, parse: impl Fn(&str) -> Result<T, String>) -> Result<Option<T>> {
        self.parse(name, |given| parse(&given.text))
    }

    fn word<T: fmt::Display + Copy>(&self, name: Name, choices: &[T]) -> Result<Option<T>> {
        self.text(name, |text| values::word(text, choices))
    }

    fn path(&self, name: Name) -> Result<Option<PathBuf>> {
        self.parse(name, |given| self.resolve_path(&given.text, &given.from))
    }

    /// A path, or a name to look for on `PATH`.
    fn program(&self, name: Name) -> Result<Option<PathBuf>> {
        self.parse(name, |given| {
            let first_word = given.text.split(' ').next().unwrap_or_default();
            if !first_word.contains(['/', '\\']) {
                return Ok(given.text.clone().into());
            }
            // Flags after the path stay as they are written: `-B/opt/bin/` needs its last slash.
            let (path, flags) =
                given.text.split_at(given.text.find(" -").unwrap_or(given.text.len()));
            let mut program = self.resolve_path(path, &given.from)?;
            program.as_mut_os_string().push(flags);
            Ok(program)
        })
    }

    fn resolve_path(&self, text: &str, from: &Provenance) -> Result<PathBuf, String> {
        let quoted = text.escape_debug();
        if text.contains(['\n', '\r', '\0']) {
            return Err(format!("`{quoted}` has a line break or a NUL"));
        }
        let path = Path::new(text);
        let resolved = match (path.strip_prefix("~"), from) {
            (Ok(rest), _) => {
                let home = home::user_folder(&|name| self.env.get(name).map(Into::into));
                home.ok_or("it starts with `~`, but there is no home folder")?.join(rest)
            }
            _ if path.is_absolute() => path.to_owned(),
            (_, Provenance::File(file)) => file.with_file_name(path),
            _ => {
                return Err(format!(
                    "`{quoted}` is a relative path, and each build script runs in a different \
                     folder"
                ));
            }
        };
        Ok(resolved.components().collect())
    }
}

#[cfg(test)]
mod tests;
