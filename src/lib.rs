//! The run-time half of cuda-platform: a program that knows which CUDA it was built for, starts on
//! any machine, and either works there or says why not.
//!
//! ```no_run
//! println!("{}", cuda_platform::CONFIG);
//! let machine = cuda_platform::check()?;
//! println!("running on {machine}");
//! # Ok::<(), cuda_platform::Error>(())
//! ```
//!
//! This is not a wrapper for the GPU: make contexts and move memory with [`sys`] or with a
//! crate such as cudarc. No CUDA library is opened until it is used, everything may be called from
//! several threads, and diagnostics go to the `log` crate.
//!
//! | To | Use |
//! |---|---|
//! | Learn what the build chose | [`CONFIG`] |
//! | Learn whether this machine can run it | [`check`], [`functional`], [`report`] |
//! | Load the kernels that `build.rs` compiled | [`include_kernels!`], [`Kernel`] |
//! | Launch those that it made typed | [`Launch`], [`DevicePtr`], [`Variable`], [`Status`] |
//! | Find the toolkit's files | [`tool`], [`include_dirs`], [`has`] |
//!
//! # Features
//!
//! | Feature | Meaning |
//! |---|---|
//! | `driver`, `runtime` (defaults) | `sys::driver` and `sys::runtime`. Nothing else here needs them. |
//! | `nvrtc` | `sys::nvrtc`, and the `nvrtc` module, which compiles kernels at run time. |
//! | `nvjitlink`, `cublas`, `cublaslt`, `cusparse`, `cusolver`, `cufft`, `curand`, `cupti`, `nvtx`, `cudnn`, `cutensor`, `nccl`, `nvml`, `profiler`, `npp`, `nvjpeg`, `cufile` | That library, as `sys::<name>`. |
//! | `cutlass` | The headers of CUTLASS and CuTe, for kernels and in [`include_dirs`]. |
//! | `plugins` | The `plugin` module, with which one program ships for CUDA 12, CUDA 13 and no GPU. |
//! | `local` | Use an installed toolkit and never download. The `source` setting overrides it. |
//! | `if-installed` | As `local`, but where no toolkit fits, build without CUDA. |
//! | `tools` | The toolkit must have cuobjdump and nvdisasm. |
//! | `serde` | [`Config`] and [`Machine`] serialise. |

mod check;
mod context;
mod coverage;
mod driver;
mod embedded;
mod error;
mod image;
mod kernel;
mod module;
#[cfg(feature = "nvrtc")]
pub mod nvrtc;
#[cfg(feature = "plugins")]
pub mod plugin;
mod report;
mod toolkit;
mod typed;
mod watchdog;

pub use check::{Machine, check, functional};
pub use cuda_platform_core::launch::{Dimensions, Launch, Status};
pub use cuda_platform_core::{
    Arch, Capability, Code, Component, Config, Gpu, Linkage, Origin, ParseError, Release, Setting,
    Suffix, Tool, Version,
};
pub use cuda_platform_sys as sys;
pub use error::{Error, ErrorKind, Result};
pub use kernel::Kernel;
pub use module::{Function, Module};
pub use report::report;
pub use toolkit::{has, include_dirs, tool};
pub use typed::{DevicePtr, DevicePtrMut, Variable};

/// What the build chose, and what it saw of the machine that it ran on.
///
/// ```
/// println!("built for CUDA {}", cuda_platform::CONFIG.tag);
/// ```
pub const CONFIG: Config = sys::CONFIG;

/// What our macros expand to, and what the fuzz targets call.
#[doc(hidden)]
pub mod __private {
    pub use crate::embedded::{Embedded, Entry};
    pub use crate::image::with_checked;
    pub use crate::kernel::Image;
    #[cfg(feature = "plugins")]
    pub use crate::plugin::abi::{Header, Table};

    pub mod typed {
        pub use crate::typed::{Stream, TypedModule};
        pub use crate::{DevicePtr, DevicePtrMut, Launch, Module, Result, Status, Variable};
    }
}
