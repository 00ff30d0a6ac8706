//! What the modules that `typed()` generates are made of.

mod module;
mod pointer;
mod variable;

pub use module::TypedModule;
pub use pointer::{DevicePtr, DevicePtrMut};
pub use variable::Variable;

/// What a launcher takes for a `cudaStream_t`. The modules of `sys` share this type.
#[cfg(feature = "driver")]
pub type Stream = crate::sys::driver::CUstream;
/// What a launcher takes for a `cudaStream_t`.
#[cfg(all(feature = "runtime", not(feature = "driver")))]
pub type Stream = crate::sys::runtime::cudaStream_t;
/// What a launcher takes for a `cudaStream_t`.
#[cfg(not(any(feature = "driver", feature = "runtime")))]
pub type Stream = *mut std::ffi::c_void;
