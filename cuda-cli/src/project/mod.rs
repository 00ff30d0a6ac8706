//! What is known of a project: cargo's view of it, the needs of its crates, and its last sync.

pub mod build;
pub mod cargo;
pub mod crates;
pub mod exact;
pub mod options;
pub mod survey;
pub mod synced;
