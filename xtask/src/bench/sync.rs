//! The time that `cargo cuda-platform sync` takes when it has nothing to do.

use anyhow::Result;

use super::synced::Synced;
use super::{Context, Figure, Row, Target, medians, time};

const RUNS: usize = 11;

pub fn run(context: &Context) -> Result<()> {
    let candle = context.root.join("tests/fixtures/crates/candle");
    let project = Synced::new(&context.cli()?, &candle, None)?;
    let [whole, tree] = medians(RUNS, [true, false], |is_sync| {
        Ok(time(&mut if is_sync { project.cli("sync") } else { project.cargo("tree") })?.wall)
    })?;
    let own = Figure::Seconds((whole - tree).max(0.0));
    let limit = Target::AtMost(Figure::Seconds(0.3));
    context
        .report(&Row::new("`sync` with nothing to do, less one `cargo tree`", own).target(limit));
    context.report(&Row::new("`sync` with nothing to do, in all", Figure::Seconds(whole)));
    Ok(())
}
