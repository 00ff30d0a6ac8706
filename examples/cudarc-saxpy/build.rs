//! Builds each file in `kernels/` into a fatbin.

fn main() -> cuda_platform_build::Result<()> {
    let cuda = cuda_platform_build::configure()?;
    cuda.kernels().dir("kernels").typed().fatbin()?;
    Ok(())
}
