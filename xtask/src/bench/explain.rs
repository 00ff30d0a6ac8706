//! The time that `cargo cuda-platform explain` takes, with the toolkit installed.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::{Context, Figure, Row, Target, median, time};

const RUNS: usize = 11;
const LIMIT: Target = Target::AtMost(Figure::Seconds(0.3));

pub fn run(context: &Context) -> Result<()> {
    let cargo = |dir: &Path, args: &[&str]| {
        let mut command = Command::new(env!("CARGO"));
        command.current_dir(dir).args(args);
        command
    };
    let program = context.cli()?;
    let explain = |dir: &Path| -> Result<f64> {
        let cli = |subcommand: &str| {
            let mut command = Command::new(&program);
            time(command.arg(subcommand).current_dir(dir).env("CARGO", env!("CARGO")))
        };
        cli("fetch")?;
        median(RUNS, || Ok(cli("explain")?.wall))
    };

    // The benchmarks' own folder is inside the workspace.
    let outside = explain(tempfile::tempdir()?.path())?;
    context
        .report(&Row::new("`explain` outside a project", Figure::Seconds(outside)).target(LIMIT));

    let project = context.root.join("examples/saxpy");
    let whole = explain(&project)?;
    let tree =
        median(RUNS, || Ok(time(&mut cargo(&project, &["tree", "--edges=normal,build"]))?.wall))?;
    let own = Figure::Seconds((whole - tree).max(0.0));
    context
        .report(&Row::new("`explain` in the saxpy example, less `cargo tree`", own).target(LIMIT));
    context.report(&Row::new("`explain` in the saxpy example, in all", Figure::Seconds(whole)));
    Ok(())
}
