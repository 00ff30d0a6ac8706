//! Published crates, unmodified, tried as a new user would: `sync`, `cargo build`, and the program
//! with an empty environment.

use std::process::Command;

use cuda_platform_tests::{Distribution, Driver, Machine, Outcome, Project, assert_contains};

use crate::{inside, json};

fn application(name: &str) -> Project {
    let mut project = Project::fixture(&format!("crates/{name}"));
    project.set("CUDA_PLATFORM_ARCHS", "80");
    project
}

/// What the application prints.
fn sync_build_and_run(project: &mut Project, name: &str) -> String {
    inside(project, "sync").success();
    project.unset("CUDA_PLATFORM_ARCHS").unset("CUDA_PLATFORM_HOME");
    project.cargo("build").success();
    Outcome::of(Command::new(project.binary(&format!("uses-{name}"))).env_clear()).success().stdout
}

fn output_of(name: &str) -> String {
    sync_build_and_run(&mut application(name), name)
}

#[test]
fn cudarc_finds_the_libraries_that_it_opens() {
    assert_eq!(output_of("cudarc-loading"), "compiled: true\n");
}

#[test]
fn cudarc_links_the_driver_and_starts_without_one() {
    let mut project = application("cudarc-linking");
    let output = sync_build_and_run(&mut project, "cudarc-linking");
    assert_contains(&output, "compiled: true\n");
    assert_contains(&output, "CUDA_ERROR_NO_DEVICE");

    let mut with_driver = Machine::bare();
    with_driver.install(&Driver::new("13.0", &[90, 80]));
    let program = project.binary("uses-cudarc-linking");
    let run = Outcome::of(with_driver.command(program).arg("--no-compile"));
    assert_contains(run.success(), "GPUs: Ok(2)");
}

#[test]
fn a_crate_on_bindgen_cuda_starts_at_80_where_nothing_names_a_gpu() {
    let mut project = application("bindgen-cuda");
    project.unset("CUDA_PLATFORM_ARCHS");
    let said = inside(&project, "sync").success();
    assert_contains(&said, "uses-bindgen-cuda get sm_80, sm_90,");
    assert_contains(&said, "which leaves out sm_75");
    assert_eq!(sync_build_and_run(&mut project, "bindgen-cuda"), ".target sm_80\n");
}

#[test]
#[ignore = "slow: builds cust and its dependencies"]
fn full_cust() {
    assert_eq!(output_of("cust"), "context: Err(NoDevice)\n");
}

#[test]
#[ignore = "slow: compiles two programs with nvcc"]
fn full_sppark() {
    assert_eq!(output_of("sppark"), "available: false\n");
}

#[test]
#[ignore = "slow: builds and runs bindgen"]
fn full_cuda_bindings() {
    assert_eq!(output_of("cuda-bindings"), "bound CUDA 13000\n");
}

#[test]
#[ignore = "slow: cubecl has hundreds of dependencies"]
fn full_cubecl() {
    assert_contains(output_of("cubecl"), "compiled: true");
}

#[test]
#[ignore = "slow: compiles candle's kernels"]
fn full_candle() {
    let mut project = application("candle");
    let output = sync_build_and_run(&mut project, "candle");
    assert_contains(&output, "CUDA_ERROR_NO_DEVICE");
    assert_contains(&output, "100 squares add up to 338350 on Cpu");
    let mut alone = Distribution::debian("trixie").alone_with(&project.binary("uses-candle"));
    assert_eq!(Outcome::of(&mut alone).success().stdout, output);
}

#[test]
#[ignore = "slow: compiles ggml's kernels; needs CMake"]
fn full_whisper() {
    assert_eq!(output_of("whisper"), "no GPU; CUDA backend: true\n");
}

#[test]
#[ignore = "slow: compiles ggml's kernels; needs CMake and micromamba"]
fn full_llama() {
    assert_eq!(output_of("llama"), "CUDA backend: true\n");
}

#[test]
#[ignore = "slow: downloads mistral.rs's dependencies"]
fn full_mistralrs_quant_gets_a_release_that_it_accepts() {
    let mut project = application("mistralrs-quant");
    project.install(&Driver::new("13.5", &[80]));
    assert_eq!(json(&inside(&project, "explain --json").success())["tag"], "13.2");
}
