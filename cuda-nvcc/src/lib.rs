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
mod declined;
mod digest;
mod engine;
mod inputs;
mod invocation;
mod options;
mod outcome;
#[cfg(feature = "_parsers")]
#[doc(hidden)]
pub mod parsers;
mod plan;
mod progress;
mod run;
mod schedule;
mod text;
mod tool;
mod warnings;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use cache::{Cache, Miss, MissReason, Stats, Usage, Verified};
pub use declined::Declined;
pub use engine::Engine;
pub use inputs::watched::{HeaderLookups, Inputs};
pub use invocation::Invocation;
pub use options::EngineOptions;
pub use outcome::{Fault, Outcome, StageReport};
pub use progress::{Progress, Snapshot};
pub use text::movable::MovableDirs;
pub use text::stable_paths::StablePaths;
pub use tool::Tool;

/// Locks `mutex` even if a thread has panicked with it, since that panic reaches the caller anyway.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
