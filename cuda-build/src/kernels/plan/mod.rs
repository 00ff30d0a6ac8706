//! From a description to the sources, flags and targets that it comes to with this toolkit.

mod arch_defines;
mod define;
pub mod flags;
pub mod format;
pub mod paths;
pub mod set;
pub mod sources;
mod targets;
mod variables;
