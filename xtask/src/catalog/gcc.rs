//! The packages of the managed host compiler.

use anyhow::{Context, Result};
use cuda_platform_core::platform::Platform;

use super::micromamba::Index;
use super::table::{Purpose, Row};

/// Each package with its version and build. A refresh must not move these, because another
/// compiler would change every user's kernels and cache keys.
///
/// CUDA accepts gcc 11 from 11.4 on, and it has C++20. glibc 2.28 is the oldest that CUDA 13 runs
/// on, and its headers ask nothing of the linker that a later glibc lacks. Later binutils need more
/// packages.
const PINS: [(&str, &[u32], &str); 8] = [
    ("gcc_impl_linux-64", &[11, 4, 0], "h00c12a0_13"),
    ("gxx_impl_linux-64", &[11, 4, 0], "h634f3ee_13"),
    ("libgcc-devel_linux-64", &[11, 4, 0], "h8f596e0_113"),
    ("libstdcxx-devel_linux-64", &[11, 4, 0], "h8f596e0_113"),
    ("sysroot_linux-64", &[2, 28], "he3f20f0_9"),
    ("kernel-headers_linux-64", &[4, 18, 0], "he073ed8_9"),
    ("binutils_impl_linux-64", &[2, 40], "ha1999f0_7"),
    // CMake links a program to test the compiler.
    ("ld_impl_linux-64", &[2, 40], "hf3520f5_7"),
];

pub fn rows() -> Result<Vec<Row>> {
    let index = Index::search(Platform::LinuxX86_64.conda_subdir(), &PINS.map(|(name, ..)| name))?;
    let row = |(name, version, build): (&str, &[u32], &str)| {
        let package = index
            .newest(name, |record, found| found.starts_with(version) && record.build == build)
            .with_context(|| format!("conda-forge has no {name} of the build {build}"))?;
        Ok(Row { platform: Platform::LinuxX86_64, purpose: Purpose::Gcc, package })
    };
    PINS.into_iter().map(row).collect()
}
