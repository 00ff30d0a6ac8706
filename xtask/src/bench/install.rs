//! A first install into an empty store, beside pip alone fetching the same wheels.

use std::fs;
use std::process::Command;

use anyhow::{Context as _, Result};

use super::{Context, Figure, Row, Target, medians, time};

const FIXTURE: &str = "bindings";

/// One run of the `install` crate.
struct Install {
    seconds: f64,
    /// The peak memory of our process, without pip's.
    peak_bytes: f64,
    requirements: String,
}

pub fn run(context: &Context) -> Result<()> {
    // Build scripts are not optimised, so neither is this.
    let target = context.dir.join(FIXTURE);
    time(context.cargo("build", FIXTURE, &target).args(["--package", "install"]))?;
    let install = |features: &[&str]| -> Result<Install> {
        let mut command = Command::new(target.join("debug/install"));
        command.args(features).env("CUDA_PLATFORM_HOME", context.fresh_dir("install")?);
        for (name, value) in [("SOURCE", "managed"), ("CHANNELS", "pip"), ("VERSION", "13.0")] {
            command.env(format!("CUDA_PLATFORM_{name}"), value);
        }
        let timing = time(&mut command)?;
        let (peak, requirements) = timing.stdout.split_once('\n').context("it printed nothing")?;
        Ok(Install {
            seconds: timing.wall,
            peak_bytes: peak.parse::<f64>()? * 1024.0,
            requirements: requirements.to_owned(),
        })
    };

    // The first run also warms any cache between here and the index, for both sides.
    let small = install(&["kernels"])?;
    let pip_alone = || {
        let dir = context.fresh_dir("install")?;
        fs::write(dir.join("pins.txt"), &small.requirements)?;
        let mut pip = Command::new("pip3");
        pip.args([
            "install",
            "--quiet",
            "--no-cache-dir",
            "--no-compile",
            "--no-deps",
            "--require-hashes",
        ]);
        Ok(time(
            pip.args(["--target=site", "-r", "pins.txt"]).current_dir(&dir).env("TMPDIR", &dir),
        )?
        .wall)
    };
    let with_ours = || Ok(install(&["kernels"])?.seconds);
    let sides: [&dyn Fn() -> Result<f64>; 2] = [&with_ours, &pip_alone];
    let [ours, bare] = medians(5, sides, |side| side())?;
    let row = Row::new("First install of CUDA 13.0's compiler", Figure::Seconds(ours));
    context.report(&row.against("pip alone", Figure::Seconds(bare)).target(Target::Ratio(1.2)));

    let large = install(&["kernels", "cublas"])?;
    context.fresh_dir("install")?;
    let row = Row::new(
        "Peak memory of an install with cuBLAS, five times the size",
        Figure::Bytes(large.peak_bytes),
    );
    context.report(
        &row.against("the compiler alone", Figure::Bytes(small.peak_bytes))
            .target(Target::Ratio(1.2)),
    );
    Ok(())
}
