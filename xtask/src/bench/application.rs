//! The unmodified candle application: its cold build, its first start and its size in a bundle.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, anyhow, ensure};

use super::synced::Synced;
use super::{Context, Figure, Row, Target, Timing, medians, time};

/// Names the command line of the last release, to compare with.
const RELEASED: &str = "CUDA_PLATFORM_BENCH_RELEASED";

pub fn run(context: &Context) -> Result<()> {
    let has_gpu = Command::new("nvidia-smi").output().is_ok_and(|it| it.status.success());
    let Some(released) = std::env::var_os(RELEASED).filter(|_| has_gpu) else {
        context.remark("The candle application", &format!("skipped: needs a GPU and {RELEASED}"));
        return Ok(());
    };
    let source = context.root.join("tests/fixtures/crates/candle");
    let ours = Synced::new(&context.cli()?, &source, Some(context.fresh_dir("home-ours")?))?;
    let old = Synced::new(released.as_ref(), &source, Some(context.fresh_dir("home-old")?))?;
    let report = |what: &str, peer: &str, [ours, theirs]: [Figure; 2], most: f64| {
        context.report(&Row::new(what, ours).against(peer, theirs).target(Target::Ratio(most)));
    };
    let cold = medians(1, [&ours, &old], |it| Ok(time(it.cargo("build").arg("--release"))?.wall))?;
    report("Its cold build", "the last release", cold.map(Figure::Seconds), 1.1);

    let warm = context.fresh_dir("driver-cache-warm")?;
    let from_ptx = start(&old, &warm)?;
    context.report(&Row::new("Its first start, from PTX", Figure::Seconds(from_ptx.wall)));
    let starts = medians(7, [true, false], |is_ours| {
        let empty = context.fresh_dir("driver-cache-empty")?;
        let ran = if is_ours { start(&ours, &empty)? } else { start(&old, &warm)? };
        ensure!(ran.stdout == from_ptx.stdout && ran.stdout.contains("Cuda"), "{}", ran.stdout);
        Ok(ran.wall)
    })?;
    report("Its first start", "its second from PTX", starts.map(Figure::Seconds), 1.25);

    let [ours, old] = std::thread::scope(|scope| {
        let threads = [&ours, &old].map(|project| scope.spawn(|| bundled_size(project)));
        threads.map(|thread| thread.join().map_err(|_| anyhow!("a thread has panicked"))?)
    });
    report("Its size in a bundle for 80,90", "the last release", [ours?, old?], 0.6);
    Ok(())
}

fn start(project: &Synced, driver_cache: &Path) -> Result<Timing> {
    let program = project.path("target/release/uses-candle");
    time(Command::new(program).env("CUDA_CACHE_PATH", driver_cache))
}

fn bundled_size(project: &Synced) -> Result<Figure> {
    // The last release would keep the objects of the build before.
    time(project.cargo("clean").args(["--release", "--package=candle-kernels"]))?;
    let bundled = time(project.cli("bundle").arg("dist").env("CUDA_PLATFORM_ARCHS", "80,90"))?;
    eprintln!("{}", bundled.stdout);
    Ok(Figure::Bytes(project.path("dist/uses-candle").metadata()?.len() as f64))
}
