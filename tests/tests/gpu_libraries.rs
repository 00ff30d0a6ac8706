//! The libraries on a real GPU, against CPU references.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use cuda_platform_core::layout::shared_library_name;
use cuda_platform_core::table::ROWS;
use cuda_platform_tests::{Machine, Outcome, Project, assert_contains};

/// Names a Python environment that has NVIDIA's wheels of cuBLAS and cuDNN, as PyTorch's does.
const PYTHON_VARIABLE: &str = "CUDA_PLATFORM_TEST_PYTHON_ENV";

/// Runs each check in a process of its own, so that one failure hides no other, and returns the
/// toolkit's libraries that the processes mapped.
fn run(project: &Project, checks: &[&str]) -> BTreeSet<PathBuf> {
    let (mut mapped, mut failures) = (BTreeSet::new(), String::new());
    for check in checks {
        let outcome = Outcome::of(project.command(project.binary("gpu-libraries")).arg(check));
        if !outcome.status.success() || !outcome.stdout.contains(&format!("right {check}\n")) {
            failures += &format!("{check} failed ({}):\n{outcome}", outcome.status);
        }
        let files = outcome
            .stdout
            .lines()
            .filter_map(|line| Some(Path::new(&line[line.find(" /")? + 1..])));
        mapped.extend(files.filter(|file| is_a_toolkits(file)).map(Path::to_owned));
    }
    println!("{mapped:#?}");
    assert!(failures.is_empty(), "{failures}");
    mapped
}

fn is_a_toolkits(file: &Path) -> bool {
    let mut libraries = ROWS.iter().filter_map(|row| row.library.as_ref());
    shared_library_name(file)
        .is_some_and(|(stem, _)| libraries.any(|library| stem.starts_with(library.stem)))
}

#[test]
#[ignore = "needs a GPU"]
fn each_library_gives_right_results_with_the_machines_toolkit() {
    let project = Project::fixture_on(Machine::real(), "gpu-libraries");
    project.cargo("build --features math").success();
    run(&project, &["cublas", "cufft", "curand", "cusparse", "cusolver", "cudnn"]);
}

#[test]
#[ignore = "needs a GPU"]
fn wheels_serve_alone_when_they_are_the_root() {
    let python = std::env::var_os(PYTHON_VARIABLE)
        .unwrap_or_else(|| panic!("set {PYTHON_VARIABLE} to a Python environment with PyTorch"));
    let python = Path::new(&python).canonicalize().unwrap();
    let mut project = Project::fixture_on(Machine::real(), "gpu-libraries");
    project.set("CUDA_PLATFORM_ROOT", &python);
    project.cargo("build").success();

    // The program must remember its root, whatever the library path and the loader's cache offer.
    project.unset("CUDA_PLATFORM_ROOT");
    let mapped = run(&project, &["cublas", "cudnn"]);
    for name in ["libcublas.so", "libcublasLt.so", "libcudnn.so", "libcudnn_"] {
        assert_contains(format!("{mapped:?}"), name);
    }
    let foreign: Vec<_> = mapped.iter().filter(|file| !file.starts_with(&python)).collect();
    assert!(foreign.is_empty(), "libraries of another install: {foreign:?}");
}
