//! Does what `BENCH_TASK` names, and writes its seconds and its number of compiles to `BENCH_REPORT`.

use std::time::Instant;
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-env-changed=BENCH_TASK");
    let (task, start) = (env::var("BENCH_TASK")?, Instant::now());
    let built = match Vec::from_iter(task.split('|'))[..] {
        ["instances", salt, ref tiles @ ..] => Some(
            cuda_platform_build::kernels()
                .file("gemm.cu")
                .define("SALT", salt)
                .instantiate("gemm", &[&["float"], tiles])
                .typed()
                .fatbin()?,
        ),
        // These are the example library's.
        ["saved", _, dir] => Some(
            cuda_platform_build::kernels()
                .dir("../../../../examples/scale/kernels")
                .instantiate("scale", &[&["float", "double"], &["1", "4"]])
                .typed()
                .prebuilt(dir)
                .fatbin()?,
        ),
        _ => cuda_platform_build::configure().map(|_| None)?,
    };
    let (seconds, compiled) = (start.elapsed().as_secs_f64(), built.map_or(0, |it| it.compiled));
    Ok(fs::write(env::var("BENCH_REPORT")?, format!("{seconds} {compiled}"))?)
}
