//! From a description to the sources, flags and targets that it comes to with this toolkit.

pub mod arch_defines;
mod define;
pub mod flags;
pub mod format;
pub mod instances;
pub mod paths;
pub mod set;
pub mod sources;
pub mod targets;
#[cfg(feature = "typed")]
pub mod templates;
mod variables;
