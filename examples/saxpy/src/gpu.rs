//! The launch, through the driver API.

use std::error::Error;
use std::ptr::null_mut;

use cuda_platform::Launch;
use cuda_platform::sys::driver::*;

mod kernels {
    cuda_platform::include_kernels!();
}

/// Computes `y += a * x` on the first GPU.
pub fn saxpy(a: f32, x: &[f32], y: &mut [f32]) -> Result<(), Box<dyn Error>> {
    assert_eq!(x.len(), y.len());
    let (n, bytes) = (u32::try_from(x.len())?, size_of_val(x));
    let (mut device, mut context, mut gpu_x, mut gpu_y) = (0, null_mut(), 0, 0);
    // SAFETY: each buffer has `bytes` bytes, which are the `n` values that the kernel uses.
    unsafe {
        ok(cuInit(0))?;
        ok(cuDeviceGet(&mut device, 0))?;
        ok(cuDevicePrimaryCtxRetain(&mut context, device))?;
        ok(cuCtxSetCurrent(context))?;
        let module = kernels::saxpy::Module::load()?;

        ok(cuMemAlloc(&mut gpu_x, bytes))?;
        ok(cuMemAlloc(&mut gpu_y, bytes))?;
        ok(cuMemcpyHtoD(gpu_x, x.as_ptr().cast(), bytes))?;
        ok(cuMemcpyHtoD(gpu_y, y.as_ptr().cast(), bytes))?;
        module.saxpy(Launch::linear(n), n, a, gpu_x as *const f32, gpu_y as *mut f32)?;
        ok(cuMemcpyDtoH(y.as_mut_ptr().cast(), gpu_y, bytes))?;
        ok(cuMemFree(gpu_x))?;
        ok(cuMemFree(gpu_y))?;
    }
    Ok(())
}

fn ok(status: CUresult) -> Result<(), String> {
    if status == CUDA_SUCCESS { Ok(()) } else { Err(format!("the driver returned {status:?}")) }
}
