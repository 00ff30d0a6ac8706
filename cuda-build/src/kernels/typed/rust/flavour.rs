//! The two crates that generated code can be written for.

/// The crate that loads and launches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavour {
    Runtime,
    Cudarc,
}
