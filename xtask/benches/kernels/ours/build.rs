#[path = "../shared.rs"]
mod shared;

use cuda_platform_build::Tool;

fn main() {
    shared::measure(|sources| {
        let cuda = cuda_platform_build::configure().unwrap();
        let toolkit = cuda.toolkit().unwrap();
        let mut kernels = cuda.kernels();
        // The peers add the last flag by themselves.
        kernels.files(sources).flags(shared::FLAGS).flag("--default-stream=per-thread");
        if let Ok(split) = std::env::var("BENCH_SPLIT") {
            kernels.split_compile(split.parse().unwrap());
        }
        let start = std::time::Instant::now();
        let built = if std::env::var_os("BENCH_FATBIN").is_some() {
            kernels.fatbin()
        } else {
            kernels.ptx()
        };
        format!(
            "kernel_step={}\ncompiled={}\nrelease={}\nroot={}\nnvcc={}\n",
            start.elapsed().as_secs_f64(),
            built.unwrap().compiled,
            toolkit.version().release,
            toolkit.root().display(),
            toolkit.tool(Tool::Nvcc).unwrap().display()
        )
    });
}
