//! What typed kernels cost: in a build, and in a launch.

use std::{env, fs};

use anyhow::{Result, ensure};

use super::candle::Candle;
use super::setup::Bench;
use crate::bench::Figure::Seconds;
use crate::bench::{Context, Row, Target, medians, time};

const FIXTURE: &str = "typed";
const PACKAGE: &str = "typed-candle";

/// One build of the package. Its CPU time includes rustc's on the generated code.
struct Build {
    cpu: f64,
    compiled: usize,
    entries: usize,
    methods: usize,
}

pub fn build(context: &Context) -> Result<()> {
    let bench = Bench::new(context, "typed")?;
    let sources = env::join_paths(Candle::fetch(&bench)?.ptx)?;
    let (target, report) = (context.dir.join(FIXTURE), context.dir.join("typed-report"));
    let build = |switches: &[&str]| -> Result<Build> {
        time(context.cargo("clean", FIXTURE, &target).args(["--package", PACKAGE]))?;
        let mut cargo = context.cargo("build", FIXTURE, &target);
        cargo.args(["--package", PACKAGE]).envs(switches.iter().map(|name| (name, "1")));
        cargo.env("BENCH_SOURCES", &sources).env("BENCH_REPORT", &report);
        let cpu = time(cargo.envs(bench.variables()).env("CUDA_PLATFORM_ARCHS", "90"))?.cpu;
        let counts: Vec<usize> =
            fs::read_to_string(&report)?.split(' ').map(str::parse).collect::<Result<_, _>>()?;
        let [compiled, entries, methods] = counts[..].try_into()?;
        Ok(Build { cpu, compiled, entries, methods })
    };
    // This also compiles the dependencies, which the timed builds then find done.
    let Build { entries, methods, .. } = build(&["BENCH_COUNT", "BENCH_TYPED"])?;
    ensure!(entries > 0 && entries == methods, "{entries} kernels have {methods} methods");

    let sides: [&[&str]; 2] = [&[], &["BENCH_TYPED"]];
    let cached = medians(context.rounds, sides, |side| {
        let build = build(side)?;
        ensure!(build.compiled == 0, "a cached build compiled {} times", build.compiled);
        Ok(build.cpu)
    })?;
    let cold = medians(context.rounds, sides, |side| {
        bench.empty_cache()?;
        Ok(build(side)?.cpu)
    })?;
    let row = |what: String, [untyped, typed]: [f64; 2]| {
        Row::new(what, Seconds(typed)).against("untyped", Seconds(untyped))
    };
    let what = format!("candle's fatbins with a method for all {entries} kernels, cold, CPU time");
    context.report(&row(what, cold).target(Target::Ratio(1.4)));
    context.report(&row("The same after `cargo clean`, which compiles nothing".to_owned(), cached));
    Ok(())
}

pub fn launch(context: &Context) -> Result<()> {
    let what = "A typed launch, with no allocation";
    let mut cargo = context.cargo("run", FIXTURE, &context.dir.join(FIXTURE));
    let printed = time(cargo.args(["--release", "--package", "typed-launch"]))?.stdout;
    let figures: Result<Vec<f64>, _> = printed.split_whitespace().map(str::parse).collect();
    let Ok(&[by_hand, typed, allocations]) = figures.as_deref() else {
        context.remark(what, &format!("skipped: {}", printed.trim()));
        return Ok(());
    };
    ensure!(allocations == 0.0, "the launches allocated {allocations} times");
    let row = Row::new(what, Seconds(typed)).against("`cuLaunchKernel` by hand", Seconds(by_hand));
    context.report(&row.target(Target::Ratio(1.05)));
    Ok(())
}
