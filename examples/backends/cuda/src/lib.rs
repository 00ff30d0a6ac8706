//! The GPU backend. Each build of it, with another `version`, is another plugin.
#![cfg(cuda)]

use std::ffi::c_void;
use std::ptr::null_mut;

use backends::{Square, Values};
use cuda_platform::Function;
use cuda_platform::plugin::{Backend, BackendError};
use cuda_platform::sys::driver::*;

mod kernels {
    cuda_platform::include_kernels!();
}

struct Gpu {
    /// The first GPU's primary context, which is kept until the process ends.
    context: CUcontext,
    square: Function,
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
        Ok(Self { context, square: kernels::SQUARE.load()?.function("square")? })
    }

    fn call(&mut self, values: &mut Values<'_>) -> Result<(), BackendError> {
        let values = values.as_mut_slice();
        if values.is_empty() {
            return Ok(());
        }
        let (mut n, bytes, mut buffer) = (u32::try_from(values.len())?, size_of_val(values), 0);
        let (square, blocks, stream) = (self.square.as_raw(), n.div_ceil(256), null_mut());
        // SAFETY: both buffers have `bytes` bytes, and the arguments are those of
        // kernels/square.cu.
        unsafe {
            ok(cuCtxSetCurrent(self.context))?;
            ok(cuMemAlloc(&mut buffer, bytes))?;
            let mut arguments: [*mut c_void; 2] = [(&raw mut n).cast(), (&raw mut buffer).cast()];
            let arguments = arguments.as_mut_ptr();
            let done = ok(cuMemcpyHtoD(buffer, values.as_ptr().cast(), bytes))
                .and_then(|()| {
                    ok(cuLaunchKernel(
                        square,
                        blocks,
                        1,
                        1,
                        256,
                        1,
                        1,
                        0,
                        stream,
                        arguments,
                        null_mut(),
                    ))
                })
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
