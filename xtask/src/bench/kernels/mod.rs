//! Compiling kernels, beside cudaforge, bindgen_cuda and sccache.
//!
//! Each builder runs in a real build script, unoptimised as cargo builds it, with the same nvcc,
//! flags and architecture. The scripts time themselves, so that rustc's work is not counted.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context as _, Result, ensure};

use super::Figure::{Bytes, Seconds};
use super::{Context, Row, Target, median, medians, time};

const FIXTURE: &str = "kernels";
const OURS: &str = "with-ours";
const PEERS: [(&str, &str); 2] =
    [("with-cudaforge", "cudaforge 0.1.6"), ("with-bindgen-cuda", "bindgen_cuda 0.1.6")];

/// The newest architecture to which no peer adds a suffix.
const ARCH: &str = "89";

/// What a build script wrote about its run.
struct Report(HashMap<String, String>);

impl Report {
    fn get<T: std::str::FromStr>(&self, key: &str) -> Result<T> {
        self.0
            .get(key)
            .and_then(|value| value.parse().ok())
            .with_context(|| format!("the build script reported no {key}"))
    }

    /// The outputs that end in `extension`.
    fn files(&self, extension: &str) -> Result<Vec<PathBuf>> {
        files_in(&self.get::<PathBuf>("out_dir")?, extension)
    }
}

fn files_in(dir: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let mut files =
        fs::read_dir(dir)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|path| path.extension().is_some_and(|found| found == extension));
    files.sort();
    Ok(files)
}

struct Bench<'a> {
    context: &'a Context,
    target_dir: PathBuf,
    /// What makes every builder use one toolkit.
    toolkit: Vec<(&'static str, OsString)>,
}

impl<'a> Bench<'a> {
    /// Lets cuda-platform choose the toolkit, and then pins it.
    fn new(context: &'a Context) -> Result<Self> {
        let mut bench =
            Self { context, target_dir: context.dir.join(FIXTURE), toolkit: Vec::new() };
        let report = bench.build(OURS, &bench.small_kernels(1)?, &[])?;
        let (root, nvcc): (PathBuf, PathBuf) = (report.get("root")?, report.get("nvcc")?);
        let inherited = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths(
            nvcc.parent().map(Path::to_owned).into_iter().chain(env::split_paths(&inherited)),
        )?;
        eprintln!("using {}", nvcc.display());
        bench.toolkit = vec![
            ("CUDA_PLATFORM_ROOT", root.clone().into()),
            ("CUDA_PATH", root.into()),
            ("NVCC", nvcc.into()),
            ("PATH", path),
        ];
        bench.empty_cache()?;
        bench.toolkit.push(("CUDA_PLATFORM_HOME", context.dir.join("kernels-home").into()));
        Ok(bench)
    }

    fn cargo(&self, subcommand: &str) -> Command {
        self.context.cargo(subcommand, FIXTURE, &self.target_dir)
    }

    fn empty_cache(&self) -> Result<()> {
        self.context.fresh_dir("kernels-home").map(drop)
    }

    /// Builds `package` after a `cargo clean` of it.
    fn build(&self, package: &str, sources: &[PathBuf], vars: &[(&str, &str)]) -> Result<Report> {
        let dir = self.context.fresh_dir("kernels-run")?;
        let (list, report) = (dir.join("sources"), dir.join("report"));
        fs::write(
            &list,
            sources.iter().map(|path| format!("{}\n", path.display())).collect::<String>(),
        )?;
        time(self.cargo("clean").args(["--package", package]))?;
        let mut build = self.cargo("build");
        build.args(["--package", package]).env("BENCH_SOURCES", list).env("BENCH_REPORT", &report);
        time(build.envs(self.toolkit.iter().cloned()).envs(vars.iter().copied()))?;
        let text = fs::read_to_string(report)?;
        Ok(Report(
            text.lines()
                .filter_map(|line| line.split_once('='))
                .map(|(key, value)| (key.to_owned(), value.to_owned()))
                .collect(),
        ))
    }

    /// The median time of the kernel step when the cache has everything.
    fn cached(&self, sources: &[PathBuf], vars: &[(&str, &str)]) -> Result<f64> {
        median(3, || {
            let report = self.build(OURS, sources, vars)?;
            ensure!(report.get::<usize>("compiled")? == 0, "a cached build compiled something");
            report.get("kernel_step")
        })
    }

    /// The 11 files that candle-kernels builds as PTX.
    fn candle(&self) -> Result<Vec<PathBuf>> {
        let metadata: serde_json::Value =
            serde_json::from_str(&time(self.cargo("metadata").arg("--format-version=1"))?.stdout)?;
        let package = metadata["packages"]
            .as_array()
            .into_iter()
            .flatten()
            .find(|package| package["name"] == "candle-kernels");
        let manifest = package
            .and_then(|package| package["manifest_path"].as_str())
            .context("cargo does not list candle-kernels")?;
        let mut files = files_in(&Path::new(manifest).with_file_name("src"), "cu")?;
        files.retain(|path| !path.ends_with("mmvq_gguf.cu"));
        ensure!(files.len() == 11, "candle-kernels has {} files for PTX", files.len());
        Ok(files)
    }

    fn small_kernels(&self, count: usize) -> Result<Vec<PathBuf>> {
        let dir = self.context.fresh_dir("kernels-small")?;
        fs::write(
            dir.join("scale.cuh"),
            "__device__ inline float scale(float x, int by) { return x * by; }\n",
        )?;
        let write = |n| {
            let path = dir.join(format!("k{n}.cu"));
            fs::write(
                &path,
                format!(
                    "#include \"scale.cuh\"\n\
                     __global__ void k(float *x) {{ *x = scale(*x, {n}); }}\n"
                ),
            )?;
            Ok(path)
        };
        (0..count).map(write).collect()
    }

    /// The program that measures on the GPU, or `None` after a row that says there is none.
    fn gpu(&self, what: &str) -> Result<Option<PathBuf>> {
        time(self.cargo("build").args(["--package", "gpu"]))?;
        let program = self.target_dir.join("debug/gpu");
        let present = time(Command::new(&program).arg("present")).is_ok();
        if !present {
            self.context.skip(what, "needs a GPU");
        }
        Ok(present.then_some(program))
    }
}

/// A private sccache server, which is stopped when this is dropped.
struct Sccache {
    program: PathBuf,
    vars: [(&'static str, String); 3],
}

impl Sccache {
    /// Takes sccache from `PATH`, else from conda-forge.
    fn start(context: &Context) -> Result<Self> {
        let prefix = context.dir.join("sccache");
        let on_path = env::split_paths(&env::var_os("PATH").unwrap_or_default())
            .map(|dir| dir.join("sccache"))
            .find(|path| path.is_file());
        let program = on_path.unwrap_or_else(|| prefix.join("bin/sccache"));
        if !program.exists() {
            time(
                Command::new("micromamba")
                    .args([
                        "create",
                        "-y",
                        "--override-channels",
                        "-c",
                        "conda-forge",
                        "sccache",
                        "-p",
                    ])
                    .arg(prefix),
            )?;
        }
        let dir = context.fresh_dir("sccache-data")?;
        let text = |path: &Path| path.display().to_string();
        let vars = [
            ("CUDA_PLATFORM_LAUNCHER", text(&program)),
            ("SCCACHE_DIR", text(&dir)),
            ("SCCACHE_SERVER_UDS", text(&dir.with_extension("socket"))),
        ];
        let sccache = Self { program, vars };
        sccache.ask("--start-server")?;
        Ok(sccache)
    }

    fn ask(&self, flag: &str) -> Result<String> {
        Ok(time(Command::new(&self.program).arg(flag).envs(self.vars.clone()))?.stdout)
    }
}

impl Drop for Sccache {
    fn drop(&mut self) {
        let _ = self.ask("--stop-server");
    }
}

const ONE_ARCH: [(&str, &str); 2] = [("CUDA_COMPUTE_CAP", ARCH), ("CUDA_PLATFORM_ARCHS", ARCH)];

/// candle's PTX from nothing, and again after `cargo clean`.
pub fn candle(context: &Context) -> Result<()> {
    let bench = Bench::new(context)?;
    let (sources, cores) = (bench.candle()?, std::thread::available_parallelism()?.get());
    let report = bench.build(OURS, &sources, &ONE_ARCH)?;
    ensure!(report.get::<usize>("compiled")? == sources.len(), "the cold build was not cold");
    let (cold, cached) = (report.get("seconds")?, bench.cached(&sources, &ONE_ARCH)?);

    let targets = [Target::Ratio(if cores >= 16 { 0.5 } else { 0.7 }), Target::None];
    for ((package, peer), target) in PEERS.into_iter().zip(targets) {
        let theirs = bench.build(package, &sources, &ONE_ARCH)?;
        ensure!(theirs.files("ptx")?.len() == sources.len(), "{peer} did not build every file");
        let row = Row::new(format!("candle's 11 files to PTX, cold, {cores} cores"), Seconds(cold));
        context.report(&row.against(peer, Seconds(theirs.get("seconds")?)).target(target));
    }
    let what = "The same after `cargo clean`";
    let row = || Row::new(what, Seconds(cached));
    context.report(
        &row()
            .against("our cold build", Seconds(report.get("kernel_step")?))
            .target(Target::Ratio(0.02)),
    );

    let Ok(sccache) = Sccache::start(context).inspect_err(|error| eprintln!("{error:#}")) else {
        context.skip(
            &format!("{what}, against sccache"),
            "sccache is not on PATH and micromamba could not install it",
        );
        return Ok(());
    };
    let vars: Vec<(&str, &str)> =
        sccache.vars.iter().map(|(name, value)| (*name, value.as_str())).chain(ONE_ARCH).collect();
    let through_sccache = || {
        bench.empty_cache().and_then(|()| bench.build(OURS, &sources, &vars)?.get("kernel_step"))
    };
    through_sccache()?;
    let warm = median(3, through_sccache)?;
    eprintln!("{}", sccache.ask("--show-stats")?);
    context.report(&row().against("a warm sccache", Seconds(warm)).target(Target::Ratio(1.0)));
    Ok(())
}

/// The CPU time to compile the build-dependency itself.
pub fn dependency(context: &Context) -> Result<()> {
    let cpu = |package| -> Result<_> {
        let mut build = context.cargo("build", FIXTURE, &context.fresh_dir("kernels-dependency")?);
        // Cargo would compile ours incrementally for being a path dependency, which no user's is.
        Ok(time(build.args(["--package", package]).env("CARGO_INCREMENTAL", "0"))?.cpu)
    };
    time(&mut context.cargo("fetch", FIXTURE, &context.dir))?;
    let [ours, theirs @ ..] = medians(5, [OURS, PEERS[0].0, PEERS[1].0], cpu)?;
    let targets = [Target::Ratio(0.5), Target::None];
    for (((_, peer), seconds), target) in PEERS.into_iter().zip(theirs).zip(targets) {
        context.report(
            &Row::new("Compiling the build-dependency, CPU time", Seconds(ours))
                .against(peer, Seconds(seconds))
                .target(target),
        );
    }
    Ok(())
}

/// How the time and memory of a cached build grow with the number of kernels.
pub fn scale(context: &Context) -> Result<()> {
    let bench = Bench::new(context)?;
    let sources = bench.small_kernels(500)?;
    let cold = bench.build(OURS, &sources, &ONE_ARCH)?;
    let (few, many) =
        (bench.cached(&sources[..50], &ONE_ARCH)?, bench.cached(&sources, &ONE_ARCH)?);
    context.report(
        &Row::new("500 cached kernels", Seconds(many))
            .against("50 of them", Seconds(few))
            .target(Target::Ratio(10.0)),
    );
    let peak = cold.get::<f64>("peak")?.max(bench.build(OURS, &sources, &ONE_ARCH)?.get("peak")?);
    ensure!(peak > 0.0, "this system does not tell a process's peak memory");
    context.report(
        &Row::new("The build script's peak memory, 500 kernels", Bytes(peak))
            .target(Target::AtMost(Bytes(100e6))),
    );
    Ok(())
}

/// Loading candle's kernels with the driver's own cache off, as at a program's first start.
pub fn first_start(context: &Context) -> Result<()> {
    let (bench, what) = (Bench::new(context)?, "Loading candle's kernels at first start");
    let Some(gpu) = bench.gpu(what)? else { return Ok(()) };
    let sources = bench.candle()?;
    let load = |files: Vec<PathBuf>| -> Result<_> {
        ensure!(files.len() == sources.len(), "not every file was built");
        let timing =
            time(Command::new(&gpu).arg("load").args(files).env("CUDA_CACHE_DISABLE", "1"))?;
        Ok((Seconds(timing.stdout.trim().parse()?), Seconds(timing.wall)))
    };
    let ours = load(bench.build(OURS, &sources, &[("BENCH_FATBIN", "1")])?.files("fatbin")?)?;
    let theirs = load(bench.build(PEERS[0].0, &sources, &ONE_ARCH)?.files("ptx")?)?;
    context.report(
        &Row::new(what, ours.0).against("cudaforge's PTX", theirs.0).target(Target::Ratio(0.01)),
    );
    context.report(
        &Row::new("The same with the program's start and its context", ours.1)
            .against("cudaforge's PTX", theirs.1),
    );
    Ok(())
}

/// The speed of kernels built with the front end split, which decides whether that is the default.
pub fn split(context: &Context) -> Result<()> {
    let bench = Bench::new(context)?;
    let Some(gpu) = bench.gpu("Kernel speed with split compilation")? else { return Ok(()) };
    let sources = bench.candle()?;
    let build = |split: &str| -> Result<_> {
        let report =
            bench.build(OURS, &sources, &[("BENCH_FATBIN", "1"), ("BENCH_SPLIT", split)])?;
        let kept = context.fresh_dir(&format!("kernels-split-{split}"))?;
        for file in report.files("fatbin")? {
            fs::copy(&file, kept.join(file.file_name().unwrap_or_default()))?;
        }
        Ok((kept, Seconds(report.get("kernel_step")?)))
    };
    let (whole, split) = (build("false")?, build("true")?);
    context.report(
        &Row::new("candle's 11 fatbins, cold, split", split.1).against("not split", whole.1),
    );
    for line in time(Command::new(gpu).arg("speed").args([whole.0, split.0]))?.stdout.lines() {
        let [name, whole, split] = line.split(' ').collect::<Vec<_>>()[..] else { continue };
        let row = Row::new(format!("`{name}`, split"), Seconds(split.parse()?));
        context
            .report(&row.against("not split", Seconds(whole.parse()?)).target(Target::Ratio(1.02)));
    }
    Ok(())
}
