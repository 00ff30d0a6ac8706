//! What the build-dependency itself costs: to compile, and with many kernels.

use anyhow::{Result, ensure};

use super::setup::{BINDGEN_CUDA, Bench, CUDAFORGE, FIXTURE, ONE_ARCH, OURS, small_kernels};
use crate::bench::Figure::{Bytes, Seconds};
use crate::bench::{Context, Row, Target, medians, time};

/// The CPU time to compile the build-dependency. Neither peer has a feature to turn off.
pub fn dependency(context: &Context) -> Result<()> {
    let cpu = |package| -> Result<_> {
        let mut build = context.cargo("build", FIXTURE, &context.fresh_dir("kernels-dependency")?);
        // Our crates are path dependencies here. From a registry they are never incremental.
        Ok(time(build.args(["--package", package]).env("CARGO_INCREMENTAL", "0"))?.cpu)
    };
    time(&mut context.cargo("fetch", FIXTURE, &context.dir))?;
    let [ours, cudaforge, bindgen_cuda] =
        medians(context.rounds, [OURS, CUDAFORGE, BINDGEN_CUDA], cpu)?;
    let row = || Row::new("Compiling the build-dependency, CPU time", Seconds(ours));
    context.report(&row().against("cudaforge 0.1.6", Seconds(cudaforge)));
    context.report(&row().against("bindgen_cuda 0.1.6", Seconds(bindgen_cuda)));
    Ok(())
}

/// How the time and memory of a cached build grow with the number of kernels.
pub fn scale(context: &Context) -> Result<()> {
    let bench = Bench::new(context, "scale")?;
    let sources = small_kernels(context, 500)?;
    let cold = bench.build(OURS, &sources, &ONE_ARCH)?;
    let [few, many] =
        medians(5, [50, 500], |count| bench.cached_once(&sources[..count], &ONE_ARCH))?;
    let row = Row::new("500 cached kernels", Seconds(many));
    context.report(&row.against("50 of them", Seconds(few)).target(Target::Ratio(10.0)));
    let peak = cold.get::<f64>("peak")?.max(bench.build(OURS, &sources, &ONE_ARCH)?.get("peak")?);
    ensure!(peak > 0.0, "this system does not tell a process's peak memory");
    let row = Row::new("The build script's peak memory, 500 kernels", Bytes(peak));
    context.report(&row.target(Target::AtMost(Bytes(100e6))));
    Ok(())
}
