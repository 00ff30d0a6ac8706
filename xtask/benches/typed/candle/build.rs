//! Builds the files that `BENCH_SOURCES` lists as fatbins, typed if `BENCH_TYPED` is set, and writes
//! what it counted to `BENCH_REPORT`.

use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let cuda = cuda_platform_build::configure()?;
    let mut kernels = cuda.kernels();
    kernels.files(env::split_paths(&env::var("BENCH_SOURCES")?));
    kernels.flags(["-std=c++17", "-O3", "--default-stream=per-thread"]);
    let mut entries = 0;
    if env::var_os("BENCH_COUNT").is_some() {
        for file in kernels.ptx()?.sources.into_iter().flat_map(|source| source.files) {
            entries += fs::read_to_string(file)?.matches(".entry ").count();
        }
    }
    if env::var_os("BENCH_TYPED").is_some() {
        kernels.typed();
    }
    let compiled = kernels.fatbin()?.compiled;
    let code = fs::read_to_string(env::var("OUT_DIR")? + "/cuda_platform_kernels.rs")?;
    let methods = code.matches("pub unsafe fn ").count();
    Ok(fs::write(env::var("BENCH_REPORT")?, format!("{compiled} {entries} {methods}"))?)
}
