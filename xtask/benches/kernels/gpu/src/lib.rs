//! Just enough of cudarc to launch kernels whose signatures are known.

use std::sync::Arc;

use cudarc::driver::sys::CUevent_flags;
use cudarc::driver::{
    CudaContext, CudaFunction, CudaModule, CudaSlice, CudaStream, DevicePtr, DeviceRepr,
    LaunchConfig, PushKernelArg,
};
use cudarc::nvrtc::Ptx;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

pub struct Gpu(Arc<CudaStream>);

/// A kernel's name, shape and arguments.
pub struct Launch {
    pub name: String,
    config: LaunchConfig,
    /// The driver reads as many bytes of each as the kernel takes, which are the low ones.
    arguments: Vec<u64>,
}

impl Launch {
    pub fn new(name: &str, grid: (u64, u64), block: (u32, u32), arguments: &[u64]) -> Self {
        let config = LaunchConfig {
            grid_dim: (grid.0 as u32, grid.1 as u32, 1),
            block_dim: (block.0, block.1, 1),
            shared_mem_bytes: 0,
        };
        Self { name: name.to_owned(), config, arguments: arguments.to_vec() }
    }
}

/// A `float` argument.
pub fn float(value: f32) -> u64 {
    value.to_bits().into()
}

impl Gpu {
    pub fn open() -> Result<Self> {
        Ok(Self(CudaContext::new(0)?.default_stream()))
    }

    pub fn load(&self, mut image: Vec<u8>) -> Result<Arc<CudaModule>> {
        // It ends PTX, and does no harm after a fatbin.
        image.push(0);
        Ok(self.0.context().load_module(Ptx::from_binary(image))?)
    }

    /// A copy of `values` on the GPU, and its address.
    pub fn upload<T: DeviceRepr>(&self, values: &[T]) -> Result<(CudaSlice<T>, u64)> {
        let slice = self.0.clone_htod(values)?;
        let address = slice.device_ptr(&self.0).0;
        Ok((slice, address))
    }

    pub fn download<T: DeviceRepr>(&self, slice: &CudaSlice<T>) -> Result<Vec<T>> {
        let values = self.0.clone_dtoh(slice)?;
        self.0.synchronize()?;
        Ok(values)
    }

    /// Runs the kernel `times` times, and gives the seconds that one run took.
    ///
    /// # Safety
    ///
    /// The launch must have the function's arguments, with buffers that are large enough.
    pub unsafe fn run(&self, function: &CudaFunction, launch: &Launch, times: u32) -> Result<f64> {
        let mut builder = self.0.launch_builder(function);
        for argument in &launch.arguments {
            builder.arg(argument);
        }
        let start = self.0.record_event(Some(CUevent_flags::CU_EVENT_DEFAULT))?;
        for _ in 0..times {
            // SAFETY: the caller's promise.
            unsafe { builder.launch(launch.config) }?;
        }
        let end = self.0.record_event(Some(CUevent_flags::CU_EVENT_DEFAULT))?;
        self.0.synchronize()?;
        Ok(f64::from(start.elapsed_ms(&end)?) / 1000.0 / f64::from(times))
    }
}
