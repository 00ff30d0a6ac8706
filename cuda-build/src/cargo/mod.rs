//! The build script's side of cargo: directives, cfgs, linking and the `links` metadata.

pub mod cuda;
pub mod directive;
pub mod link;
pub mod metadata;
