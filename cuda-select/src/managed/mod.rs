//! Toolkits and tools that we install: the catalog, the package clients and the store.

pub mod catalog;
mod clients;
pub mod gcc;
pub mod installer;
pub mod libclang;
pub mod listing;
pub mod packages;
pub mod store;
pub mod supplement;

pub use clients::CLIENT_LIMIT;
