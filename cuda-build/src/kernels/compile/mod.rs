//! From a plan to nvcc command lines, which the engine schedules and caches, and to their outputs.

pub mod depfile;
pub mod engine;
mod host_flags;
pub mod images;
mod job;
#[cfg(feature = "typed")]
pub mod launchers;
mod mistakes;
pub mod nvcc;
pub mod objects;
#[cfg(feature = "typed")]
pub mod probe;
pub mod record;
pub mod runner;
#[cfg(feature = "typed")]
pub mod signatures;
#[cfg(feature = "typed")]
pub mod typed;
