//! Builds `kernels/` into a static library and links it, with cudart and the C++ runtime.

fn main() -> cuda_platform_build::Result<()> {
    let cuda = cuda_platform_build::configure()?;
    cuda.kernels().dir("kernels").flag("-std=c++17").static_lib("sum")?;
    Ok(())
}
