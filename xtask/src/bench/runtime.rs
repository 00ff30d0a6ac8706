//! What the runtime crate costs a program at its start, and what its NVRTC cache saves.

use std::process::Command;

use anyhow::{Context as _, Result};

use super::{Context, Figure, Row, Target, medians, time};

pub fn run(context: &Context) -> Result<()> {
    let target = context.dir.join("runtime");
    time(context.cargo("build", "runtime", &target).arg("--release"))?;
    let program = |name: &str| Command::new(target.join("release").join(name));

    let [empty, linked] =
        medians(501, ["empty", "linked"], |name| Ok(time(&mut program(name))?.wall))?;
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
    let [first, second] = medians(7, [true, false], |is_first| {
        if is_first {
            context.fresh_dir("runtime-home")?;
        }
        get_kernel()
    })?;
    let row = Row::new(format!("Second start: a run-time kernel {how}"), Figure::Seconds(second));
    context
        .report(&row.against("its first start", Figure::Seconds(first)).target(Target::Ratio(0.1)));
    Ok(())
}
