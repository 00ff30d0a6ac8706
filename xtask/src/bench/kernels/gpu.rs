//! Loading and running candle's kernels.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

use super::candle::Candle;
use super::setup::{Bench, CUDAFORGE, ONE_ARCH, OURS};
use crate::bench::Figure::Seconds;
use crate::bench::{Context, Row, Target, median_runs, time};

/// The program that measures on the GPU, or `None` after a row that says there is no GPU.
fn program(bench: &Bench<'_>, what: &str) -> Result<Option<PathBuf>> {
    time(bench.cargo("build").args(["--package", "gpu"]))?;
    let program = bench.target_dir.join("debug/gpu");
    let is_present = time(Command::new(&program).arg("present")).is_ok();
    if !is_present {
        bench.context.remark(what, "skipped: needs a GPU");
    }
    Ok(is_present.then_some(program))
}

/// Loading the kernels at a program's first start, when the driver must compile PTX. The peer's
/// best case is a later start, when the driver has cached what it compiled.
pub fn first_start(context: &Context) -> Result<()> {
    let (bench, what) = (Bench::new(context, "gpu")?, "Loading candle's kernels at first start");
    let Some(gpu) = program(&bench, what)? else { return Ok(()) };
    let sources = Candle::fetch(&bench)?.ptx;
    let fatbins = bench.build(OURS, &sources, &[("BENCH_FATBIN", "1")])?.files("fatbin")?;
    let ptx = bench.build(CUDAFORGE, &sources, &ONE_ARCH)?.files("ptx")?;
    let load = |(files, is_first): (&Vec<PathBuf>, bool)| -> Result<(f64, f64)> {
        ensure!(files.len() == sources.len(), "not every file was built");
        if is_first {
            context.fresh_dir("driver-cache")?;
        }
        let mut command = Command::new(&gpu);
        command.arg("load").args(files).env("CUDA_CACHE_PATH", context.dir.join("driver-cache"));
        let timing = time(&mut command)?;
        Ok((timing.stdout.trim().parse()?, timing.wall))
    };
    let sides = [(&fatbins, true), (&ptx, true), (&ptx, false)];
    let [ours, first, later] = median_runs(context.rounds, sides, load, |times| times.0)?;
    let row = || Row::new(what, Seconds(ours.0));
    context.report(&row().against("cudaforge's PTX", Seconds(first.0)).target(Target::Ratio(0.01)));
    context.report(&row().against("cudaforge's PTX at a later start", Seconds(later.0)));
    let row = Row::new("The same with the program's start and its context", Seconds(ours.1));
    context.report(&row.against("cudaforge's PTX", Seconds(first.1)));
    Ok(())
}

/// The speed of kernels built with the front end split, which decides whether that is the default.
pub fn split(context: &Context) -> Result<()> {
    let bench = Bench::new(context, "gpu")?;
    let Some(gpu) = program(&bench, "Kernel speed with split compilation")? else { return Ok(()) };
    let sources = Candle::fetch(&bench)?.ptx;
    let build = |split: &str| -> Result<_> {
        let report =
            bench.build(OURS, &sources, &[("BENCH_FATBIN", "1"), ("BENCH_SPLIT", split)])?;
        let kept = context.fresh_dir(&format!("kernels-split-{split}"))?;
        for file in report.files("fatbin")? {
            fs::copy(&file, kept.join(file.file_name().unwrap_or_default()))?;
        }
        Ok(kept)
    };
    let speeds = time(Command::new(gpu).arg("speed").args([build("false")?, build("true")?]))?;
    for line in speeds.stdout.lines() {
        let [name, whole, split] = line.split(' ').collect::<Vec<_>>()[..] else { continue };
        let row = Row::new(format!("`{name}`, split"), Seconds(split.parse()?));
        context
            .report(&row.against("not split", Seconds(whole.parse()?)).target(Target::Ratio(1.02)));
    }
    Ok(())
}
