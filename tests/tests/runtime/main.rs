//! The runtime crate, in one program that is built once and run on many made-up machines.

mod check;
mod compat;
mod files;
mod isolation;
mod kernels;
mod nvrtc;
mod nvrtc_cache;
mod nvrtc_shared;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use cuda_platform_tests::{Driver, Machine, Outcome, Project, assert_contains};

/// The fixture, built by a release that is newer than the first driver of its major.
struct Built {
    program: PathBuf,
    /// The program without its kernel that is PTX alone.
    without_ptx: PathBuf,
    /// A shared library that has its own copy of the crate.
    library: PathBuf,
}

fn built() -> &'static Built {
    static BUILT: OnceLock<Built> = OnceLock::new();
    BUILT.get_or_init(|| {
        let mut project = Project::fixture("runtime");
        project
            .set("CUDA_PLATFORM_VERSION", "13.2")
            .set("CUDA_PLATFORM_ARCHS", "sm_80 sm_90 compute_90");
        project.cargo("build --bins --examples").success();
        let program = project.keep("runtime", "runtime");
        let library = project.keep("examples/liblibrary.so", "libruntime.so");
        project.cargo("build --no-default-features --features nvrtc").success();
        Built { program, without_ptx: project.keep("runtime", "runtime-without-ptx"), library }
    })
}

fn program() -> &'static Path {
    &built().program
}

fn run(machine: &Machine, steps: &[&str]) -> Outcome {
    Outcome::of(machine.command(program()).args(steps)).success()
}

fn machine_with(driver: Driver) -> Machine {
    let mut machine = Machine::bare();
    machine.install(&driver.with("MODULES"));
    machine
}

/// Asserts that the program printed an error of `kind` that has all of `parts`.
#[track_caller]
fn assert_error(outcome: Outcome, kind: &str, parts: &[&str]) {
    let error = outcome.stdout.find(&format!("{kind}: ")).map(|start| &outcome.stdout[start..]);
    let error = error.unwrap_or_else(|| panic!("expected an error of kind {kind}:\n{outcome}"));
    parts.iter().for_each(|part| assert_contains(error, part));
}

#[test]
fn a_program_that_never_touches_cuda_opens_none_of_it() {
    let machine = machine_with(Driver::new("13.2", &[90]));
    let is_mapped = |steps: &[&str]| {
        let maps = run(&machine, steps).stdout;
        ["libcuda", "libnv"].map(|name| maps.contains(name))
    };
    assert_eq!(is_mapped(&["maps"]), [false, false]);
    assert_eq!(is_mapped(&["check", "has=nvrtc", "maps"]), [true, true]);
}

#[test]
fn a_build_without_cuda_runs_and_says_why_nothing_works() {
    let mut project = Project::fixture("runtime");
    project.set("CUDA_PLATFORM_SOURCE", "none").install(&Driver::new("13.2", &[90]));
    let home = project.own_home();
    project.cargo("build").success();
    let run = |step| Outcome::of(project.command(project.binary("runtime")).arg(step)).success();
    for step in
        ["check", "load=fat", "check-kernel=fat", "compile=90", "compile-and-load", "tool=ptxas"]
    {
        assert_error(run(step), "NoCuda", &["built without CUDA", "CUDA_PLATFORM_SOURCE", "hint:"]);
    }
    assert_contains(run("has=driver"), "driver false");
    assert_contains(run("report"), "Stand-in 90, sm_90");
    assert!(!home.exists());
}
