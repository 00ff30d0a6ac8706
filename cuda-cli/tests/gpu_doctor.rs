//! `doctor`, `init` and `bundle` on a real GPU.

use std::path::Path;

use cuda_platform_tests::{Machine, Outcome, Project, assert_contains};

fn run(machine: &Machine, dir: &Path, args: &str) -> Outcome {
    let mut command = machine.command(env!("CARGO_BIN_EXE_cargo-cuda-platform"));
    let outcome =
        Outcome::of(command.current_dir(dir).args(args.split(' ')).env("CARGO", env!("CARGO")));
    println!("$ cargo cuda-platform {args}\n{outcome}");
    outcome.success()
}

#[test]
#[ignore = "needs a GPU"]
fn doctor_runs_its_kernel() {
    let (machine, dir) = (Machine::real(), tempfile::tempdir().unwrap());
    run(&machine, dir.path(), "explain");
    assert_contains(run(&machine, dir.path(), "doctor"), "the kernel runs on GPU 0");
}

#[test]
#[ignore = "needs a GPU"]
fn the_first_kernel_runs_from_a_bundle() {
    let project = Project::empty_on(Machine::real());
    project.write("Cargo.toml", "[package]\nname = \"first\"\nedition = \"2024\"\n");
    project.write("src/main.rs", "fn main() {}");
    run(&project, &project.dir(), "init");
    run(&project, &project.dir(), "bundle dist --example saxpy --profile dev");
    let ran = Outcome::of(&mut project.command(project.dir().join("dist/saxpy"))).success();
    assert_contains(ran, "= [12.0, 24.0, 36.0]");
}
