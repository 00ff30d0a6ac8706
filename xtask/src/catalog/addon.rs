//! The libraries that are released apart from the toolkit, and which versions of them to list.

use cuda_platform_core::Component::{self, Cudnn, Cutensor, Cutlass, Cuvs, Nccl};

/// A series of versions, such as cuDNN 9.14.x. Its newest is listed for each CUDA major.
#[derive(Clone, Copy, Debug)]
pub struct Series {
    pub component: Component,
    /// The leading numbers of the version; empty for the newest of all.
    pub prefix: &'static [u32],
}

const fn series(component: Component, prefix: &'static [u32]) -> Series {
    Series { component, prefix }
}

pub const SERIES: &[Series] = &[
    // The last with the API that 9 removed.
    series(Cudnn, &[8]),
    // The last for Maxwell to Volta.
    series(Cudnn, &[9, 10, 2]),
    // Stays in the catalog when a newer version appears, so that builds can pin it.
    series(Cudnn, &[9, 14]),
    series(Cudnn, &[]),
    // 2 has a different API.
    series(Cutensor, &[1]),
    // The last for CUDA 11.
    series(Cutensor, &[2, 2]),
    // The last that cudarc has bindings for.
    series(Cutensor, &[2, 6]),
    series(Cutensor, &[]),
    // Kept for pins, like cuDNN 9.14.
    series(Nccl, &[2, 27]),
    series(Nccl, &[]),
];

/// These serve every CUDA major. Kernels are often written for one version of CUTLASS, so each is
/// listed, from the first that has a `version.h`.
pub const CUTLASS_SERIES: &[Series] = &[
    series(Cutlass, &[3, 4]),
    series(Cutlass, &[3, 5]),
    series(Cutlass, &[3, 6]),
    series(Cutlass, &[3, 7]),
    series(Cutlass, &[3, 8]),
    series(Cutlass, &[4, 2]),
    series(Cutlass, &[4, 3]),
    series(Cutlass, &[]),
];

/// The crate takes only the cuVS of its own version, so each is listed, from the first whose
/// crate looks for an installed one.
pub const CUVS_SERIES: &[Series] =
    &[series(Cuvs, &[26, 6]), series(Cuvs, &[26, 8]), series(Cuvs, &[26, 10]), series(Cuvs, &[])];
