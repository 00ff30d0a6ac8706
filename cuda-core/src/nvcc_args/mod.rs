//! nvcc's command line, read as nvcc reads it.
//!
//! NVIDIA documents few of these rules. They were found by experiment, are the same in CUDA 12.4,
//! 13.0 and 13.5, and `tests/tests/engine/arguments.rs` checks them against the real nvcc.

mod arg;
mod line;
mod option;
mod split;

pub use arg::{Arg, parse, without};
pub use line::{APPEND_FLAGS, CommandLine, PREPEND_FLAGS, VARIABLES};
pub use option::Opt;
pub use split::{split_file, split_variable};
