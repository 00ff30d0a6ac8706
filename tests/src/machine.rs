//! A set of variables and a system root, standing for one machine.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use cuda_platform_build::Result;
use cuda_platform_build::internal::features_named;
use cuda_platform_core::files::symlink;
use cuda_platform_core::platform::System;
use cuda_platform_select::{Env, Plan, Request, Selection, Store, TEST_COMPILES_DIR};
use tempfile::TempDir;

use crate::{Driver, kept, shared_home};

/// The Rust target that the tests run on.
pub const HOST: &str = if cfg!(target_arch = "aarch64") {
    "aarch64-unknown-linux-gnu"
} else {
    "x86_64-unknown-linux-gnu"
};

/// A machine. Changing it never changes this process's environment.
#[derive(Debug)]
pub struct Machine {
    dir: TempDir,
    vars: BTreeMap<OsString, OsString>,
}

impl Machine {
    /// This machine as it is, driver and toolkits included, but with the tests' store and only the
    /// channels that go through a package client.
    pub fn real() -> Self {
        // What cargo set for this test would mislead the cargo that the test runs.
        let is_kept = |name: &str| {
            let of_this_run = name.starts_with("CARGO_")
                || name.starts_with("CUDA_PLATFORM_")
                || name == "OUT_DIR";
            !of_this_run
                || ["CARGO_HOME", "CARGO_NET_", "CARGO_HTTP_", "CARGO_REGISTR"]
                    .iter()
                    .any(|start| name.starts_with(start))
        };
        let vars =
            std::env::vars_os().filter(|(name, _)| is_kept(&name.to_string_lossy())).collect();
        let mut machine = Self { dir: tempfile::tempdir_in(kept("tmp")).unwrap(), vars };
        let library_path = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let not_cargos =
            std::env::split_paths(&library_path).filter(|dir| !dir.starts_with(crate::repo()));
        machine.set("LD_LIBRARY_PATH", std::env::join_paths(not_cargos).unwrap());
        machine.set("CUDA_PLATFORM_HOME", shared_home()).set("CUDA_PLATFORM_CHANNELS", "pip,conda");
        machine
    }

    /// The machine that a test ran this program on.
    pub fn inherited() -> Self {
        Self {
            dir: tempfile::tempdir_in(kept("tmp")).unwrap(),
            vars: std::env::vars_os().collect(),
        }
    }

    /// A machine with Rust, a C++ compiler and the package clients, and no driver or toolkit.
    pub fn bare() -> Self {
        let mut machine = Self::real();
        machine.vars.retain(|name, _| {
            let name = name.to_string_lossy();
            let steers = [
                "CUDA",
                "CUDNN",
                "CUTLASS",
                "NCCL",
                "NVCC",
                "NVHPC",
                "TORCH_",
                "CONDA_PREFIX",
                "VIRTUAL_ENV",
                "LD_LIBRARY_PATH",
                "LIBRARY_PATH",
                "CXX",
            ];
            name.starts_with("CUDA_PLATFORM_")
                || !steers.iter().any(|start| name.starts_with(start))
        });
        let path: Vec<PathBuf> =
            machine.env().path().filter(|dir| !dir.join("nvcc").exists()).collect();
        // One folder for all tests, since a change of this variable reruns bindgen.
        machine
            .set("PATH", std::env::join_paths(path).unwrap())
            .set(System::TEST_VARIABLE, kept("empty-system"));
        machine
    }

    /// A path in the machine's own temporary folder.
    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.dir.path().join(relative)
    }

    /// Gives the machine a root of its own for `/usr`, `/opt` and `/etc`, and returns it.
    pub fn system(&mut self) -> PathBuf {
        let root = self.path("system");
        self.set(System::TEST_VARIABLE, &root);
        root
    }

    /// Gives the machine an empty store and cache of its own, and returns their folder.
    pub fn own_home(&mut self) -> PathBuf {
        let home = self.path("home");
        self.set("CUDA_PLATFORM_HOME", &home);
        home
    }

    /// Gives the machine empty caches in a home named `name`, and returns it. The toolkits are the
    /// shared ones, and so are the marks of their test compiles, each of which takes seconds.
    pub fn own_caches(&mut self, name: &str) -> PathBuf {
        let home = self.path(name);
        for shared in [Store::in_home(&shared_home()).dir(), &shared_home().join(TEST_COMPILES_DIR)]
        {
            std::fs::create_dir_all(shared).unwrap();
            symlink(shared, &home.join(shared.file_name().unwrap())).unwrap();
        }
        self.set("CUDA_PLATFORM_HOME", &home);
        home
    }

    /// Sets a variable.
    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) -> &mut Self {
        self.vars.insert(name.into(), value.as_ref().to_owned());
        self
    }

    /// Unsets a variable.
    pub fn unset(&mut self, name: &str) -> &mut Self {
        self.vars.remove(OsStr::new(name));
        self
    }

    /// Puts `dir` first in a variable that lists folders, such as `PATH`.
    pub fn prepend(&mut self, name: &str, dir: &Path) -> &mut Self {
        let rest = self.vars.get(OsStr::new(name)).into_iter().flat_map(std::env::split_paths);
        let joined = std::env::join_paths([dir.to_owned()].into_iter().chain(rest)).unwrap();
        self.set(name, joined)
    }

    /// Puts a `program` on `PATH` that fails when run, for tests that only plan an install.
    pub fn pretend_to_have(&mut self, program: &str) -> &mut Self {
        let bin = self.path("pretended");
        crate::write_script(&bin.join(program), "echo 'this is only a stand-in' >&2; exit 1");
        self.prepend("PATH", &bin)
    }

    /// Makes `driver` the only one on the library path, and returns its `libcuda.so.1`.
    pub fn install(&mut self, driver: &Driver) -> PathBuf {
        let dir = self.path("driver");
        let _ = std::fs::remove_dir_all(&dir);
        self.set("LD_LIBRARY_PATH", &dir);
        driver.write_to(&dir)
    }

    /// A command that runs on this machine.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        self.env().command(program)
    }

    /// The machine's variables.
    pub fn env(&self) -> Env {
        self.vars.iter().collect()
    }

    /// Selects as a build script with these features of the build crate would, without cargo.
    pub fn resolve(&self, features: &[&str]) -> Result<Selection> {
        self.resolve_for(HOST, features)
    }

    /// As [`Machine::resolve`], for the Rust `target`.
    pub fn resolve_for(&self, target: &str, features: &[&str]) -> Result<Selection> {
        let features = features_named(features.iter().copied());
        Selection::make(&Request::gather(&self.env(), features, target, HOST)?, &|_| {})
    }

    /// The decision for `target`, with nothing downloaded.
    pub fn plan_for(&self, target: &str, features: &[&str]) -> Plan {
        let features = features_named(features.iter().copied());
        Plan::preview(&Request::gather(&self.env(), features, target, HOST).unwrap()).unwrap()
    }
}
