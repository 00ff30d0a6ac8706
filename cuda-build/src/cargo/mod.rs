//! The build script's side of cargo: directives, cfgs, linking and the `links` metadata.

mod cfgs;
pub mod cuda;
mod decision;
#[allow(missing_docs)]
pub mod directive;
pub mod link;
#[allow(missing_docs)]
mod metadata;
pub mod outputs;
