//! Runs the table in docs/crates.md. `CRATES=cust,nvvm` runs only those rows.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use cuda_platform_tests::installs::conda_packages;
use cuda_platform_tests::{Distribution, Driver, Machine, Outcome, Project, assert_contains, repo};

use self::Trial::{Lacks, Resolves, Starts};
use super::{application, sync_build_and_run};
use crate::{inside, json, read};

#[derive(Clone, Copy, Debug)]
enum Trial {
    /// This fixture is built, and prints this where there is no GPU.
    Starts(&'static str, &'static str),
    /// With this feature and a driver for CUDA 13.5, it gets this release and these components.
    Resolves(&'static str, &'static str, &'static str),
    /// With this feature, `sync` and `doctor` say that it lacks this.
    Lacks(&'static str, &'static str),
}

/// Each after the crates that it stands for.
const TRIALS: &[(&str, Trial)] = &[
    ("bindgen_cuda", Starts("bindgen-cuda", ".target sm_80")),
    ("burn-cuda", Starts("burn", "headers: true")),
    ("candle-core candle-kernels", Starts("candle", "100 squares add up to 338350 on Cpu")),
    ("candle-flash-attn cudaforge mistralrs-paged-attn", Starts("attention", "right: Err(35)")),
    ("cubecl-cuda", Starts("cubecl", "compiled: true")),
    ("cuda-async cuda-core cutile", Starts("cutile", "assembled: true")),
    ("cuda-bindings", Starts("cuda-bindings", "bound CUDA 13000")),
    ("cuda-driver-sys cuda-runtime-sys rustacuda", Starts("rustacuda", "13000: Err(NoDevice)")),
    ("cudarc", Starts("cudarc-linking", "compiled: true")),
    ("cust", Starts("cust", "context: Err(NoDevice)")),
    ("cuvs", Starts("cuvs", "cuVS (26, 10, 0)")),
    ("llama-cpp-sys-2", Starts("llama", "CUDA backend: true")),
    ("nvml-wrapper", Starts("nvml", "NVML is there: false")),
    ("nvtx", Starts("nvtx", "marked")),
    ("nvvm", Starts("nvvm", "IR (2, 0)")),
    ("risc0-sys", Starts("risc0", "right: Err(NoDevice)")),
    ("sppark", Starts("sppark", "available: false")),
    ("ug-cuda", Starts("ug", "CUDA_ERROR_NO_DEVICE")),
    ("whisper-rs-sys", Starts("whisper", "no GPU; CUDA backend: true")),
    ("burn", Resolves("cuda", "13.4", "nvrtc")),
    ("ct2rs", Resolves("cuda", "12.8", "cublas-static curand")),
    ("mistralrs", Resolves("cuda", "13.2", "cublas curand nvrtc")),
    ("ort", Resolves("cuda", "13.5", "cublas cudnn cufft")),
    ("risc0-zkvm", Resolves("cuda", "13.5", "nvcc")),
    ("tract-cuda", Resolves("default", "13.5", "cublas cudnn nvrtc")),
    ("cuda_builder", Lacks("", "LLVM 7")),
    ("dfdx", Lacks("cuda", "nvidia-smi")),
    ("faiss", Lacks("gpu", "libfaiss_c")),
    ("nvidia-video-codec-sdk", Lacks("", "NVENC")),
    ("tch", Lacks("", "libtorch")),
];

#[derive(Debug)]
struct Row {
    name: String,
    version: String,
    trial: Trial,
}

fn rows() -> Vec<Row> {
    let manual = read(repo().join("docs/crates.md"));
    let lines = manual.lines().skip_while(|line| !line.starts_with("| Crate | Version |")).skip(2);
    let row = |line: &str| {
        let cells = Vec::from_iter(line.split('|').map(str::trim));
        let [_, name, version, state, ..] = cells[..] else { panic!("{line}") };
        let found = TRIALS.iter().find(|(names, _)| names.split(' ').any(|it| it == name));
        let trial = found.unwrap_or_else(|| panic!("nothing tries {name}")).1;
        let states: &[&str] = match trial {
            Starts(..) => &["Run on a GPU", "Started"],
            Resolves(..) => &["Resolved"],
            Lacks(..) => &["Not served"],
        };
        assert!(states.contains(&state), "{line}");
        Row { name: name.to_owned(), version: version.to_owned(), trial }
    };
    lines.take_while(|line| line.starts_with('|')).map(row).collect()
}

fn depending_on(row: &Row, feature: &str) -> Project {
    let (project, Row { name, version, .. }) = (Project::empty_on(Machine::bare()), row);
    let features = Vec::from_iter(feature.split_whitespace());
    let dependency = format!("{name} = {{ version = '={version}', features = {features:?} }}");
    project.write("Cargo.toml", format!("[package]\nname = 'app'\n[dependencies]\n{dependency}"));
    project.write("src/lib.rs", "");
    project
}

/// Gives the lock file.
fn start(fixture: &str, expected: &str) -> String {
    let mut project = application(fixture);
    match fixture {
        "attention" => {
            Outcome::of(project.command("sh").arg("cut.sh").current_dir(project.dir())).success();
        }
        "cutile" => drop(project.set("CUDA_PLATFORM_ARCHS", "90")),
        "cuvs" => drop(project.prepend("PATH", &conda_packages("cmake-4", "cmake=4").join("bin"))),
        _ => {}
    }
    let output = sync_build_and_run(&mut project, fixture);
    assert_contains(&output, expected);
    if fixture == "candle" {
        let mut alone = Distribution::debian("trixie").alone_with(&project.binary("uses-candle"));
        assert_eq!(Outcome::of(&mut alone).success().stdout, output);
    }
    read(project.dir().join("Cargo.lock"))
}

fn try_out(row: &Row, all: &[Row]) {
    match row.trial {
        Starts(fixture, expected) => {
            let lock = start(fixture, expected);
            for row in all.iter().filter(|it| matches!(it.trial, Starts(own, _) if own == fixture))
            {
                assert_contains(&lock, &format!("\"{}\"\nversion = \"{}\"", row.name, row.version));
            }
        }
        Resolves(feature, release, components) => {
            let mut project = depending_on(row, feature);
            project.install(&Driver::new("13.5", &[80]));
            let report = json(&inside(&project, "explain --json").success());
            assert_eq!(report["tag"], release);
            for component in components.split(' ') {
                assert_contains(&report["components"], &format!("\"{component}\""));
            }
        }
        Lacks(feature, what) => {
            let project = depending_on(row, feature);
            for command in ["sync", "doctor"] {
                assert_contains(inside(&project, command), &format!("needs {what}, which was not"));
            }
        }
    }
}

#[test]
fn the_manual_lists_every_crate_that_is_tried() {
    let tried = TRIALS.iter().flat_map(|(names, _)| names.split(' ').map(str::to_owned));
    assert_eq!(BTreeSet::from_iter(rows().into_iter().map(|row| row.name)), tried.collect());
}

#[test]
#[ignore = "slow: takes hours on two cores; needs CMake, apt and micromamba"]
fn full_each_crate_does_what_the_table_says() {
    let (all, only) = (rows(), std::env::var("CRATES").ok());
    let (mut built, mut failed) = (BTreeSet::new(), Vec::new());
    for row in &all {
        if only.as_ref().is_some_and(|only| only.split(',').all(|name| name != row.name)) {
            cuda_platform_tests::skipped(&row.name);
        } else if !matches!(row.trial, Starts(fixture, _) if !built.insert(fixture)) {
            let holds = catch_unwind(AssertUnwindSafe(|| try_out(row, &all))).is_ok();
            eprintln!("{} {}", if holds { "ok" } else { "FAILED" }, row.name);
            failed.extend((!holds).then_some(&row.name));
        }
    }
    assert!(failed.is_empty(), "{failed:?}");
}
