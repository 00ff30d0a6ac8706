//! Hits, misses, and the reasons for the latest misses.

use std::fmt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::Tool;

const MISSES_KEPT: usize = 20;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Totals {
    pub stats: Stats,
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
    /// The sources of the latest compiles that were left to nvcc, each with the reason.
    #[serde(default)]
    pub last_declined: Vec<(String, String)>,
}

impl Stats {
    /// A command with no `source`, such as `--version`, is no loss.
    pub(crate) fn add_declined(&mut self, source: Option<String>, why: &crate::Declined) {
        self.declined += 1;
        self.last_declined.extend(source.map(|source| (source, why.to_string())));
        self.last_declined.drain(..self.last_declined.len().saturating_sub(MISSES_KEPT));
    }

    pub(crate) fn add_miss(&mut self, miss: Miss) {
        self.misses += 1;
        self.last_misses.push(miss);
        self.last_misses.drain(..self.last_misses.len().saturating_sub(MISSES_KEPT));
    }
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

/// Why a command missed. `Display` gives a phrase for people. Long lists are cut short.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum MissReason {
    /// The cache knows of no earlier compile of the source.
    FirstCompile,
    /// The toolkit or the host compiler is another.
    ToolsChanged,
    /// These architectures are new.
    NewArchs(Vec<String>),
    /// The tools got other arguments.
    FlagsChanged {
        /// The arguments that are new.
        added: Vec<String>,
        /// The arguments that are gone.
        removed: Vec<String>,
    },
    /// These variables have other values.
    VariablesChanged(Vec<String>),
    /// These files have other contents, or were not read before.
    FilesChanged(Vec<PathBuf>),
    /// A stage cannot be cached, for this reason.
    NotCacheable(String),
    /// No file or flag differs. The entry is gone, or a macro such as `__TIME__` has another value.
    NotKept,
}

impl fmt::Display for MissReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FirstCompile => f.write_str("it had not been compiled before"),
            Self::ToolsChanged => f.write_str("the toolkit or the host compiler changed"),
            Self::NewArchs(archs) => write!(f, "new architecture: {}", archs.join(", ")),
            Self::FlagsChanged { added, removed } => {
                f.write_str("the flags changed")?;
                for (verb, flags) in [("added", added), ("removed", removed)] {
                    if !flags.is_empty() {
                        write!(f, "; {verb} {}", flags.join(" "))?;
                    }
                }
                Ok(())
            }
            Self::VariablesChanged(names) => write!(f, "{} changed", names.join(", ")),
            Self::FilesChanged(paths) => {
                let paths = Vec::from_iter(paths.iter().map(|path| path.display().to_string()));
                write!(f, "{} changed", paths.join(", "))
            }
            Self::NotCacheable(why) => write!(f, "it cannot be cached: {why}"),
            Self::NotKept => {
                f.write_str("no file or flag changed, but the cache had no entry for it")
            }
        }
    }
}
