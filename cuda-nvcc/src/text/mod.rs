//! Reading what the tools read and write. Nothing here touches a file.

pub mod aliases;
pub mod bytes;
pub mod depfile;
pub mod hazards;
pub mod header_names;
pub mod locations;
pub mod module_id;
pub mod movable;
pub mod preprocessed;
pub mod stable_paths;
