//! What `configure()` costs a build script once the store is warm.

use std::process::Command;

use anyhow::{Context as _, Result};

use super::{Context, Figure, Row, Target, median, time};

pub fn run(context: &Context) -> Result<()> {
    let target = context.dir.join("configure");
    time(&mut context.cargo("build", "configure", &target))?;
    let host = time(Command::new("rustc").args(["--print", "host-tuple"]))?.stdout;
    let mut program = Command::new(target.join("debug/configure"));
    program
        .env("TARGET", host.trim())
        .env("HOST", host.trim())
        .env("OUT_DIR", context.fresh_dir("configure-out")?);

    let mut has_gpu = false;
    let mut measure = || {
        let output = time(&mut program)?.stdout;
        let (gpu, seconds) = output
            .lines()
            .next_back()
            .and_then(|line| line.split_once(' '))
            .context("no time was printed")?;
        has_gpu = gpu.parse()?;
        Ok(seconds.parse()?)
    };
    // The first call installs the toolkit and makes the test compile.
    measure()?;
    let seconds = median(21, measure)?;
    let (machine, limit) = if has_gpu { ("with a GPU", 0.150) } else { ("no GPU", 0.050) };
    let row = Row::new(format!("`configure()`, warm store, {machine}"), Figure::Seconds(seconds));
    context.report(&row.target(Target::AtMost(Figure::Seconds(limit))));
    Ok(())
}
