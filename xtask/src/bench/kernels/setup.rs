//! One toolkit for every side, and build scripts that time themselves.
//!
//! Each builder runs in a real build script, unoptimised as cargo builds it. The script reports its
//! own time, so that rustc's work is not counted.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use anyhow::{Context as _, Result, ensure};
use cuda_platform_core::Release;
use cuda_platform_core::layout::entries;
use cuda_platform_nvcc::Cache;

use crate::bench::{Context, median, time};

pub const FIXTURE: &str = "kernels";

/// The fixture's packages, one for each builder.
pub const OURS: &str = "with-ours";
pub const CUDAFORGE: &str = "with-cudaforge";
pub const BINDGEN_CUDA: &str = "with-bindgen-cuda";

/// sm_89 is the newest architecture to which no peer adds a suffix.
pub const ONE_ARCH: [(&str, &str); 2] = [("CUDA_COMPUTE_CAP", "89"), ("CUDA_PLATFORM_ARCHS", "89")];

/// What a build script wrote about its run.
pub struct Report(HashMap<String, String>);

impl Report {
    pub fn get<T: std::str::FromStr>(&self, key: &str) -> Result<T> {
        let value = self.0.get(key).and_then(|value| value.parse().ok());
        value.with_context(|| format!("the build script reported no {key}"))
    }

    /// The outputs that end in `extension`.
    pub fn files(&self, extension: &str) -> Result<Vec<PathBuf>> {
        Ok(files_in(&self.get::<PathBuf>("out_dir")?, extension))
    }
}

pub fn files_in(dir: &Path, extension: &str) -> Vec<PathBuf> {
    let mut files = entries(dir);
    files.retain(|path| path.extension().is_some_and(|found| found == extension));
    files
}

pub struct Bench<'a> {
    pub context: &'a Context,
    pub target_dir: PathBuf,
    /// The real nvcc.
    pub nvcc: PathBuf,
    pub release: Release,
    pub cores: usize,
    /// Our `home`, which starts empty.
    pub home: PathBuf,
    /// The variables that make every builder use the same toolkit.
    variables: Vec<(&'static str, OsString)>,
}

impl<'a> Bench<'a> {
    /// Lets cuda-platform choose the toolkit, and then pins it. `name` names the bench's `home`.
    pub fn new(context: &'a Context, name: &str) -> Result<Self> {
        let target_dir = context.dir.join(FIXTURE);
        let report = run_script(context, &target_dir, OURS, &small_kernels(context, 1)?, [])?;
        let (root, nvcc): (PathBuf, PathBuf) = (report.get("root")?, report.get("nvcc")?);
        eprintln!("using {}", nvcc.display());
        let inherited = env::var_os("PATH").unwrap_or_default();
        let path =
            nvcc.parent().map(Path::to_owned).into_iter().chain(env::split_paths(&inherited));
        let home = context.fresh_dir(&format!("home-{name}"))?;
        let variables = vec![
            ("CUDA_PLATFORM_ROOT", root.clone().into()),
            ("CUDA_PLATFORM_HOME", home.clone().into()),
            ("CUDA_PATH", root.into()),
            ("NVCC", nvcc.clone().into()),
            ("PATH", env::join_paths(path)?),
        ];
        let (release, cores) = (report.get("release")?, thread::available_parallelism()?.get());
        Ok(Self { context, target_dir, nvcc, release, cores, home, variables })
    }

    pub fn variables(&self) -> impl Iterator<Item = (&str, &OsStr)> {
        self.variables.iter().map(|(name, value)| (*name, value.as_os_str()))
    }

    pub fn cargo(&self, subcommand: &str) -> Command {
        self.context.cargo(subcommand, FIXTURE, &self.target_dir)
    }

    pub fn empty_cache(&self) -> Result<()> {
        Cache::at(&self.home).clean()?;
        Ok(())
    }

    /// The variables that make a peer fastest: all cores, and nvcc's split compilation where the
    /// toolkit has it. Like our API's default, splitting changes the code.
    pub fn best_settings(&self) -> Vec<(&'static str, String)> {
        let split = (self.release >= Release::new(12, 9))
            .then(|| ("NVCC_APPEND_FLAGS", format!("--split-compile={}", self.cores.min(8))));
        [("RAYON_NUM_THREADS", self.cores.to_string())].into_iter().chain(split).collect()
    }

    /// The front, with its cache in this bench's `home`.
    pub fn front(&self) -> Result<PathBuf> {
        // Any directory of the benchmarks is inside the workspace, whose features would count.
        let outside = tempfile::tempdir()?;
        let mut env = Command::new(self.context.cli()?);
        env.args(["env", "--json"]).current_dir(&outside).envs(self.variables());
        let variables: HashMap<String, PathBuf> = serde_json::from_str(&time(&mut env)?.stdout)?;
        let front = variables.get("NVCC").filter(|nvcc| nvcc.starts_with(&self.home));
        front.cloned().context("`env` does not name the front; is it turned off?")
    }

    /// Builds `package` after a `cargo clean` of it.
    pub fn build(
        &self,
        package: &str,
        sources: &[PathBuf],
        vars: &[(&str, &str)],
    ) -> Result<Report> {
        let vars = vars.iter().map(|(name, value)| (*name, OsStr::new(value)));
        run_script(self.context, &self.target_dir, package, sources, self.variables().chain(vars))
    }

    /// The time of our kernel step when the cache has everything.
    pub fn cached_once(&self, sources: &[PathBuf], vars: &[(&str, &str)]) -> Result<f64> {
        let report = self.build(OURS, sources, vars)?;
        ensure!(report.get::<usize>("compiled")? == 0, "a cached build compiled something");
        report.get("kernel_step")
    }

    pub fn cached(&self, sources: &[PathBuf], vars: &[(&str, &str)]) -> Result<f64> {
        median(3, || self.cached_once(sources, vars))
    }
}

fn run_script<'v>(
    context: &Context,
    target_dir: &Path,
    package: &str,
    sources: &[PathBuf],
    vars: impl IntoIterator<Item = (&'v str, &'v OsStr)>,
) -> Result<Report> {
    let dir = context.fresh_dir("kernels-run")?;
    let (list, report) = (dir.join("sources"), dir.join("report"));
    fs::write(
        &list,
        String::from_iter(sources.iter().map(|path| format!("{}\n", path.display()))),
    )?;
    time(context.cargo("clean", FIXTURE, target_dir).args(["--package", package]))?;
    let mut build = context.cargo("build", FIXTURE, target_dir);
    build.args(["--package", package]).env("BENCH_SOURCES", list).env("BENCH_REPORT", &report);
    time(build.envs(vars))?;
    let text = fs::read_to_string(report)?;
    let pairs = text.lines().filter_map(|line| line.split_once('='));
    Ok(Report(pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()))
}

/// Writes `count` tiny kernels that share one header.
pub fn small_kernels(context: &Context, count: usize) -> Result<Vec<PathBuf>> {
    let dir = context.fresh_dir("kernels-small")?;
    let header = "__device__ inline float scale(float x, int by) { return x * by; }\n";
    fs::write(dir.join("scale.cuh"), header)?;
    let write = |n| {
        let path = dir.join(format!("k{n}.cu"));
        let kernel = format!("__global__ void k(float *x) {{ *x = scale(*x, {n}); }}");
        fs::write(&path, format!("#include \"scale.cuh\"\n{kernel}\n"))?;
        Ok(path)
    };
    (0..count).map(write).collect()
}
