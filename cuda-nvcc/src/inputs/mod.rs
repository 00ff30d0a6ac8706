//! What a command reads from the file system, and whether that is still the same.

pub mod files;
pub mod host;
pub mod snapshot;
pub mod source_times;
pub mod watched;
