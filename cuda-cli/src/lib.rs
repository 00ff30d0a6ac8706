//! `cargo cuda-platform`: see which CUDA toolkit a build picks and why, pin it, fetch it and ship
//! it.
//!
//! Every decision is made by the code of `cuda-platform-select` that build scripts run. This program
//! gives that code the inputs that cargo would, and shows the outcome.
//!
//! This library is the program's own, and may change in any release.

mod binary;
mod cli;
mod commands;
mod front;
mod inspection;
mod libraries;
#[cfg(feature = "_parsers")]
#[doc(hidden)]
pub mod parsers;
mod project;
#[doc(hidden)]
pub mod rows;
mod setup;
mod shipping;
mod terminal;
mod user_files;
mod view;

pub use cli::main;
