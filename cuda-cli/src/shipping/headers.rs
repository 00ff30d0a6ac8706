//! The headers that go into a bundle for NVRTC.

use std::path::{Path, PathBuf};

use cuda_platform_build::Toolkit;
use cuda_platform_core::layout::entries;

/// The headers for device code that Attachment A of the CUDA Toolkit's licence lists.
const LISTED: &str = "crt/host_defines.h cuComplex.h cuda.h cuda_awbarrier.h \
    cuda_awbarrier_helpers.h cuda_awbarrier_primitives.h cuda_bf16.h cuda_bf16.hpp cuda_fp16.h \
    cuda_fp16.hpp cuda_fp4.h cuda_fp4.hpp cuda_fp6.h cuda_fp6.hpp cuda_fp8.h cuda_fp8.hpp \
    cuda_occupancy.h cuda_pipeline.h cuda_pipeline_helpers.h cuda_pipeline_primitives.h \
    cuda_runtime_api.h device_types.h nvrtc.h vector_functions.h vector_types.h";

/// The folders of CCCL, which the listed `cuda/std` headers are part of, and those of CUTLASS, whose
/// files each carry its licence. Both are open source.
const OPEN_SOURCE: &str = "cccl cub cuda nv thrust cute cutlass";

/// Prefixes of the headers for device code, to pick them from a directory that holds others too.
const DEVICE_HEADERS: [&str; 22] = [
    "builtin_types",
    "cccl",
    "channel_descriptor",
    "common_functions",
    "cooperative_groups",
    "crt",
    "cuComplex",
    "cub",
    "cuda",
    "curand",
    "device_",
    "driver_",
    "host_",
    "library_types",
    "math_",
    "mma",
    "nv",
    "sm_",
    "surface_",
    "texture_",
    "thrust",
    "vector_",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Headers {
    /// Those that may be passed on.
    Distributable,
    All,
}

impl Headers {
    /// Each file or folder to copy, after its path under the bundle's `include`.
    pub fn of(self, toolkit: &Toolkit) -> Vec<(PathBuf, PathBuf)> {
        // `include/cccl` comes with `include`.
        let is_outer = |dir: &&PathBuf| {
            toolkit.prefixes().any(|prefix| dir.starts_with(prefix)) && !dir.ends_with("cccl")
        };
        let in_dir = |dir: &PathBuf| {
            let names = if self == Self::All { all_in(dir) } else { distributable_in(dir) };
            Vec::from_iter(names.into_iter().map(|name| (name.clone(), dir.join(name))))
        };
        toolkit.include_dirs().iter().filter(is_outer).flat_map(in_dir).collect()
    }
}

fn distributable_in(dir: &Path) -> Vec<PathBuf> {
    // Fedora's `/usr/include/cuda` is not CCCL's folder of that name, but the whole toolkit's.
    let open_source = OPEN_SOURCE.split(' ').filter(|name| !dir.join(name).join("cuda.h").exists());
    LISTED.split(' ').chain(open_source).map(PathBuf::from).collect()
}

fn all_in(dir: &Path) -> Vec<PathBuf> {
    let is_shared = dir.ancestors().take(2).any(|dir| dir.join("stdio.h").exists())
        && !dir.ends_with("cuda")
        || dir.with_file_name("conda-meta").exists();
    let is_for_device = |name: &PathBuf| {
        let name = name.as_os_str().as_encoded_bytes();
        DEVICE_HEADERS.iter().any(|start| name.starts_with(start.as_bytes()))
    };
    let names = entries(dir).into_iter().filter_map(|path| path.file_name().map(PathBuf::from));
    names.filter(|name| !is_shared || is_for_device(name)).collect()
}
