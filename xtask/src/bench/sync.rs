//! The time that `cargo cuda-platform sync` takes when it has nothing to do.

use std::fs;
use std::process::Command;

use anyhow::Result;

use super::{Context, Figure, Row, Target, medians, time};

const RUNS: usize = 11;

pub fn run(context: &Context) -> Result<()> {
    // The benchmarks' own folder is inside the workspace.
    let project = tempfile::tempdir()?;
    let fixture = context.root.join("tests/fixtures/crates/candle");
    fs::create_dir(project.path().join("src"))?;
    for file in ["Cargo.toml", "src/main.rs"] {
        fs::copy(fixture.join(file), project.path().join(file))?;
    }
    let program = context.cli()?;
    let run = |program: &std::path::Path, args: &[&str]| {
        let mut command = Command::new(program);
        command.args(args).current_dir(&project).env("CARGO", env!("CARGO"));
        Ok(time(&mut command)?.wall)
    };
    let (sync, tree) = ((&*program, &["sync"][..]), (env!("CARGO").as_ref(), &["tree"][..]));
    run(sync.0, sync.1)?;
    let [whole, tree] = medians(RUNS, [sync, tree], |(program, args)| run(program, args))?;
    let own = Figure::Seconds((whole - tree).max(0.0));
    let limit = Target::AtMost(Figure::Seconds(0.3));
    context
        .report(&Row::new("`sync` with nothing to do, less one `cargo tree`", own).target(limit));
    context.report(&Row::new("`sync` with nothing to do, in all", Figure::Seconds(whole)));
    Ok(())
}
