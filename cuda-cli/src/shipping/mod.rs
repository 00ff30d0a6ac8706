//! The files that a program needs beside it, once the store is gone: what `bundle` and `install` share.

mod contents;
mod folder;
mod headers;
mod licences;

pub use contents::{Contents, Libraries};
pub use folder::Folder;
pub use headers::Headers;
