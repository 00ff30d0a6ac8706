//! Builds the GPU code that the features ask for. Without them, no toolkit is looked for.
//!
//! Before a release, run `cargo cuda-platform kernels --all-features --save` and commit what it
//! writes: the images in `prebuilt`, and the signatures from which docs.rs gets the API. In CI,
//! `--check` in place of `--save` fails if they are out of date.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    #[cfg(feature = "cuda")]
    cuda_platform_build::kernels()
        .dir("kernels")
        .instantiate("scale", &[&["float", "double"], &["1", "4"]])
        .typed()
        .signatures("kernels/signatures.json")
        .prebuilt("prebuilt")
        .fatbin()?;

    #[cfg(feature = "sum")]
    cuda_platform_build::kernels()
        .dir("host")
        .typed()
        .signatures("host/signatures.json")
        .static_lib("scale_host")?;
    Ok(())
}
