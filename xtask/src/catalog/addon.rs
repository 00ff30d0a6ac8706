//! The libraries that are released apart from the toolkit, and which versions of them to list.

use super::table::Component::{self, Cudnn, Cutensor, Nccl};

/// A line of versions whose newest member is listed, for each CUDA major that has one.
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
    // A version that stays put when the newest moves, for builds that pin one.
    series(Cudnn, &[9, 14]),
    series(Cudnn, &[]),
    // 2 has a different API.
    series(Cutensor, &[1]),
    // The last for CUDA 11.
    series(Cutensor, &[2, 2]),
    series(Cutensor, &[]),
    // Stays put, like cuDNN 9.14.
    series(Nccl, &[2, 27]),
    series(Nccl, &[]),
];
