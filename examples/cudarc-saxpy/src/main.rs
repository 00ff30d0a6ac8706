//! Launches a kernel with cudarc. The crate needs nothing of cuda-platform at run time.

use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;

mod kernels {
    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let fatbin = kernels::SAXPY.bytes().ok_or("this program was built without CUDA")?;
    let context = CudaContext::new(0)?;
    let saxpy = context.load_module(Ptx::from_binary(fatbin.to_vec()))?.load_function("saxpy")?;

    let (a, n) = (2.0f32, 1000u32);
    let values: Vec<f32> = (0..n).map(|i| i as f32).collect();
    let stream = context.default_stream();
    let (x, mut y) = (stream.clone_htod(&values)?, stream.clone_htod(&values)?);
    let mut launch = stream.launch_builder(&saxpy);
    launch.arg(&a).arg(&x).arg(&mut y).arg(&n);
    // SAFETY: the arguments have the kernel's types, and both buffers hold `n` values.
    unsafe { launch.launch(LaunchConfig::for_num_elems(n)) }?;

    let result = stream.clone_dtoh(&y)?;
    assert!(result.iter().zip(&values).all(|(y, x)| *y == 3.0 * x));
    println!("saxpy is right for {} values", result.len());
    Ok(())
}
