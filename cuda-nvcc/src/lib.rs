//! Runs nvcc command lines stage by stage, with a cache and a schedule.
//!
//! This is the compile engine of cuda-platform. It knows nothing of cargo, settings or toolkit
//! selection: give an [`Engine`] an [`Invocation`], and it makes the files that nvcc would make.
//!
//! ```no_run
//! use cuda_platform_nvcc::{Engine, EngineOptions, Invocation};
//!
//! let engine = Engine::new(EngineOptions { home: Some("/var/cache/cuda".into()), ..EngineOptions::default() });
//! let outcome = engine.run(&Invocation::new("/usr/local/cuda/bin/nvcc", ["-ptx", "a.cu"])?)?;
//! assert!(outcome.success());
//! # std::io::Result::Ok(())
//! ```

mod cache;
mod digest;
mod engine;
mod inputs;
mod invocation;
mod outcome;
#[cfg(feature = "_parsers")]
#[doc(hidden)]
pub mod parsers;
mod plan;
mod progress;
mod run;
mod schedule;
mod text;
mod warnings;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use cache::{Cache, Miss, MissReason, Stats, Usage, Verified};
pub use engine::{Engine, EngineOptions};
pub use inputs::watched::{HeaderLookups, Inputs};
pub use invocation::Invocation;
pub use outcome::{Declined, Fault, Outcome, StageReport, Tool};
pub use progress::{Progress, Snapshot};
pub use text::stable_paths::StablePaths;

/// Locks `mutex` even if a thread has panicked with it, since that panic reaches the caller anyway.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
