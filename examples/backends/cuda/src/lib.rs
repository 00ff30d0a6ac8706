//! The GPU backend. Each build of it, with another `version`, is another plugin.
#![cfg(cuda)]

use std::ptr::null_mut;

use backends::{Square, Values};
use cuda_platform::Launch;
use cuda_platform::plugin::{Backend, BackendError};
use cuda_platform::sys::driver::*;

mod kernels {
    cuda_platform::include_kernels!();
}

struct Gpu {
    /// The first GPU's primary context, which is kept until the process ends.
    context: CUcontext,
    module: kernels::square::Module,
}

// SAFETY: a context may be made current on any thread.
unsafe impl Send for Gpu {}

impl Backend for Gpu {
    type Interface = Square;
    const NAME: &str = "cuda";
    const NEEDS_CUDA: bool = true;

    fn create() -> Result<Self, BackendError> {
        let (mut device, mut context) = (0, null_mut());
        // SAFETY: each pointer is to a live local. The loader's check has started the driver.
        unsafe {
            ok(cuDeviceGet(&mut device, 0))?;
            ok(cuDevicePrimaryCtxRetain(&mut context, device))?;
            ok(cuCtxSetCurrent(context))?;
        }
        Ok(Self { context, module: kernels::square::Module::load()? })
    }

    fn call(&mut self, values: &mut Values<'_>) -> Result<(), BackendError> {
        let values = values.as_mut_slice();
        if values.is_empty() {
            return Ok(());
        }
        let (n, bytes, mut buffer) = (u32::try_from(values.len())?, size_of_val(values), 0);
        // SAFETY: both buffers have `bytes` bytes, which are the `n` values that the kernel uses.
        unsafe {
            ok(cuCtxSetCurrent(self.context))?;
            ok(cuMemAlloc(&mut buffer, bytes))?;
            let done = ok(cuMemcpyHtoD(buffer, values.as_ptr().cast(), bytes))
                .and_then(|()| Ok(self.module.square(Launch::linear(n), n, buffer as *mut f32)?))
                .and_then(|()| ok(cuMemcpyDtoH(values.as_mut_ptr().cast(), buffer, bytes)));
            done.and(ok(cuMemFree(buffer)))
        }
    }
}

fn ok(status: CUresult) -> Result<(), BackendError> {
    if status == CUDA_SUCCESS {
        Ok(())
    } else {
        Err(format!("the driver returned {status:?}").into())
    }
}

cuda_platform::export_backend!(Gpu);
