//! The 11 files that candle-kernels builds as PTX, with each builder's API.

use anyhow::{Result, ensure};

use super::candle::Candle;
use super::setup::{BINDGEN_CUDA, Bench, CUDAFORGE, ONE_ARCH, OURS};
use crate::bench::Figure::Seconds;
use crate::bench::{Context, Row, Target, medians};

pub fn run(context: &Context) -> Result<()> {
    let bench = Bench::new(context, "ptx")?;
    let sources = Candle::fetch(&bench)?.ptx;
    let best = bench.best_settings();
    let best: Vec<_> = best.iter().map(|(name, value)| (*name, value.as_str())).collect();
    let sides: [(&str, &[_]); 6] = [
        (CUDAFORGE, &[]),
        (CUDAFORGE, &best),
        (BINDGEN_CUDA, &[]),
        (BINDGEN_CUDA, &best),
        (OURS, &[("BENCH_SPLIT", "false")]),
        (OURS, &[]),
    ];
    let [peers @ .., unsplit, cold] = medians(context.rounds, sides, |(package, settings)| {
        bench.empty_cache()?;
        let report = bench.build(package, &sources, &[&ONE_ARCH, settings].concat())?;
        ensure!(report.files("ptx")?.len() == sources.len(), "{package} did not build every file");
        report.get("seconds")
    })?;

    let what = format!("candle's {} PTX files, cold, {} cores", sources.len(), bench.cores);
    for (peer, seconds) in ["cudaforge 0.1.6", "bindgen_cuda 0.1.6"].iter().zip(peers.chunks(2)) {
        // The peers' defaults give nvcc's own code, and so do we without splitting.
        for (ours, how, theirs, settings) in [
            (cold, "", seconds[0], "defaults"),
            (cold, "", seconds[1], "best settings"),
            (unsplit, ", not split", seconds[0], "defaults"),
        ] {
            let row = Row::new(format!("{what}{how}"), Seconds(ours));
            context.report(&row.against(format!("{peer} at its {settings}"), Seconds(theirs)));
        }
    }
    let row = Row::new("The same after `cargo clean`", Seconds(bench.cached(&sources, &ONE_ARCH)?));
    context.report(&row.against("our cold build", Seconds(cold)).target(Target::Ratio(0.02)));
    Ok(())
}
