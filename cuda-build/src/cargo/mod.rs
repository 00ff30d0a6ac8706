//! The build script's side of cargo: directives, cfgs, linking and the `links` metadata.

pub mod cfgs;
pub mod decision;
mod device_link;
#[allow(missing_docs)]
pub mod directive;
pub mod link;
mod loader_path;
pub mod metadata;
pub mod outputs;
