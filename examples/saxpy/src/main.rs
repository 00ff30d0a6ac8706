//! Prints what the build chose, then computes `y += a * x` on the GPU and checks the result.

use std::error::Error;

#[cfg(cuda)]
mod gpu;

fn main() -> Result<(), Box<dyn Error>> {
    println!("{}", cuda_platform::CONFIG);
    match cuda_platform::check() {
        Ok(machine) => println!("running on {machine}"),
        Err(why) => {
            println!("cannot launch: {why}");
            return Ok(());
        }
    }
    // A build without CUDA has no `sys::driver`, and does not get this far.
    #[cfg(cuda)]
    {
        let x: Vec<f32> = (0..100_000).map(|i| i as f32).collect();
        let mut y = vec![1.0; x.len()];
        gpu::saxpy(2.0, &x, &mut y)?;
        if let Some(i) = (0..x.len()).find(|&i| y[i] != 2.0 * x[i] + 1.0) {
            return Err(format!("wrong result: y[{i}] is {}", y[i]).into());
        }
        println!("saxpy: all {} results are right", y.len());
    }
    Ok(())
}
