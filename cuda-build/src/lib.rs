//! Picks the CUDA toolkit that will run on your driver and GPUs, finds or downloads it, and
//! compiles your kernels. Call it from `build.rs`:
//!
//! ```no_run
//! fn main() -> cuda_platform_build::Result<()> {
//!     let cuda = cuda_platform_build::configure()?;
//!     cuda.kernels().dir("kernels").fatbin()?;
//!     Ok(())
//! }
//! ```
//!
//! # Features
//!
//! | Feature | Meaning |
//! |---|---|
//! | `kernels` (default) | `Cuda::kernels` and `kernels`. The toolkit must have nvcc. |
//! | `typed` | `Kernels::typed`, which declares kernels and launchers in Rust, and `Kernels::instantiate`. |
//! | `local` | Use an installed toolkit and never download. The `source` setting overrides it. |
//! | `if-installed` | As `local`, but where no toolkit fits, build without CUDA. |
//! | `tools` | The toolkit must have cuobjdump and nvdisasm. |
//! | `nvrtc`, `nvjitlink`, `cublas`, `cublaslt`, `cusparse`, `cusolver`, `cufft`, `curand`, `cupti`, `nvtx`, `cudnn`, `cutensor`, `nccl`, `nvml`, `profiler`, `npp`, `nvjpeg`, `cufile` | The toolkit must have that library. |
//! | `cutlass` | The headers of CUTLASS and CuTe are on the include path. |
//!
//! # Settings
//!
//! The choice is steered by `CUDA_PLATFORM_*` variables or a `cuda-platform.toml`, which
//! `docs/settings.md` in the repository lists. `cargo cuda-platform explain` shows what they come
//! to.

mod cargo;
#[cfg(feature = "kernels")]
mod cc_build;
mod cuda;
mod features;
#[cfg(feature = "kernels")]
mod kernels;

#[cfg(feature = "kernels")]
pub use cuda::kernels;
pub use cuda::{Cuda, configure};
pub use cuda_platform_core::{
    Arch, Capability, Code, Component, Origin, ParseError, Release, Suffix, Tool, Version,
};
pub use cuda_platform_select::{Error, ErrorKind, Result, Toolkit};
#[cfg(feature = "kernels")]
pub use kernels::{Built, BuiltSource, Kernels};

#[doc(hidden)]
pub mod internal;
