//! Prints what the build chose, and runs `kernels/saxpy.cu` if this machine can.

use std::error::Error;

fn main() -> Result<(), Box<dyn Error>> {
    println!("{}", cuda_platform::CONFIG);
    if let Err(why) = cuda_platform::check() {
        println!("cannot launch: {why}");
        return Ok(());
    }
    // A build without CUDA has no `sys::driver`, and does not get this far.
    #[cfg(cuda)]
    {
        let mut y = [10.0, 20.0, 30.0];
        gpu::saxpy(2.0, &[1.0, 2.0, 3.0], &mut y)?;
        println!("2 * [1, 2, 3] + [10, 20, 30] = {y:?}");
    }
    Ok(())
}

#[cfg(cuda)]
mod gpu {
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
        let (n, bytes) = (x.len(), size_of_val(x));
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
        if status != CUDA_SUCCESS {
            return Err(format!("the driver returned {status:?}"));
        }
        Ok(())
    }
}
