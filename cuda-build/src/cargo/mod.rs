//! The build script's side of cargo: directives, cfgs, linking and the `links` metadata.

mod cfgs;
pub mod cuda;
mod decision;
mod device_link;
#[allow(missing_docs)]
pub mod directive;
pub mod link;
mod loader_path;
#[allow(missing_docs)]
mod metadata;
pub mod outputs;
