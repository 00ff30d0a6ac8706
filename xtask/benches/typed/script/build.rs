//! Does the task in the file `BENCH_TASK`, and writes its seconds and its compiles to `BENCH_REPORT`.

use std::time::Instant;
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // A new task stands for an edit of this script, which leaves the environment as it is.
    let file = env::var("BENCH_TASK")?;
    println!("cargo::rerun-if-changed={file}");
    let (task, start) = (fs::read_to_string(file)?, Instant::now());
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
