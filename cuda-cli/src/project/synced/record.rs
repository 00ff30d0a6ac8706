//! What the fronts need to know of a sync, and how they tell that it still holds.
//!
//! They run for every link and every kernel, so they only compare stamps. Where one differs, the
//! sync is done again in a process of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::{env, fs};

use cuda_platform_build::{Component, Error, ErrorKind, Release, Result};
use cuda_platform_core::driver::{self, Driver};
use cuda_platform_core::platform::System;
use cuda_platform_core::stamp::Stamp;
use cuda_platform_core::{Gpu, digest, nvcc_args};
use cuda_platform_select::{FILE_VARIABLE, Name, Target};
use serde::{Deserialize, Serialize};

use super::packages::stamp_of;
use super::{Code, Packages};

/// What cargo is being set up for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    Sync,
    Bundle,
    /// The programs will have their libraries in this folder.
    Install(PathBuf),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub purpose: Purpose,
    /// The workspace.
    pub root: PathBuf,
    pub host: String,
    pub target: String,
    /// What rustc prints for the target, by which cargo picks a `[target.'cfg(...)']` table.
    pub cfg: Vec<String>,
    /// The command line that wrote this.
    pub program: PathBuf,
    pub packages: Packages,
    pub code: Code,
    pub driver: Option<KnownDriver>,
    pub environment: Environment,
    pub linking: Linking,
    /// The components that no row or option asked for, and a link did.
    pub linked: BTreeSet<Component>,
    /// The view that has the nvcc front.
    pub front: Option<PathBuf>,
    /// The store's and the toolkit's files that all this rests on, and cargo's configuration.
    pub watched: Vec<PathBuf>,
    /// What [`Record::stamp_now`] gave when all this was last found to be right.
    pub stamp: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Linking {
    /// The folders for `-L`.
    pub search: Vec<PathBuf>,
    /// Where the real shared libraries are now.
    pub libraries: Vec<PathBuf>,
    pub components: BTreeSet<Component>,
    /// `--with` names libraries, so any of the workspace's programs may open them.
    pub is_opened_by_name: bool,
    /// A folder that has the toolkit's `include`.
    pub root: PathBuf,
    /// `None` without a toolkit.
    pub assembly: Option<Assembly>,
}

/// How to make what the link front adds to a program.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assembly {
    pub nvcc: PathBuf,
    pub compiler: PathBuf,
    /// What embedded PTX is assembled for; none if the `machine_code` setting is off.
    pub targets: Vec<Target>,
    pub may_compress: bool,
    pub home: Option<PathBuf>,
    pub cache_limit: u64,
    pub launcher: Option<PathBuf>,
}

/// The driver that the choice was made for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KnownDriver {
    version: Release,
    path: PathBuf,
    gpus: Vec<Gpu>,
}

impl From<Driver> for KnownDriver {
    fn from(Driver { version, path, gpus }: Driver) -> Self {
        Self { version, path, gpus }
    }
}

impl From<KnownDriver> for Driver {
    fn from(KnownDriver { version, path, gpus }: KnownDriver) -> Self {
        Self { version, path, gpus }
    }
}

/// The variables around a sync.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Environment {
    /// What the shell had. These stay in force for a build from an editor, or from another shell.
    pub shell: BTreeMap<String, Option<String>>,
    /// What cargo's configuration gives to the programs that it runs.
    pub configured: BTreeMap<String, String>,
    /// Those of ours that it gives whatever the shell has.
    pub forced: BTreeSet<String>,
    pub lists: BTreeMap<String, SearchList>,
}

/// Values of variables that differ from both the shell's and the configured ones.
pub type Overrides = BTreeMap<String, OsString>;

impl Environment {
    /// The variables that give a setting which a sync acts on. A mirror may hold a password, and
    /// does not change what is installed.
    pub fn setting_variables() -> impl Iterator<Item = String> {
        let counts = |name: &Name| ![Name::Mirror, Name::Offline, Name::Log].contains(name);
        let others = Name::Archs.other_variables().iter().chain(&nvcc_args::VARIABLES);
        let others = others.chain(&[FILE_VARIABLE]).map(|name| (*name).to_owned());
        Name::ALL.into_iter().filter(counts).map(Name::variable).chain(others)
    }

    /// The settings that this process was given since the sync.
    pub fn overrides(&self) -> Overrides {
        let overriding = |name: String| {
            let value = env::var_os(&name).filter(|value| !value.is_empty())?;
            let known = self.configured.get(&name).into_iter();
            let mut known = known.chain(self.shell.get(&name).into_iter().flatten());
            known.all(|known| value != **known).then_some((name, value))
        };
        Self::setting_variables().filter_map(overriding).collect()
    }
}

/// Our folders in a variable such as `PATH`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SearchList {
    pub dirs: Vec<PathBuf>,
    /// Whether they come before the user's, and not after.
    pub is_first: bool,
}

impl SearchList {
    /// The variable's value, if the user's is `theirs`.
    pub fn added_to(&self, theirs: Option<&OsStr>) -> Result<OsString> {
        // An empty value is taken for unset, since an empty entry would mean the current folder.
        let theirs = theirs.filter(|list| !list.is_empty()).into_iter().flat_map(env::split_paths);
        let mut lists =
            [self.dirs.clone(), theirs.filter(|dir| !self.dirs.contains(dir)).collect()];
        if !self.is_first {
            lists.reverse();
        }
        env::join_paths(lists.concat()).map_err(|cause| {
            let message = format!("{} cannot be put in a list: {cause}", self.dirs[0].display());
            Error::new(ErrorKind::Input, message)
                .hint("move the toolkit, or set CUDA_PLATFORM_HOME to another folder")
                .caused_by(cause)
        })
    }
}

impl Record {
    /// A digest of all that may make the record wrong.
    pub fn stamp_now(&self, overrides: &Overrides) -> String {
        let drivers = driver::candidates_here().into_iter().filter(|file| file.is_absolute());
        // The loader's cache stands for a driver that only the loader can find.
        let drivers = drivers.chain([System::current().path("/etc/ld.so.cache")]);
        let drivers =
            Vec::from_iter(drivers.map(|file| file.metadata().ok().map(|it| Stamp::of(&it))));
        // GPUs come and go only when the machine is off.
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        let rest = format!("{drivers:?} {boot} {overrides:?}");
        digest::of_parts([&self.packages.stamp, &stamp_of(&self.root, &self.watched), &rest])
    }
}
