//! The packages of the managed host compiler.

use std::path::{Path, PathBuf};

use cuda_platform_core::platform::Platform;
use cuda_platform_core::{Release, Version};

use super::catalog::{Catalog, Package, Part};
use super::packages::{Content, PackageSet};
use crate::inputs::settings::Channel;

const COMPILER_PACKAGE: &str = "gxx_impl_";
const SYSROOT_PACKAGE: &str = "sysroot_";

/// conda-forge's gcc, with its own assembler and C library.
#[derive(Clone, Debug)]
pub struct Gcc {
    pub set: PackageSet,
    pub version: Version,
    pub glibc: Release,
    /// The C++ compiler, from the directory of `set`.
    pub program: PathBuf,
}

impl Gcc {
    /// The one that runs on `platform` and compiles for it, if the catalog has one.
    pub fn of(catalog: &Catalog, platform: Platform) -> Option<Self> {
        let rows = catalog.rows(Channel::Conda, platform).filter(|row| row.0 == Part::Gcc);
        let packages: Vec<Package> = rows.map(|row| row.1.clone()).collect();
        let named = |prefix| packages.iter().find(|package| package.name.starts_with(prefix));
        let processor = if platform == Platform::LinuxX86_64 { "x86_64" } else { "aarch64" };
        Some(Self {
            version: named(COMPILER_PACKAGE)?.version.parse().ok()?,
            glibc: named(SYSROOT_PACKAGE)?.version.parse().ok()?,
            program: format!("bin/{processor}-conda-linux-gnu-g++").into(),
            set: PackageSet { content: Content::Gcc, channel: Channel::Conda, packages },
        })
    }
}

/// Whether the file `relative` of `package` is left out of the store.
///
/// Locales and the Objective-C compilers are half of the whole. `specs` would give every program
/// that this gcc links a run path into the directory that the client unpacked it in.
pub fn is_unwanted(package: &Package, relative: &Path) -> bool {
    let has = |names: &[&str]| relative.iter().any(|part| names.iter().any(|name| part == *name));
    package.name.starts_with(SYSROOT_PACKAGE) && has(&["locale", "gconv", "i18n"])
        || package.name.starts_with("gcc_impl_") && has(&["cc1obj", "cc1objplus", "specs"])
}
