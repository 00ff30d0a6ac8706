//! Running nvcc.

pub mod depfile;
pub mod engine;
pub mod host_flags;
pub mod images;
pub mod job;
pub mod nvcc;
pub mod record;
#[cfg(feature = "typed")]
pub mod signatures;
