//! One module for each subcommand.

pub mod bundle;
pub mod cache;
pub mod compile_commands;
pub mod doctor;
pub mod env;
pub mod exec;
pub mod explain;
pub mod fetch;
pub mod init;
pub mod inspect;
pub mod install;
pub mod kernels;
pub mod list;
mod own_build;
pub mod pin;
pub mod sync;
