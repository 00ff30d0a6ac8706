//! All 26 files of candle-kernels for one architecture: unmodified, through the front, and ported.
//!
//! A side's time is that of `cargo build`, with the crate's dependencies already built.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use cuda_platform_core::layout::entries;
use cuda_platform_nvcc::{Cache, Stats};

use super::candle::{self, Candle, stem};
use super::same_code;
use super::setup::{Bench, CUDAFORGE, files_in};
use crate::bench::Figure::Seconds;
use crate::bench::{Context, Row, Target, Timing, median_runs, medians, time};

const PORTED: &str = "candle-ported";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Side {
    /// The crate as it is published, without us.
    Unmodified,
    /// The same, with cudaforge at its best settings.
    Tuned,
    /// The unmodified crate under `exec`.
    Front,
    Ported,
}

struct Run {
    timing: Timing,
    /// The longest chain of stages that must follow one another, if our cache saw the build.
    chain: f64,
}

struct Builds<'a> {
    bench: Bench<'a>,
    candle: Candle,
    /// The copy of the crate.
    dir: PathBuf,
    cli: PathBuf,
}

impl Builds<'_> {
    /// Builds `side` after a `cargo clean` of its package.
    fn build(&self, side: Side, profile: &str) -> Result<Timing> {
        let cargo = |launcher: Option<&Path>, subcommand: &str| {
            let mut command = Command::new(launcher.unwrap_or(env!("CARGO").as_ref()));
            command.args(launcher.map(|_| ["exec", "--", env!("CARGO")]).into_iter().flatten());
            command.args([subcommand, "--offline", "--profile", profile, "--package"]);
            if side == Side::Ported {
                command.arg(PORTED).current_dir(self.bench.context.fixture("kernels"));
                command
                    .env("CANDLE_KERNELS", self.dir.join("src"))
                    .env("CUDA_PLATFORM_ARCHS", "sm_90a");
            } else {
                // cudaforge turns this into sm_90a.
                command.arg(candle::PACKAGE).current_dir(&self.dir).env("CUDA_COMPUTE_CAP", "90");
            }
            command.envs(self.bench.variables()).env("CARGO", env!("CARGO"));
            command.env("CARGO_TARGET_DIR", &self.bench.target_dir).env_remove("RUSTC_WRAPPER");
            command
        };
        time(&mut cargo(None, "clean"))?;
        let mut build = cargo((side == Side::Front).then_some(&self.cli), "build");
        if side == Side::Tuned {
            build.envs(self.bench.best_settings());
        }
        time(&mut build)
    }

    fn cold(&self, side: Side) -> Result<Run> {
        if matches!(side, Side::Front | Side::Ported) {
            self.bench.empty_cache()?;
        }
        let timing = self.build(side, "dev")?;
        let chain = self.longest_chain(side, &Cache::at(&self.bench.home).stats());
        eprintln!("{side:?}: {:.1} s, {:.0} s of CPU", timing.wall, timing.cpu);
        if matches!(side, Side::Unmodified | Side::Front) {
            self.keep_outputs(side)?;
        }
        Ok(Run { timing, chain })
    }

    /// With one architecture, the stages of a file run one after another.
    fn longest_chain(&self, side: Side, stats: &Stats) -> f64 {
        let longest = |sources: &[PathBuf]| {
            let is_among =
                |source: &str| sources.iter().any(|path| stem(path) == stem(source.as_ref()));
            let misses = stats.last_misses.iter().filter(|miss| is_among(&miss.source));
            misses.map(|miss| miss.time).max().unwrap_or_default().as_secs_f64()
        };
        let (ptx, library) = (longest(&self.candle.ptx), longest(&self.candle.library));
        // candle's own script starts the library only when all PTX is done.
        if side == Side::Ported { ptx.max(library) } else { ptx + library }
    }

    fn outputs(&self, side: Side) -> PathBuf {
        self.bench.context.dir.join(format!("candle-{side:?}"))
    }

    /// Copies what the crate's build script made, each file named by its source.
    fn keep_outputs(&self, side: Side) -> Result<()> {
        let kept = self.bench.context.fresh_dir(&format!("candle-{side:?}"))?;
        let mut built = BTreeMap::new();
        for dir in entries(&self.bench.target_dir.join("debug/build")) {
            if stem(&dir).starts_with(candle::PACKAGE) {
                for file in ["ptx", "o"].iter().flat_map(|kind| files_in(&dir.join("out"), kind)) {
                    // cudaforge adds `-<hash>` to the name of an object.
                    built.insert(stem(&file).split('-').next().unwrap_or("").to_owned(), file);
                }
            }
        }
        ensure!(built.len() == 26, "candle's script made {} files, not 26", built.len());
        for (name, file) in built {
            fs::copy(&file, kept.join(name).with_extension(file.extension().unwrap_or_default()))?;
        }
        Ok(())
    }
}

pub fn run(context: &Context) -> Result<()> {
    let bench = Bench::new(context, "candle")?;
    let (candle, dir) = (Candle::fetch(&bench)?, context.fresh_dir("candle-kernels")?);
    candle.copy(&bench, &dir)?;
    for profile in ["dev", "release"] {
        time(bench.cargo("build").args(["--package", CUDAFORGE, "--profile", profile]))?;
    }
    // The first use of a toolkit includes a test compile.
    bench.front()?;
    let builds = Builds { bench, candle, dir, cli: context.cli()? };

    let (mut cleaned, mut in_release) = (0.0, 0.0);
    let sides = [Side::Unmodified, Side::Front, Side::Tuned, Side::Ported];
    let measure = |side| {
        let run = builds.cold(side)?;
        if side == Side::Front {
            let warm = |profile| Ok(builds.build(side, profile)?.wall);
            [cleaned, in_release] = medians(3, ["dev", "release"], warm)?;
        }
        Ok(run)
    };
    let [unmodified, front, tuned, ported] =
        median_runs(context.rounds, sides, measure, |run| run.timing.wall)?;

    let (files, cores) = (builds.candle.sources().count(), builds.bench.cores);
    let report = |what: &str, ours: f64, peer: &str, theirs: f64, target| {
        let row = Row::new(format!("candle's {files} files, {what}, {cores} cores"), Seconds(ours));
        context.report(&row.against(peer, Seconds(theirs)).target(target));
    };
    for (what, run, targets) in [
        ("ported, cold", &ported, [Target::Ratio(0.5), Target::Ratio(0.85)]),
        ("through the front, cold", &front, [Target::Ratio(0.75), Target::None]),
    ] {
        let Timing { wall, cpu, .. } = run.timing;
        report(what, wall, "the unmodified crate", unmodified.timing.wall, targets[0]);
        report(what, wall, "cudaforge at its best settings", tuned.timing.wall, targets[1]);
        let spread = cpu / cores as f64;
        let limit = format!(
            "the limit: CPU time over cores {}, longest chain {}",
            Seconds(spread),
            Seconds(run.chain)
        );
        report(what, wall, &limit, spread.max(run.chain), Target::Ratio(1.25));
    }
    for (what, wall) in
        [("after `cargo clean -p`", cleaned), ("in release after debug", in_release)]
    {
        let what = format!("through the front, {what}");
        report(&what, wall, "its cold build", front.timing.wall, Target::Ratio(0.03));
    }
    let [plain, through_front] = [Side::Unmodified, Side::Front].map(|side| builds.outputs(side));
    same_code::compare(&builds.bench, &builds.candle, &plain, &through_front)
}
