//! The environment, as a value that remembers what was read from it.

use std::collections::{BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};

use cuda_platform_core::platform::System;

use crate::{Error, ErrorKind, Result};

/// A set of variables. The CLI makes one that has cargo's `[env]` table applied.
#[derive(Debug)]
pub struct Env {
    vars: HashMap<OsString, OsString>,
    read: Mutex<BTreeSet<String>>,
}

impl<K: Into<OsString>, V: Into<OsString>> FromIterator<(K, V)> for Env {
    fn from_iter<T: IntoIterator<Item = (K, V)>>(vars: T) -> Self {
        let vars = vars.into_iter().map(|(name, value)| (key(&name.into()), value.into()));
        Self { vars: vars.collect(), read: Mutex::default() }
    }
}

fn key(name: &OsStr) -> OsString {
    if cfg!(windows) { name.to_ascii_uppercase() } else { name.to_owned() }
}

impl Env {
    /// This process's variables.
    pub fn current() -> Self {
        std::env::vars_os().collect()
    }

    /// Reads a variable, and has cargo rerun the script when it changes. A blank one counts as unset.
    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.read.lock().unwrap_or_else(PoisonError::into_inner).insert(name.to_owned());
        self.unwatched(name)
    }

    /// As [`Env::get`], for a variable whose empty value means something.
    pub fn get_even_if_blank(&self, name: &str) -> Option<&OsStr> {
        self.get(name).or_else(|| self.vars.get(&key(name.as_ref())).map(OsString::as_os_str))
    }

    /// Reads a variable without a rerun. This is for those that cargo sets, and for those like
    /// `PATH` that differ between an editor and a shell and would cause endless rebuilds.
    pub fn unwatched(&self, name: &str) -> Option<&OsStr> {
        let value = self.vars.get(&key(name.as_ref()))?;
        (!value.as_encoded_bytes().trim_ascii().is_empty()).then_some(value)
    }

    /// A variable that cargo gives every build script.
    pub fn from_cargo(&self, name: &str) -> Result<&OsStr> {
        self.unwatched(name).ok_or_else(|| {
            Error::new(ErrorKind::Input, format!("{name} is not set"))
                .hint("call cuda-platform-build from a build script that cargo runs")
        })
    }

    /// Whether cargo builds with `-C target-feature=+crt-static`.
    pub fn has_static_crt(&self) -> bool {
        let features = self.unwatched("CARGO_CFG_TARGET_FEATURE").unwrap_or_default();
        features.to_string_lossy().split(',').any(|name| name == "crt-static")
    }

    /// The names of all variables, in order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        BTreeSet::from_iter(self.vars.keys().filter_map(|name| name.to_str())).into_iter()
    }

    /// The names that [`Env::get`] was asked for.
    pub fn watched(&self) -> Vec<String> {
        self.read.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned().collect()
    }

    /// The root of well-known paths such as `/usr/local/cuda`, which tests replace.
    pub fn system(&self) -> System {
        System::at(self.get(System::TEST_VARIABLE).map(PathBuf::from))
    }

    /// The absolute folders on `PATH`.
    pub fn path(&self) -> impl Iterator<Item = PathBuf> {
        self.unwatched("PATH")
            .into_iter()
            .flat_map(std::env::split_paths)
            .filter(|dir| dir.is_absolute())
    }

    /// Every program that the name or path `program` may mean, in the order of `PATH`.
    pub fn which_all(&self, program: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
        let path = std::env::join_paths(self.path()).ok();
        let found = which::which_in_all(program.as_ref().to_owned(), path, PathBuf::from("."));
        found.into_iter().flatten()
    }

    /// The file that running `program` would run.
    pub fn which(&self, program: impl AsRef<Path>) -> Option<PathBuf> {
        self.which_all(program).next()
    }

    /// A command that runs with these variables and no input.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.vars).stdin(Stdio::null());
        command
    }
}
