//! What typed kernels cost: in a build, and in a launch.

use std::process::Command;
use std::time::SystemTime;
use std::{env, fs};

use anyhow::{Context as _, Result, ensure};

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
    let Ok(&[by_hand, typed, generic, allocations]) = figures.as_deref() else {
        context.remark(what, &format!("skipped: {}", printed.trim()));
        return Ok(());
    };
    ensure!(allocations == 0.0, "the launches allocated {allocations} times");
    for (what, ours) in [(what, typed), ("The same through a generic method", generic)] {
        let row =
            Row::new(what, Seconds(ours)).against("`cuLaunchKernel` by hand", Seconds(by_hand));
        context.report(&row.target(Target::Ratio(1.05)));
    }
    Ok(())
}

/// Has `command` run the script of the package `typed-script` with `task`, and gives the script's
/// own seconds and the number of its compiles.
fn script(context: &Context, mut command: Command, task: &str) -> Result<(f64, usize)> {
    let report = context.dir.join("typed-script-report");
    let _ = fs::remove_file(&report);
    let file = context.dir.join("typed-script-task");
    fs::write(&file, task)?;
    command.args(["--package", "typed-script"]).env("BENCH_TASK", file);
    time(command.env("BENCH_REPORT", &report))?;
    let text = fs::read_to_string(&report)?;
    let (seconds, compiled) = text.split_once(' ').context("the script reported no time")?;
    Ok((seconds.parse()?, compiled.parse()?))
}

fn check(context: &Context) -> Command {
    context.cargo("check", FIXTURE, &context.dir.join(FIXTURE))
}

/// A number that no earlier run has used.
fn salt() -> Result<u128> {
    Ok(SystemTime::UNIX_EPOCH.elapsed()?.as_millis())
}

pub fn one_more_instance(context: &Context) -> Result<()> {
    const EIGHT: &str = "2|3|4|5|7|8|9|10";
    let build = |task: String| {
        let mut cargo = check(context);
        cargo.env("CUDA_PLATFORM_ARCHS", "90");
        script(context, cargo, &task)
    };
    // This installs the toolkit.
    build("configure".to_owned())?;
    let mut round = 0;
    let [cold, added] = medians(context.rounds, [false, true], |adds| {
        round = if adds { round } else { salt()? };
        let (seconds, compiled) =
            build(format!("instances|{round}|{EIGHT}{}", if adds { "|6" } else { "" }))?;
        ensure!(if adds { compiled == 2 } else { compiled > 16 }, "there were {compiled} compiles");
        Ok(seconds)
    })?;
    let row = Row::new("One more instance of a template beside eight", Seconds(added));
    context.report(&row.against("the eight, cold", Seconds(cold)).target(Target::Ratio(0.25)));
    Ok(())
}

pub fn saved_images(context: &Context) -> Result<()> {
    let dir = context.fresh_dir("typed-saved")?;
    let task = |name: &str| Ok::<_, anyhow::Error>(format!("{name}|{}|{}", salt()?, dir.display()));
    let mut save = Command::new(env!("CARGO"));
    save.args(["run", "--locked", "--quiet", "--package=cargo-cuda-platform", "--target-dir"]);
    save.arg(context.root.join("target")).args(["--", "kernels", "--save", "--manifest-path"]);
    save.arg(context.fixture(FIXTURE).join("Cargo.toml")).current_dir(&context.root);
    save.env("CARGO_TARGET_DIR", context.dir.join(FIXTURE));
    script(context, save, &task("saved")?)?;
    script(context, check(context), &task("configure")?)?;

    let [configure, saved] = medians(21, ["configure", "saved"], |name| {
        let mut cargo = check(context);
        // Without a compiler, only the saved images can make the build succeed.
        cargo.envs((name == "saved").then_some(("CUDA_PLATFORM_HOST_COMPILER", "/no/c++")));
        Ok(script(context, cargo, &task(name)?)?.0)
    })?;
    let row =
        Row::new("The build script of `examples/scale` with its saved images", Seconds(saved));
    context.report(&row.against("`configure()`", Seconds(configure)).target(Target::Ratio(2.0)));
    Ok(())
}
