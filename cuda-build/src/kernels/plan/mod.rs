//! What is to be built.

pub mod arch_defines;
pub mod flags;
pub mod paths;
pub mod session;
pub mod sources;
pub mod targets;
pub mod variables;
