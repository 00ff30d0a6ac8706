//! CUTLASS, NVML and the profiler's calls, on a GPU of capability 8.0 or later.

use std::path::PathBuf;
use std::sync::LazyLock;

use cuda_platform_tests::{Machine, Outcome, Project, assert_contains, prebuilt};

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    prebuilt("gpu-components", || {
        let mut project = Project::fixture("gpu-components");
        project.set("CUDA_PLATFORM_VERSION", "13.0").set("CUDA_PLATFORM_ARCHS", "80");
        project.cargo("build").success();
        project.keep("gpu-components", "gpu-components")
    })
});

fn run(machine: &Machine, check: &str) -> Outcome {
    let outcome = Outcome::of(machine.command(&*PROGRAM).arg(check));
    println!("{outcome}");
    outcome
}

#[test]
#[ignore = "builds a file for the GPU tests"]
fn prebuild_a_program_with_cutlass_and_nvml() {
    assert_contains(run(&Machine::bare(), "config").success(), "built with CUDA 13.0");
}

#[test]
#[ignore = "needs a GPU"]
fn a_cutlass_gemm_is_right() {
    assert_contains(run(&Machine::real(), "cutlass").success(), "all 19650 elements are right");
}

#[test]
#[ignore = "needs a GPU"]
fn nvml_names_the_card_as_the_driver_does() {
    let output = run(&Machine::real(), "nvml").success().stdout;
    let name = output.lines().find_map(|line| line.strip_prefix("driver: ")).unwrap();
    assert!(name.len() > 2, "{output}");
    assert_contains(&output, &format!("nvml: {name}"));
}

#[test]
#[ignore = "needs a GPU"]
fn the_profiler_starts_and_stops() {
    assert_contains(run(&Machine::real(), "profiler").success(), "cudaSuccess(0) CUDA_SUCCESS(0)");
}
