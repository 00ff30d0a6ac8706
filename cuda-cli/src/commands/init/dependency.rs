//! The two crates that a project depends on.

use crate::project::cargo::BUILD_CRATE;

/// One of our crates, as a project depends on it.
pub struct Dependency {
    pub name: &'static str,
    pub table: &'static str,
    /// Its folder in a checkout.
    pub folder: &'static str,
}

pub const BUILD_TABLE: &str = "build-dependencies";
/// The feature of the build crate that our build script needs.
pub const TYPED: &str = "typed";

pub const RUNTIME: Dependency =
    Dependency { name: "cuda-platform", table: "dependencies", folder: "" };
pub const BUILD: Dependency =
    Dependency { name: BUILD_CRATE, table: BUILD_TABLE, folder: "cuda-build" };
pub const DEPENDENCIES: [Dependency; 2] = [RUNTIME, BUILD];
