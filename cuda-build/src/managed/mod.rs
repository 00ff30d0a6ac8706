//! Toolkits and tools that we install: the catalog, the package clients and the store.

pub mod catalog;
pub mod clients;
pub mod libclang;
pub mod packages;
pub mod store;
