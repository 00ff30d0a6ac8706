//! The files that a program needs beside it, once the store is gone: what `bundle` and `install` share.

mod contents;
mod folder;
mod headers;
mod libraries;
mod licences;
mod needed;

pub use contents::{Content, Contents};
pub use folder::Folder;
pub use headers::Headers;
pub use libraries::Libraries;
pub use needed::built_libraries;
