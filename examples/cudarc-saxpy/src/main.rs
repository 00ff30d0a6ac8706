//! Launches a kernel with cudarc. The crate needs nothing of cuda-platform at run time.

mod kernels {
    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

// Without CUDA there is no compiler to tell the kernel's parameters.
#[cfg(not(cuda))]
fn main() -> Result<(), &'static str> {
    Err("this program was built without CUDA")
}

#[cfg(cuda)]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = cudarc::driver::CudaContext::new(0)?;
    let module = kernels::saxpy::Module::load(&context)?;

    let (a, n) = (2.0f32, 1000u32);
    let values: Vec<f32> = (0..n).map(|i| i as f32).collect();
    let stream = context.default_stream();
    let (x, mut y) = (stream.clone_htod(&values)?, stream.clone_htod(&values)?);
    // SAFETY: both buffers hold `n` values.
    unsafe { module.saxpy(&stream, kernels::Launch::linear(n), a, &x, &mut y, n) }?;

    let result = stream.clone_dtoh(&y)?;
    assert!(result.iter().zip(&values).all(|(y, x)| *y == 3.0 * x));
    println!("saxpy is right for {} values", result.len());
    Ok(())
}
