//! What a build script asks for.

pub mod pattern;
