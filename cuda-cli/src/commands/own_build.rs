//! The builds that `bundle` and `install` have cargo make.
//!
//! Each is set up as `sync` would set a project up, and has a target folder of its own. Its code is
//! for other GPUs or has other run paths than the user's own build, and cargo would see neither.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use cuda_platform_build::internal::path_text;
use cuda_platform_build::{Component, Result};
use cuda_platform_core::lock::Lock;
use cuda_platform_select::CLIENT_LIMIT;

use super::sync::start_afresh_if_changed;
use crate::project::cargo::{Metadata, OWN_BUILDS};
use crate::project::survey::Survey;
use crate::project::synced::{Overrides, State, StateFile};
use crate::setup::{CargoFiles, Setup};

pub struct OwnBuild {
    target_dir: PathBuf,
    /// Where cargo keeps its intermediate files, if the user has put them elsewhere.
    build_dir: Option<PathBuf>,
    state: State,
    _only_build: Lock,
}

impl OwnBuild {
    /// The build of the subcommand `name`, under `target_dir` or else the project's own.
    pub fn open(name: &str, metadata: &Metadata, target_dir: Option<&Path>) -> Result<Self> {
        let own = |dir: &Path| std::path::absolute(dir.join(OWN_BUILDS).join(name));
        let build_dir = Some(metadata.build_directory());
        let build_dir = build_dir.filter(|dir| *dir != metadata.target_directory).map(own);
        let target_dir = own(target_dir.unwrap_or(&metadata.target_directory))?;
        // Its links take the lock of `state`, so this is another.
        let _only_build = State::at(&target_dir).lock(CLIENT_LIMIT)?;
        let state = State::at(target_dir.join("setup"));
        Ok(Self { target_dir, build_dir: build_dir.transpose()?, state, _only_build })
    }

    /// The components that its links have asked for, beyond those of the crates' rows.
    pub fn linked(&self) -> BTreeSet<Component> {
        self.state.record().map(|record| record.linked).unwrap_or_default()
    }

    pub fn set_up(&self, setup: &Setup<'_>, survey: &Survey) -> Result<()> {
        let mut files = CargoFiles::new(setup, survey, &self.state, self.linked())?;
        let outputs = self.build_dir.as_ref().unwrap_or(&self.target_dir);
        start_afresh_if_changed(&self.state, &files, outputs)?;
        files.save(&self.state, &Overrides::new())
    }

    /// Makes `cargo` do this build.
    pub fn direct(&self, cargo: &mut Command) -> Result<()> {
        let mut target_dir = OsString::from("--target-dir=");
        target_dir.push(&self.target_dir);
        cargo.arg(target_dir).arg("--config").arg(self.state.path(StateFile::Config));
        if let Some(dir) = &self.build_dir {
            let value = toml_edit::Value::from(path_text(dir)?);
            cargo.arg(format!("--config=build.build-dir={value}"));
        }
        Ok(())
    }
}
