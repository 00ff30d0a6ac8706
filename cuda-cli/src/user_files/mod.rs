//! Changing files that are the user's.

pub mod save;
pub mod toml;
