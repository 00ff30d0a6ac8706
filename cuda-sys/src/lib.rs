//! Bindings to CUDA and its libraries, generated from the headers of the toolkit that the build
//! picked. Most programs use them as `cuda_platform::sys`.
//!
//! Each of these features adds the module of its name: `driver` and `runtime` (the defaults),
//! `nvrtc`, `nvjitlink`, `cublas`, `cublaslt`, `cusparse`, `cusolver`, `cufft`, `curand`, `cupti`,
//! `nvtx`, `cudnn`, `cutensor`, `nccl`, `nvml`, `profiler`, `npp`, `nvjpeg` and `cufile`. In a
//! build without CUDA, such as that of docs.rs, a module has only `load()`, its status type and its
//! main handles.
//!
//! ```
//! # #[cfg(all(cuda, feature = "driver"))] {
//! use cuda_platform_sys::driver::{self, CUDA_SUCCESS, cuDriverGetVersion};
//!
//! let mut version = 0;
//! // SAFETY: the pointer is to a live integer.
//! match unsafe { cuDriverGetVersion(&mut version) } {
//!     CUDA_SUCCESS => println!("driver {version}"),
//!     status => println!("{status:?}: {:?}", driver::load()),
//! }
//! # }
//! ```
//!
//! # Names
//!
//! Functions, types and constants keep their C names, the headers' aliases included (`cuMemAlloc`
//! for `cuMemAlloc_v2`). A C enum is a newtype over `u32` on every platform, and its values are
//! both `CUDA_SUCCESS` and `CUresult::CUDA_SUCCESS`. The modules share their types, so a stream
//! from `runtime` can be passed to `cublas`.
//!
//! # Loading
//!
//! A library is opened when it is first used, so a program starts on a machine without CUDA. A call
//! whose library or symbol is missing returns one of that library's error statuses, and panics only
//! if the function has no status to return or is variadic. Each module's `load()` opens the library at once, and
//! its error lists the places that were tried.

// Which of the helpers the generated code uses depends on the features and the toolkit.
#[allow(unused_macros, dead_code)]
#[macro_use]
mod enums;
#[allow(dead_code)]
mod lazy;
#[cfg(all(cuda, feature = "runtime"))]
mod status;

pub use cuda_platform_core::loader::{LoadError, LoadErrorKind};

#[doc(hidden)]
pub const CONFIG: cuda_platform_core::Config = include!(concat!(env!("OUT_DIR"), "/config.rs"));

#[doc(hidden)]
pub static LOADER: cuda_platform_core::loader::Loader =
    cuda_platform_core::loader::Loader::new(&CONFIG);

#[cfg(feature = "_bindings")]
include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
