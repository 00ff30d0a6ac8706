//! The same on a GPU.

use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaSlice};

pub use self::kernels::Error;
pub use self::kernels::ops::Params;
use self::kernels::ops::{BLOCK, Module, ScaleDyn};

/// The kernels, for callers who choose their own grids.
pub mod kernels {
    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

/// From this many values on, each thread takes several.
const MANY: usize = 1 << 16;

/// Scales values that are in a GPU's memory.
#[derive(Clone, Debug)]
pub struct Scaler(Module);

impl Scaler {
    /// Loads the kernels into `context`.
    ///
    /// # Errors
    ///
    /// If there is no code for its GPU.
    pub fn new(context: &Arc<CudaContext>) -> Result<Self, Error> {
        Module::load(context).map(Self)
    }

    /// Scales `values`, which are `f32` or `f64`, on their own stream.
    ///
    /// # Errors
    ///
    /// If the kernel cannot be launched.
    pub fn scale<T>(&self, params: Params, values: &mut CudaSlice<T>) -> Result<(), Error>
    where
        Module: ScaleDyn<T>,
    {
        let (n, stream) = (values.len(), values.stream().clone());
        let per_thread = if n < MANY { 1 } else { 4 };
        let launch = kernels::Launch::linear(n.div_ceil(per_thread as usize)).block(BLOCK);
        // SAFETY: the kernel stays within the `n` values.
        unsafe { self.0.scale_dyn::<T>(per_thread, &stream, launch, params, values, n) }
    }
}

/// The sum of `values` after scaling, which leaves them as they are.
///
/// # Errors
///
/// If the kernel cannot be launched, or fails.
///
/// # Panics
///
/// In a build without CUDA.
#[cfg(feature = "sum")]
pub fn sum(params: Params, values: &CudaSlice<f32>) -> Result<f32, Box<dyn std::error::Error>> {
    use cudarc::driver::{DevicePtr, DevicePtrMut};

    let stream = values.stream();
    // This also makes the context current, where the CUDA runtime finds it.
    let mut total = stream.alloc_zeros::<f32>(1)?;
    {
        let ((from, _read), (to, _written)) =
            (values.device_ptr(stream), total.device_ptr_mut(stream));
        let (from, to) = (from as *const f32, to as *mut f32);
        // SAFETY: the buffers have these lengths, and the guards above order their next uses.
        unsafe { kernels::sum::launch_sum(params, from, values.len(), to, stream.cu_stream()) }
            .result()?;
    }
    Ok(stream.clone_dtoh(&total)?[0])
}
