//! The parts of cargo's configuration that reach a build script or a link.
//!
//! `cargo config get` is unstable, and the crates that read these files do not follow `include`.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use cargo_platform::{Cfg, CfgExpr};
use cuda_platform_build::Result;
use cuda_platform_core::home;
use toml_edit::{Item, Value};

use crate::user_files::toml::TomlFile;

/// The path, from a `.cargo` directory, of the configuration that `sync` writes.
pub const SYNCED_CONFIG: &str = "cuda-platform/config.toml";

pub type Variables = Vec<(OsString, OsString)>;

/// Every file that cargo would read, the one that wins first.
#[derive(Clone)]
pub struct CargoConfig(Vec<TomlFile>);

impl CargoConfig {
    /// The files of `dir` and the folders above it, then that of `CARGO_HOME`.
    pub fn load(dir: &Path) -> Result<Self> {
        let mut config = Self(Vec::new());
        for folder in dir.ancestors().map(|dir| dir.join(".cargo")).chain(cargo_home(dir)) {
            config.add(&Self::file_in(&folder))?;
        }
        Ok(config)
    }

    /// The file that cargo reads in a `.cargo` folder. The older name wins.
    pub fn file_in(folder: &Path) -> PathBuf {
        Some(folder.join("config"))
            .filter(|old| old.is_file())
            .unwrap_or(folder.join("config.toml"))
    }

    /// Adds a file and then those that it includes, of which the last wins.
    fn add(&mut self, path: &Path) -> Result<()> {
        let Some(real) = path.canonicalize().ok().filter(|real| real.is_file()) else {
            return Ok(());
        };
        if self.0.iter().any(|known| known.path.canonicalize().is_ok_and(|known| known == real)) {
            return Ok(());
        }
        let file = TomlFile::read(path)?;
        // What `sync` wrote is our own output, and must not steer the next choice.
        let names = file.includes().into_iter().filter(|name| name != SYNCED_CONFIG);
        let included: Vec<PathBuf> = names.map(|name| path.with_file_name("").join(name)).collect();
        self.0.push(file);
        included.iter().rev().try_for_each(|path| self.add(path))
    }

    /// The item at `keys`, and the folder that paths in its file are relative to.
    fn get(&self, keys: &[&str]) -> Option<(&Item, &Path)> {
        self.0.iter().find_map(|file| Some((file.get(keys)?, file.path.ancestors().nth(2)?)))
    }

    fn is_on(&self, keys: &[&str]) -> bool {
        self.get(keys).and_then(|(item, _)| item.as_bool()).unwrap_or(false)
    }

    /// The value that `[env]` gives `name`, and the folder that holds that file's `.cargo`.
    pub fn env_entry(&self, name: &str) -> Option<(OsString, &Path)> {
        let (entry, base) = self.get(&["env", name])?;
        if let Some(text) = entry.as_str() {
            return Some((text.into(), base));
        }
        let (value, base) = self.get(&["env", name, "value"])?;
        let (text, is_relative) = (value.as_str()?, self.is_on(&["env", name, "relative"]));
        Some((if is_relative { base.join(text).into() } else { text.into() }, base))
    }

    /// The variables that a build script would get. Of two with one name, the later counts.
    pub fn script_variables(&self) -> Variables {
        let mut variables: Variables = std::env::vars_os().collect();
        let tables = self.0.iter().filter_map(|file| file.get(&["env"])?.as_table_like());
        let names: BTreeSet<&str> =
            tables.flat_map(|env| env.iter().map(|entry| entry.0)).collect();
        for name in names {
            if std::env::var_os(name).is_none() || self.is_on(&["env", name, "force"]) {
                variables.extend(self.env_entry(name).map(|(value, _)| (name.into(), value)));
            }
        }
        let wrapper = self.program("RUSTC_WRAPPER", "rustc-wrapper");
        variables.push(("RUSTC_WRAPPER".into(), wrapper.unwrap_or_default()));
        variables
    }

    /// A program that `name`, `CARGO_BUILD_<name>` or `build.<key>` gives.
    pub fn program(&self, name: &str, key: &str) -> Option<OsString> {
        let configured = || self.program_at(&["build", key]);
        std::env::var_os(name).or(variable(&format!("CARGO_BUILD_{name}"))).or_else(configured)
    }

    fn program_at(&self, keys: &[&str]) -> Option<OsString> {
        let (item, base) = self.get(keys)?;
        let text = item.as_str()?;
        Some(if text.contains(['/', '\\']) { base.join(text).into() } else { text.into() })
    }

    /// The linker that cargo would give rustc for `triple`, of which `cfg` holds.
    pub fn linker(&self, triple: &str, cfg: &[String]) -> Option<OsString> {
        let by_cfg = || {
            self.matching_tables(cfg)
                .find_map(|(key, _)| self.program_at(&["target", key, "linker"]))
        };
        variable(&target_variable(triple, "LINKER"))
            .or_else(|| self.program_at(&["target", triple, "linker"]))
            .or_else(by_cfg)
    }

    /// Whether a linker for `triple` is named in a way that outranks a file which the configuration
    /// of the workspace at `root` includes.
    pub fn has_stronger_linker(&self, triple: &str, root: &Path) -> bool {
        let is_own = |file: &&TomlFile| file.path.starts_with(root);
        let mut own = self.0.iter().filter(is_own);
        own.any(|file| file.get(&["target", triple, "linker"]).is_some())
            || variable(&target_variable(triple, "LINKER")).is_some()
    }

    /// Whether any flags for rustc name a linker, which outranks every `linker` key.
    pub fn has_linker_in_flags(&self, triple: &str) -> bool {
        let in_target = target_variable(triple, "RUSTFLAGS");
        let names = ["RUSTFLAGS", "CARGO_ENCODED_RUSTFLAGS", "CARGO_BUILD_RUSTFLAGS", &in_target];
        let variables = names.into_iter().filter_map(|name| std::env::var(name).ok());
        let tables = self.0.iter().filter_map(|file| file.get(&["build"]));
        let tables = tables.chain(self.target_tables().map(|(_, table)| table));
        let configured = tables.filter_map(|table| Some(table.get("rustflags")?.to_string()));
        variables.chain(configured).any(|flags| flags.contains("linker="))
    }

    /// The flags that cargo gives rustc for `triple`, of which `cfg` holds. The first place that has
    /// any counts.
    pub fn rustflags(&self, triple: &str, cfg: &[String]) -> Vec<String> {
        let words = |text: &str| Vec::from_iter(text.split_whitespace().map(str::to_owned));
        let named = |name: &str| std::env::var(name).ok().map(|text| words(&text));
        let of_table = |table: &Item| match table.get("rustflags").and_then(Item::as_value) {
            Some(Value::Array(list)) => {
                list.iter().filter_map(Value::as_str).map(Into::into).collect()
            }
            other => words(other.and_then(Value::as_str).unwrap_or_default()),
        };
        let own = self.target_tables().filter(|(key, _)| *key == triple);
        let of_target = own.chain(self.matching_tables(cfg)).flat_map(|(_, table)| of_table(table));
        let of_target =
            of_target.chain(named(&target_variable(triple, "RUSTFLAGS")).unwrap_or_default());
        let of_build =
            self.0.iter().rev().filter_map(|file| file.get(&["build"])).flat_map(of_table);
        let encoded = std::env::var("CARGO_ENCODED_RUSTFLAGS").ok();
        encoded
            .map(|text| text.split_terminator('\x1f').map(str::to_owned).collect())
            .or(named("RUSTFLAGS"))
            .or(Some(Vec::from_iter(of_target)).filter(|flags| !flags.is_empty()))
            .unwrap_or_else(|| {
                of_build.chain(named("CARGO_BUILD_RUSTFLAGS").unwrap_or_default()).collect()
            })
    }

    fn matching_tables(&self, cfg: &[String]) -> impl Iterator<Item = (&str, &Item)> {
        let cfg: Vec<Cfg> = cfg.iter().filter_map(|line| line.parse().ok()).collect();
        self.target_tables().filter(move |(key, _)| CfgExpr::matches_key(key, &cfg))
    }

    fn target_tables(&self) -> impl Iterator<Item = (&str, &Item)> {
        let tables = self.0.iter().filter_map(|file| file.get(&["target"])?.as_table_like());
        tables.flat_map(|targets| targets.iter())
    }

    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.iter().map(|file| &file.path)
    }

    /// `build.target`, which may be a list.
    pub fn targets(&self) -> Vec<String> {
        if let Some(target) = variable("CARGO_BUILD_TARGET") {
            return vec![target.display().to_string()];
        }
        let Some((item, _)) = self.get(&["build", "target"]) else { return Vec::new() };
        if let Some(target) = item.as_str() {
            return vec![target.to_owned()];
        }
        // Cargo joins the lists of all files.
        let lists = self.0.iter().filter_map(|file| file.get(&["build", "target"])?.as_array());
        lists.flatten().filter_map(Value::as_str).map(str::to_owned).collect()
    }

    /// The folder into which `cargo install` puts its `bin`, when it is run in `dir`.
    pub fn install_root(&self, dir: &Path) -> Option<PathBuf> {
        let configured = || self.program_at(&["install", "root"]);
        let named = variable("CARGO_INSTALL_ROOT").or_else(configured);
        named.map(|root| dir.join(root)).or_else(|| cargo_home(dir))
    }

    /// `net.offline`, unless its variable overrides it.
    pub fn is_offline(&self) -> bool {
        variable("CARGO_NET_OFFLINE").is_none() && self.is_on(&["net", "offline"])
    }
}

fn cargo_home(dir: &Path) -> Option<PathBuf> {
    let named = variable("CARGO_HOME").map(|home| dir.join(home));
    named.or_else(|| Some(home::user_folder(&variable)?.join(".cargo")))
}

fn target_variable(triple: &str, key: &str) -> String {
    format!("CARGO_TARGET_{}_{key}", triple.to_uppercase().replace(['-', '.'], "_"))
}

fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}
