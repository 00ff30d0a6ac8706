//! What the cache saves the slowest crates: on a new machine through a pack, and after a clean.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use cuda_platform_core::files::{walk, write_atomic};
use cuda_platform_nvcc::Cache;

use super::synced::Synced;
use super::{Context, Figure, Row, Target, time};

pub fn after_cleans(context: &Context) -> Result<()> {
    let (fixture, cut) =
        (context.root.join("tests/fixtures/crates/attention"), context.fresh_dir("attention")?);
    for file in walk(&fixture)? {
        write_atomic(&cut.join(&file), fs::read(fixture.join(&file))?)?;
    }
    time(Command::new("sh").arg("cut.sh").current_dir(&cut))?;
    after_a_clean(context, &cut, "candle-flash-attn", "flash")?;
    if std::thread::available_parallelism()?.get() < 8 {
        context.remark("mistralrs-quant after a clean", "skipped: it needs 8 cores");
        return Ok(());
    }
    after_a_clean(context, &context.fixture("mistralrs-quant"), "mistralrs-quant", "quant")
}

/// The crate in `source` depends on `package` only with `feature`.
fn after_a_clean(context: &Context, source: &Path, package: &str, feature: &str) -> Result<()> {
    let project = Synced::new(&context.cli()?, source, Some(context.fresh_dir("pack-clean")?))?;
    let build = |features: &str| {
        let mut cargo = project.cargo("build");
        anyhow::Ok(time(cargo.args(["--no-default-features", "--features", features]))?.wall)
    };
    build("")?;
    let cold = build(feature)?;
    time(project.cargo("clean").args(["--package", package]))?;
    let row = Row::new(format!("{package} after a clean"), Figure::Seconds(build(feature)?));
    context.report(&row.against("cold", Figure::Seconds(cold)).target(Target::Ratio(0.03)));
    Ok(())
}

pub fn on_a_new_machine(context: &Context) -> Result<()> {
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
