//! candle-kernels' build script, ported. `CANDLE_KERNELS` names the crate's `src` directory.

fn main() -> cuda_platform_build::Result<()> {
    let src = std::env::var("CANDLE_KERNELS").expect("CANDLE_KERNELS should name the sources");
    let cuda = cuda_platform_build::configure()?;
    let mut ptx = cuda.kernels();
    ptx.flags(["-std=c++17", "-O3", "--default-stream=per-thread"]);
    let mut library = ptx.clone();
    ptx.dir(&src).exclude("moe_*.cu").exclude("mmvq_gguf.cu").exclude("mmq_*.cu");
    library.dir(format!("{src}/moe")).dir(format!("{src}/mmq_gguf")).exclude("moe_align.cu");
    library.file(format!("{src}/mmvq_gguf.cu"));
    std::thread::scope(|scope| {
        let ptx = scope.spawn(|| ptx.ptx());
        assert_eq!(library.static_lib("moe")?.sources.len(), 15);
        assert_eq!(ptx.join().unwrap()?.sources.len(), 11);
        Ok(())
    })
}
