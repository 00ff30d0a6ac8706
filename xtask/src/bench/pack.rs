//! What a pack of cache entries saves a new machine, with candle's kernels.

use std::fs;

use anyhow::Result;
use cuda_platform_core::files::walk;
use cuda_platform_nvcc::Cache;

use super::synced::Synced;
use super::{Context, Figure, Row, Target, time};

pub fn run(context: &Context) -> Result<()> {
    let (cli, source) = (context.cli()?, context.fixture("candle-kernels"));
    let pack = context.fresh_dir("pack")?.join("kernels.pack");
    let machine = |name: &str| {
        let home = context.fresh_dir(name)?;
        let project = Synced::new(&cli, &source, Some(home.clone()))?;
        // cudaforge is all that candle-kernels depends on, and is not what is timed.
        time(project.cargo("build").arg("--no-default-features"))?;
        anyhow::Ok((project, Cache::at(&home)))
    };
    let (first, _) = machine("pack-first")?;
    let cold = time(&mut first.cargo("build"))?.wall;
    time(first.cli("cache").arg("export").arg(&pack))?;
    let build_dir = first.path("target/debug/build");
    let is_output = |file: &std::path::PathBuf| {
        file.to_string_lossy().starts_with("candle-kernels-")
            && file.iter().any(|part| part == "out")
    };
    let outputs = walk(&build_dir)?.into_iter().filter(is_output);
    let outputs: u64 =
        outputs.flat_map(|it| fs::metadata(build_dir.join(it))).map(|it| it.len()).sum();

    let (second, cache) = machine("pack-second")?;
    let imported = time(second.cli("cache").arg("import").arg(&pack))?.wall;
    let built = time(&mut second.cargo("build"))?.wall;
    eprintln!("import {imported:.1} s, build {built:.1} s, {:?}", cache.stats().last_misses.last());
    let row = Row::new("candle-kernels, import and build", Figure::Seconds(imported + built));
    context.report(&row.against("cold", Figure::Seconds(cold)).target(Target::Ratio(0.05)));
    let row = Row::new("Its pack", Figure::Bytes(pack.metadata()?.len() as f64));
    context.report(
        &row.against("its outputs", Figure::Bytes(outputs as f64)).target(Target::Ratio(1.0)),
    );
    Ok(())
}
