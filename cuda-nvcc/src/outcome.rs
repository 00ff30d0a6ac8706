//! What came of an invocation.

use std::process::ExitStatus;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Declined, Inputs, Tool};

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
