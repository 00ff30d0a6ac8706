//! What the link front and its lazy libraries cost.

use std::fs;
use std::process::Command;

use anyhow::{Context as _, Result};

use super::synced::Synced;
use super::{Context, Figure, Row, Target, medians, time};

pub fn lazy(context: &Context) -> Result<()> {
    let (cli, source) = (context.cli()?, context.fixture("lazy"));
    let (empty, linked) = (Synced::new(&cli, &source, None)?, Synced::new(&cli, &source, None)?);
    time(empty.cargo("build").arg("--release"))?;
    time(linked.cargo("build").args(["--release", "--features=libraries"]))?;
    let program = |project: &Synced| Command::new(project.path("target/release/lazy"));

    let printed = time(program(&linked).arg("compare"))?.stdout;
    let (ours, dynamic) = printed.split_once(' ').context("the program printed no figures")?;
    let row = Row::new("A call through a lazy library", Figure::Seconds(ours.parse()?));
    let row = row.against("a dynamic call", Figure::Seconds(dynamic.parse()?));
    context.report(&row.target(Target::Ratio(1.05)));

    let [ours, least] = medians(501, [&linked, &empty], |it| Ok(time(&mut program(it))?.wall))?;
    let row = Row::new("Start of a program that links cuBLAS", Figure::Seconds(ours));
    let row = row.against("an empty program", Figure::Seconds(least));
    context.report(&row.target(Target::AtMost(Figure::Seconds(least + 2e-3))));

    let [ours, without] = relink(&empty, 41)?;
    let row = Row::new("Relinking a hello-world", Figure::Seconds(ours));
    let row = row.against("without the front", Figure::Seconds(without));
    context.report(&row.target(Target::AtMost(Figure::Seconds(without + 10e-3))));
    Ok(())
}

pub fn candle(context: &Context) -> Result<()> {
    let source = context.root.join("tests/fixtures/crates/candle");
    let [ours, without] = relink(&Synced::new(&context.cli()?, &source, None)?, 11)?;
    let row = Row::new("Relinking the candle application", Figure::Seconds(ours));
    let row = row.against("without the front", Figure::Seconds(without));
    context.report(&row.target(Target::Ratio(1.15)));
    Ok(())
}

/// The time of a build after an edit of `main.rs`, with the front and without.
fn relink(project: &Synced, runs: usize) -> Result<[f64; 2]> {
    time(&mut project.cargo("build"))?;
    // Another `linker` would have cargo build everything again, so the file behind the name changes.
    let [linker, front] = ["cc", "front"].map(|it| project.path(".cargo/cuda-platform").join(it));
    fs::copy(&linker, &front)?;
    let main = project.path("src/main.rs");
    medians(runs, [front.as_path(), "/usr/bin/cc".as_ref()], |program| {
        cuda_platform_core::files::symlink(program, &linker)?;
        fs::write(&main, fs::read_to_string(&main)? + "\n")?;
        Ok(time(&mut project.cargo("build"))?.wall)
    })
}
