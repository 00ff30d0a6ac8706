//! The cache, which all profiles and projects share.
//!
//! ```text
//! kernels-v2/
//!     entries/ab/ab12...   one file for each key; it arrives by a rename and is checked whole
//!     totals.json          the statistics, and a running total of the entries' size
//!     running.json         what each process is running, for the schedule
//! ```

mod entry;
pub(crate) mod shared_file;
mod stats;
mod store;
mod upkeep;

use std::path::{Path, PathBuf};

pub use stats::{Miss, MissReason, Stats};
pub(crate) use store::Store;
pub use upkeep::{Usage, Verified};

/// The cache of stages under one `home`.
#[derive(Clone, Debug)]
pub struct Cache {
    dir: PathBuf,
}

impl Cache {
    /// The cache under `home`, which need not exist.
    pub fn at(home: &Path) -> Self {
        Self { dir: home.join("kernels-v2") }
    }

    /// The cache's own directory.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    fn entries_dir(&self) -> PathBuf {
        self.dir.join("entries")
    }

    fn totals_file(&self) -> PathBuf {
        self.dir.join("totals.json")
    }

    pub(crate) fn ledger_file(&self) -> PathBuf {
        self.dir.join("running.json")
    }
}
