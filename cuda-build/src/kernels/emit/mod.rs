//! Putting what was compiled in `OUT_DIR`, with Rust source that embeds it or directives that link it.

pub mod built;
mod cxx_library;
mod device_runtime;
pub mod images;
pub mod library;
pub mod module;
pub mod rerun;
#[cfg(feature = "typed")]
pub mod typed;
