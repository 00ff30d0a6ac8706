//! With the feature `cuda`, compiles `kernels/*.cu`. Without it, no toolkit is looked for.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // `cargo cuda-platform kernels --features cuda --save` writes the signature file, from which
    // docs.rs gets the kernels' methods.
    #[cfg(feature = "cuda")]
    cuda_platform_build::configure()?
        .kernels()
        .dir("kernels")
        .typed()
        .signatures("kernels/signatures.json")
        .fatbin()?;
    Ok(())
}
