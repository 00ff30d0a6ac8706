//! Getting cargo to work again when it cannot merge the user's configuration with ours.

use std::fs;
use std::path::PathBuf;
use std::process::Stdio;

use cuda_platform_build::Result;
use cuda_platform_select::Context;

use crate::project::cargo::{self, CargoOptions};
use crate::project::synced::{State, StateFile};

/// Our configuration, taken away for as long as this lives, unless a new one is written meanwhile.
pub struct SetAside {
    pub state: State,
    text: Vec<u8>,
    path: PathBuf,
}

impl SetAside {
    /// `None` if cargo loads its configuration as it is, or if we have no part in it.
    pub fn if_cargo_fails(options: &CargoOptions) -> Result<Option<Self>> {
        let Some(state) = State::above(&cargo::current_dir()?).next() else { return Ok(None) };
        let mut any = cargo::command("metadata", options.manifest_path.as_deref());
        if cargo::output(any.args(["--no-deps", "--format-version=1"]).stderr(Stdio::null()))
            .is_ok()
        {
            return Ok(None);
        }
        let path = state.path(StateFile::Config);
        let text = fs::read(&path).cannot("read", &path)?;
        fs::remove_file(&path).cannot("remove", &path)?;
        Ok(Some(Self { state, text, path }))
    }
}

impl Drop for SetAside {
    fn drop(&mut self) {
        // After `--remove` there is no sync for it to be part of.
        if !self.path.exists() && self.state.synced().is_some() {
            let _ = fs::write(&self.path, &self.text);
        }
    }
}
