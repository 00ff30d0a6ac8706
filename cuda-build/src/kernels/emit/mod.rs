//! What goes into `OUT_DIR`, and what cargo is told.

pub mod cxx_library;
pub mod device_runtime;
pub mod library;
pub mod module;
pub mod rerun;
