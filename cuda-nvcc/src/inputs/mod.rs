//! What a command reads from the file system, and whether that is still the same.

pub mod dates;
pub mod evidence;
pub mod files;
pub mod host;
pub mod watched;
