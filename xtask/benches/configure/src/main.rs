//! Times one call, unoptimised as in a build script. The last line is the time in seconds.

fn main() -> cuda_platform_build::Result<()> {
    let start = std::time::Instant::now();
    let cuda = cuda_platform_build::configure()?;
    let has_gpu = !cuda.selection().gpus.is_empty();
    println!("{has_gpu} {}", start.elapsed().as_secs_f64());
    Ok(())
}
