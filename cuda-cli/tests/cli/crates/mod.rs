//! Published crates, unmodified, tried as a new user would: `sync`, `cargo build`, and the program
//! with an empty environment.

mod table;

use std::process::Command;

use cuda_platform_tests::{Driver, Machine, Outcome, Project, assert_contains};

use crate::inside;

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
fn a_crate_with_device_lto_builds() {
    assert_eq!(output_of("lto"), "linked: true\n");
}

#[test]
#[ignore = "needs micromamba"]
fn tools_device_lto_builds_with_the_toolkit_from_conda() {
    let mut project = application("lto");
    project.write("cuda-platform.toml", "version = '12.9'");
    assert_eq!(sync_build_and_run(&mut project, "lto"), "linked: true\n");
}
