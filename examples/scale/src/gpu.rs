//! The same on a GPU.

// A build without a toolkit has no functions in `sys`. Rustdoc does not look for them.
#![cfg(any(cuda, doc))]

use cuda_platform::sys::driver::*;
use cuda_platform::{DevicePtrMut, Launch};

pub use self::kernels::ops::Params;

/// The kernels, for callers who choose their own grids.
pub mod kernels {
    cuda_platform::include_kernels!();
}

/// Scales values that are in a GPU's memory.
#[derive(Clone, Debug)]
pub struct Scaler(kernels::ops::Module);

impl Scaler {
    /// Loads the kernel into the calling thread's current context.
    ///
    /// # Errors
    ///
    /// If there is no such context, or no code for its GPU.
    pub fn new() -> cuda_platform::Result<Self> {
        kernels::ops::Module::load().map(Self)
    }

    /// Scales `n` values on `stream`, and waits until that is done.
    ///
    /// # Safety
    ///
    /// `stream` must be live, and `values` must point to `n` values that nothing else uses.
    ///
    /// # Errors
    ///
    /// If the kernel cannot be launched, or fails.
    pub unsafe fn scale(
        &self,
        stream: CUstream,
        params: Params,
        values: impl DevicePtrMut<f32>,
        n: usize,
    ) -> Result<(), Box<dyn std::error::Error>> {
        // SAFETY: the caller vouches for the stream and the values.
        let status = unsafe {
            self.0.scale(Launch::linear(n).stream(stream), params, values, n)?;
            cuStreamSynchronize(stream)
        };
        if status != CUDA_SUCCESS {
            return Err(format!("the kernel failed with {status:?}").into());
        }
        Ok(())
    }
}
