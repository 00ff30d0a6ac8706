//! What came of an invocation.

use crate::Inputs;
use std::fmt;
use std::process::ExitStatus;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The result of an invocation. After a success, the files that nvcc would write are in place.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Outcome {
    /// The status that nvcc would end with.
    pub status: ExitStatus,
    /// What nvcc would print to stdout, also on a cache hit.
    pub stdout: Vec<u8>,
    /// What nvcc would print to stderr, also on a cache hit.
    pub stderr: Vec<u8>,
    /// The engine's own warnings, such as an unwritable cache. An engine gives each only once.
    pub warnings: Vec<String>,
    /// Why it failed, if the cause is not in the code that was compiled.
    pub fault: Option<Fault>,
    /// The stages that were finished, in nvcc's order.
    pub stages: Vec<StageReport>,
    /// What the result depends on.
    pub inputs: Inputs,
    /// Set if the real nvcc ran the whole command. `stages` is then empty, and `inputs` has only
    /// the options files.
    pub declined: Option<Declined>,
}

impl Outcome {
    /// Whether the outputs were made.
    pub fn success(&self) -> bool {
        self.status.success()
    }

    /// Whether a compiler ran. Preprocessing and packing alone do not count.
    pub fn compiled(&self) -> bool {
        self.declined.is_some()
            || self.stages.iter().any(|stage| !stage.cached && stage.tool.is_compiler())
    }

    /// The sum of the stages' times, which for a cached stage is the time that it once took.
    pub fn compile_time(&self) -> Duration {
        self.stages.iter().map(|stage| stage.time).sum()
    }
}

/// A failure that is not the source code's fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The system killed the tool, most likely for want of memory, even when it ran alone.
    Killed(Tool),
    /// The tool reported success and wrote no output.
    NoOutput(Tool),
}

/// The kind of a stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Tool {
    /// The host compiler's preprocessor.
    Preprocessor,
    /// cudafe++, which takes the host code out of a CUDA source.
    Cudafe,
    /// cicc, which compiles device code to PTX.
    Cicc,
    /// ptxas, which compiles PTX to machine code.
    Ptxas,
    /// fatbinary, which packs the images.
    Fatbinary,
    /// nvlink, the device linker.
    Nvlink,
    /// The host compiler.
    HostCompiler,
}

impl Tool {
    pub(crate) fn is_compiler(self) -> bool {
        !matches!(self, Self::Preprocessor | Self::Fatbinary)
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Preprocessor => "the preprocessor",
            Self::Cudafe => "cudafe++",
            Self::Cicc => "cicc",
            Self::Ptxas => "ptxas",
            Self::Fatbinary => "fatbinary",
            Self::Nvlink => "nvlink",
            Self::HostCompiler => "the host compiler",
        })
    }
}

/// One finished stage.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StageReport {
    /// What ran.
    pub tool: Tool,
    /// The architecture as nvcc spells it, such as `compute_90` or `sm_90`, if the stage has one.
    pub arch: Option<String>,
    /// Whether the result came from the cache.
    pub cached: bool,
    /// The wall time of the run that made the result.
    pub time: Duration,
}

/// Why the engine leaves a command line to the real nvcc. It has written and printed nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Declined(pub(crate) String);

impl fmt::Display for Declined {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Declined {}
