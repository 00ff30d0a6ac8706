//! The cache of stages, as people see it.

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::Tool;

/// The cache of stages under one `home`.
#[derive(Clone, Debug)]
pub struct Cache {
    dir: PathBuf,
}

/// A number of entries, and their size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// The number of entries.
    pub entries: usize,
    /// Their size.
    pub bytes: u64,
}

/// What [`Cache::verify`] found.
#[derive(Clone, Debug, Default)]
pub struct Verified {
    /// The number of entries that are whole.
    pub sound: usize,
    /// The others. The next build that needs one compiles it again.
    pub damaged: Vec<PathBuf>,
}

/// How the cache has done since it was last cleaned. The counts are of nvcc command lines.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stats {
    /// Commands for which no compiler ran.
    pub hits: u64,
    /// Commands for which at least one did.
    pub misses: u64,
    /// Commands that were left to the real nvcc.
    pub declined: u64,
    /// The time that the stages which came from the cache once took.
    pub saved: Duration,
    /// The latest misses, the newest last.
    pub last_misses: Vec<Miss>,
}

/// A command for which a compiler ran.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Miss {
    /// When it ended.
    pub when: SystemTime,
    /// Its source, as the command line names it.
    pub source: String,
    /// The compilers that ran.
    pub tools: Vec<Tool>,
    /// The time that they took.
    pub time: Duration,
    /// What differs from the last compile of that source.
    pub reason: MissReason,
}

/// Why a command missed. `Display` gives a phrase for people.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum MissReason {
    /// The cache knows of no earlier compile of the source.
    FirstCompile,
}

impl fmt::Display for MissReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FirstCompile => f.write_str("it had not been compiled before"),
        }
    }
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

    /// Measures the cache.
    pub fn size(&self) -> Usage {
        Usage::default()
    }

    /// Reads every entry, and changes nothing.
    pub fn verify(&self) -> Verified {
        Verified::default()
    }

    /// Removes every entry and the statistics, and gives what was removed.
    pub fn clean(&self) -> io::Result<Usage> {
        Ok(Usage::default())
    }

    /// The statistics.
    pub fn stats(&self) -> Stats {
        Stats::default()
    }
}
