//! Builds candle-kernels, whose `src` folder `CANDLE_KERNELS` names, as its own script would.

fn main() -> cuda_platform_build::Result<()> {
    println!("cargo::rerun-if-env-changed=CANDLE_KERNELS");
    let src = std::env::var("CANDLE_KERNELS").expect("CANDLE_KERNELS should name the sources");
    let cuda = cuda_platform_build::configure()?;
    let mut common = cuda.kernels();
    common.flags(["-std=c++17", "-O3", "--default-stream=per-thread"]);

    let mut images = common.clone();
    images.dir(&src).exclude("moe_*.cu").exclude("mmvq_gguf.cu").exclude("mmq_*.cu");
    assert_eq!(images.ptx()?.sources.len(), 11);
    images.fatbin()?;

    if cfg!(feature = "library") {
        common
            .dir(format!("{src}/moe"))
            .dir(format!("{src}/mmq_gguf"))
            .file(format!("{src}/mmvq_gguf.cu"));
        assert_eq!(common.exclude("moe_align.cu").static_lib("moe")?.sources.len(), 15);
    }
    Ok(())
}
