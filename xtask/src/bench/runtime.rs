//! What the runtime crate costs a program at its start, and what its NVRTC cache saves.

use std::process::Command;

use anyhow::{Context as _, Result};

use super::{Context, Figure, Row, Target, median, time};

pub fn run(context: &Context) -> Result<()> {
    let target = context.dir.join("runtime");
    time(context.cargo("build", "runtime", &target).arg("--release"))?;
    let program = |name: &str| Command::new(target.join("release").join(name));

    let start = |name| median(501, || Ok(time(&mut program(name))?.wall));
    let (empty, linked) = (start("empty")?, start("linked")?);
    let row =
        Row::new("Start of a program that links the crate and cudart", Figure::Seconds(linked));
    let row = row.against("an empty program", Figure::Seconds(empty));
    context.report(&row.target(Target::AtMost(Figure::Seconds(empty + 1e-3))));

    let (home, mut how) = (context.fresh_dir("runtime-home")?, String::new());
    let mut get_kernel = || {
        let mut command = program("linked");
        command.arg("kernel").env("CUDA_PLATFORM_HOME", &home);
        let printed = time(&mut command)?.stdout;
        let (seconds, word) = printed.trim().split_once(' ').context("no time was printed")?;
        how = word.to_owned();
        Ok(seconds.parse()?)
    };
    let first = median(7, || context.fresh_dir("runtime-home").and_then(|_| get_kernel()))?;
    let second = median(7, get_kernel)?;
    let row = Row::new(format!("Second start: a run-time kernel {how}"), Figure::Seconds(second));
    context
        .report(&row.against("its first start", Figure::Seconds(first)).target(Target::Ratio(0.1)));
    Ok(())
}
