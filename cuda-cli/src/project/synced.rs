//! What `sync` keeps in a project, all of it for one machine and ignored by git.
//!
//! ```text
//! <workspace>/.cargo/cuda-platform/config.toml    the cargo configuration
//!                                  sync-v1.json   the options that it was made with, and from what
//!                                  .gitignore
//!                                  .lock          held while any of these, or the include, is written
//! ```

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use cuda_platform_build::Result;
use cuda_platform_core::files::{self, TEMPORARY_PREFIX};
use cuda_platform_core::layout::entries;
use cuda_platform_core::lock::{Access, Lock};
use cuda_platform_core::{digest, list};
use cuda_platform_select::{Name, Request};
use serde::{Deserialize, Serialize};

use super::cargo::SYNCED_CONFIG;
use super::options::BuildOptions;

/// The lists that we put directories in front of. Cargo can only replace them whole.
pub const SEARCH_PATHS: [&str; 3] = ["PATH", "LIBRARY_PATH", "CPATH"];

const RECORD: &str = "cuda-platform/sync-v1.json";
const IGNORE: &str = "cuda-platform/.gitignore";
const LOCK: &str = "cuda-platform/.lock";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Synced {
    pub options: BuildOptions,
    pub facts: Facts,
    /// The directories that the configuration depends on.
    pub paths: Vec<PathBuf>,
}

/// The inputs of a sync, kept only to say which has changed since.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Facts {
    /// The driver's release and the GPUs.
    machine: String,
    lock_file_sha256: String,
    settings: BTreeMap<String, String>,
    pub search_paths: BTreeMap<String, String>,
}

impl Facts {
    /// `search_path` gives the value of each of the [`SEARCH_PATHS`].
    pub fn now<'a>(
        request: &Request<'_>,
        root: &Path,
        search_path: impl Fn(&str) -> Option<&'a OsStr>,
    ) -> Self {
        let machine = request.probe.driver.as_ref().map(|driver| {
            format!("{} [{}]", driver.version, list(driver.gpus.iter().map(|gpu| gpu.capability)))
        });
        // Being offline stops downloads, and changes nothing that is installed.
        let settings = Name::ALL.into_iter().filter(|name| *name != Name::Offline);
        let settings = settings.map(|name| request.settings.show(name));
        let search_path =
            |name: &str| Some((name.to_owned(), search_path(name)?.to_str()?.to_owned()));
        Self {
            machine: machine.unwrap_or_else(|| "none".to_owned()),
            lock_file_sha256: digest::of_file(&root.join("Cargo.lock")).unwrap_or_default(),
            settings: settings.map(|setting| (setting.name, setting.value)).collect(),
            search_paths: SEARCH_PATHS.into_iter().filter_map(search_path).collect(),
        }
    }

    pub fn changes_to(&self, now: &Self) -> Vec<String> {
        let mut changes = Vec::new();
        if self.machine != now.machine {
            changes.push(format!("the driver was {} and is now {}", self.machine, now.machine));
        }
        if self.lock_file_sha256 != now.lock_file_sha256 {
            changes.push("the lock file has changed".to_owned());
        }
        for (name, old) in &self.settings {
            if let Some(new) = now.settings.get(name).filter(|new| *new != old) {
                changes.push(format!("the setting `{name}` was {old:?} and is now {new:?}"));
            }
        }
        changes
    }
}

fn path(root: &Path, file: &str) -> PathBuf {
    root.join(".cargo").join(file)
}

/// Waits until no other `sync` writes in the workspace, and removes the drafts of one that was
/// killed.
pub fn lock(root: &Path) -> Result<Lock> {
    let file = path(root, LOCK);
    let lock = Lock::take(&file, Access::Exclusive, "sync this project", Duration::from_secs(60))?;
    for draft in entries(&file.with_file_name("")) {
        if draft.file_name().unwrap_or_default().to_string_lossy().starts_with(TEMPORARY_PREFIX) {
            let _ = fs::remove_file(draft);
        }
    }
    Ok(lock)
}

impl Synced {
    /// `None` if the workspace at `root` is not synced. A damaged record counts as none, so that
    /// `sync` repairs it.
    pub fn load(root: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(path(root, RECORD)).ok()?).ok()
    }

    pub fn config(&self, root: &Path) -> Option<String> {
        fs::read_to_string(path(root, SYNCED_CONFIG)).ok()
    }

    /// Gives whether the configuration changed.
    pub fn save(&self, root: &Path, config: &str) -> Result<bool> {
        let has_changed = self.config(root).as_deref() != Some(config);
        let record = serde_json::to_string_pretty(self).map_err(io::Error::from)?;
        // The directory ignores itself, so the user's own .gitignore stays as it is.
        for (file, text) in [(IGNORE, "*\n"), (RECORD, &record), (SYNCED_CONFIG, config)] {
            files::write_if_changed(&path(root, file), text)?;
        }
        Ok(has_changed)
    }

    /// Gives whether there was anything to remove.
    pub fn remove(root: &Path, lock: Lock) -> Result<bool> {
        let mut found = false;
        for file in [SYNCED_CONFIG, RECORD, IGNORE].map(|file| path(root, file)) {
            if file.exists() {
                fs::remove_file(&file).map_err(files::cannot("remove", &file))?;
                found = true;
            }
        }
        let _ = fs::remove_file(path(root, LOCK));
        // Windows keeps a file in its directory for as long as it is open.
        drop(lock);
        // These go only if the user has nothing in them.
        for dir in path(root, SYNCED_CONFIG).ancestors().skip(1).take(2) {
            let _ = fs::remove_dir(dir);
        }
        Ok(found)
    }
}
