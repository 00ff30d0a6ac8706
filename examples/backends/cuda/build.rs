//! Picks a toolkit and compiles `kernels/*.cu`.

fn main() -> cuda_platform_build::Result<()> {
    let cuda = cuda_platform_build::configure()?;
    cuda.kernels().dir("kernels").typed().fatbin()?;
    Ok(())
}
