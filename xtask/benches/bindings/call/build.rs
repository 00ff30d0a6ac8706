fn main() -> cuda_platform_build::Result<()> {
    let cuda = cuda_platform_build::configure()?;
    println!("cargo::rustc-env=LIBCLANG={}", cuda.libclang()?.display());
    cuda.link("curand")?;
    cuda.emit_rpath()
}
