//! What `sync` keeps in a project, all of it for one machine and ignored by git. `bundle` and
//! `install` keep the same for their own builds, under the target folder.

mod code;
mod facts;
mod packages;
mod record;

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io};

use cuda_platform_build::{Error, ErrorKind, Result};
use cuda_platform_core::digest;
use cuda_platform_core::files::{self, TEMPORARY_PREFIX};
use cuda_platform_core::layout::entries;
use cuda_platform_core::lock::{Access, Lock};
use cuda_platform_select::Context;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::options::BuildOptions;

pub use code::Code;
pub use facts::Facts;
pub use packages::{CudaPackage, Packages};
pub use record::{Assembly, Environment, Linking, Overrides, Purpose, Record, SearchList};

/// The hint for anything that another sync puts right.
pub const RUN_SYNC: &str = "run `cargo cuda-platform sync`";

/// The error for a project that a sync would change in these ways.
pub fn out_of_sync(changes: &[String]) -> Error {
    Error::new(ErrorKind::Setting, "the project is out of sync").details(changes).hint(RUN_SYNC)
}

/// A file of a [`State`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StateFile {
    /// The folder ignores itself, so the user's own .gitignore stays as it is.
    Ignore,
    /// `cargo package` leaves out a folder that has a manifest, whatever the `include` list says.
    Manifest,
    Synced,
    Record,
    /// The link front. rustc takes the kind of linker from the name, and keeps rust-lld for this one.
    Linker,
    /// What puts the link front back where another linker has taken its place.
    Rustc,
    /// The `[env]` table. If one of the user's entries cannot be merged with it, cargo's error names
    /// this file, and so the remedy.
    Variables,
    /// What cargo is told to include. It is written last, and removed first.
    Config,
}

impl StateFile {
    pub const ALL: [Self; 8] = [
        Self::Ignore,
        Self::Manifest,
        Self::Synced,
        Self::Record,
        Self::Linker,
        Self::Rustc,
        Self::Variables,
        Self::Config,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Ignore => ".gitignore",
            Self::Manifest => "Cargo.toml",
            Self::Synced => "sync-v1.json",
            Self::Record => "record-v1.json",
            Self::Linker => "cc",
            Self::Rustc => "rustc",
            Self::Variables => "run-cargo-cuda-platform-sync.toml",
            Self::Config => "config.toml",
        }
    }

    pub fn is_program(self) -> bool {
        matches!(self, Self::Linker | Self::Rustc)
    }
}

/// What a sync was asked for, and what it went by.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Synced {
    pub options: BuildOptions,
    pub facts: Facts,
}

/// The folder of one sync, which need not exist.
#[derive(Clone, Debug)]
pub struct State(PathBuf);

const FOLDER: &str = ".cargo/cuda-platform";
const LOCK: &str = ".lock";

/// A link to each file that nvcc wrote for a build script outside of its `OUT_DIR`.
const OUTPUTS: &str = "outputs";

impl State {
    /// Names the folder to the programs that cargo runs.
    pub const VARIABLE: &str = "CUDA_PLATFORM_SYNC";

    pub fn at(dir: impl Into<PathBuf>) -> Self {
        Self(dir.into())
    }

    pub fn of_workspace(root: &Path) -> Self {
        Self(root.join(FOLDER))
    }

    /// The one that cargo has named to this process.
    pub fn current() -> Option<Self> {
        env::var_os(Self::VARIABLE).filter(|dir| !dir.is_empty()).map(Self::at)
    }

    /// Those that cargo would read in `dir`, the nearest first.
    pub fn above(dir: &Path) -> impl Iterator<Item = Self> {
        dir.ancestors().map(Self::of_workspace).filter(|it| it.path(StateFile::Config).exists())
    }

    pub fn dir(&self) -> &Path {
        &self.0
    }

    /// The workspace that it is in, if it is that of a `sync`.
    pub fn workspace(&self) -> Option<&Path> {
        self.0.ancestors().nth(2).filter(|_| self.0.ends_with(FOLDER))
    }

    pub fn path(&self, file: StateFile) -> PathBuf {
        self.0.join(file.name())
    }

    /// A damaged file counts as none, so that `sync` repairs it.
    fn load<T: DeserializeOwned>(&self, file: StateFile) -> Option<T> {
        serde_json::from_slice(&fs::read(self.path(file)).ok()?).ok()
    }

    pub fn synced(&self) -> Option<Synced> {
        self.load(StateFile::Synced)
    }

    pub fn record(&self) -> Option<Record> {
        let record: Record = self.load(StateFile::Record)?;
        // The project may have been moved or copied since.
        Some(Record { root: self.workspace().unwrap_or(&record.root).to_owned(), ..record })
    }

    /// The record, for a front that cannot go on without it.
    pub fn required_record(&self) -> Result<Record> {
        let file = self.path(StateFile::Record);
        self.record().ok_or_else(|| out_of_sync(&[format!("{} is damaged", file.display())]))
    }

    /// Whether `file` has `text`, or for `None` does not exist.
    pub fn has(&self, file: StateFile, text: Option<&str>) -> bool {
        let path = self.path(file);
        let can_run = || path.metadata().is_ok_and(|it| files::is_executable(&it));
        fs::read_to_string(&path).ok().as_deref() == text
            && (text.is_none() || !file.is_program() || can_run())
    }

    /// Makes [`State::has`] true.
    pub fn write(&self, file: StateFile, text: Option<&str>) -> Result<()> {
        let path = self.path(file);
        match text {
            _ if self.has(file, text) => {}
            None => drop(files::remove(&path)?),
            Some(text) => files::replace(&path, |new| {
                #[cfg(unix)]
                if file.is_program() {
                    new.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
                }
                io::Write::write_all(new, text.as_bytes())
            })?,
        }
        Ok(())
    }

    pub fn save(&self, file: StateFile, value: &impl Serialize) -> Result<()> {
        self.write(file, Some(&serde_json::to_string_pretty(value).map_err(io::Error::from)?))
    }

    /// Waits until nothing else writes here, and removes the drafts of a process that was killed.
    pub fn lock(&self, limit: Duration) -> Result<Lock> {
        let lock = Lock::take(&self.0.join(LOCK), Access::Exclusive, "sync this project", limit)?;
        for draft in entries(&self.0) {
            if draft.file_name().unwrap_or_default().to_string_lossy().starts_with(TEMPORARY_PREFIX)
            {
                let _ = fs::remove_file(draft);
            }
        }
        Ok(lock)
    }

    /// Notes a `file` of nvcc's that may outlive the build script's own folder.
    pub fn note_output(&self, file: &Path) {
        let name = digest::of_parts([file.as_os_str().as_encoded_bytes()]);
        // A project that cannot be written to cannot be synced again either.
        let _ = files::symlink(file, &self.0.join(OUTPUTS).join(&name[..16]));
    }

    /// Those files, which are then forgotten.
    pub fn take_outputs(&self) -> Vec<PathBuf> {
        let links = entries(&self.0.join(OUTPUTS));
        let files = links.iter().filter_map(|link| link.read_link().ok()).collect();
        let _ = fs::remove_dir_all(self.0.join(OUTPUTS));
        files
    }

    /// Gives whether there was anything to remove.
    pub fn remove(&self, lock: Lock) -> Result<bool> {
        let mut found = false;
        self.take_outputs();
        for path in StateFile::ALL.into_iter().rev().map(|file| self.path(file)) {
            if path.exists() {
                fs::remove_file(&path).cannot("remove", &path)?;
                found = true;
            }
        }
        let _ = fs::remove_file(self.0.join(LOCK));
        // Windows keeps a file in its directory for as long as it is open.
        drop(lock);
        // These go only if the user has nothing in them.
        self.0.ancestors().take(2).for_each(|dir| drop(fs::remove_dir(dir)));
        Ok(found)
    }
}
