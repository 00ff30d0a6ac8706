//! How the driver is kept from hanging or crashing the program.

use std::fs;

use cuda_platform_core::platform::System;
use cuda_platform_tests::{Driver, Machine, Outcome, Project, assert_contains, write};

use crate::{assert_error, machine_with, run};

fn working() -> Driver {
    Driver::new("13.2", &[90])
}

#[test]
fn only_a_program_without_other_threads_is_forked() {
    let machine = machine_with(working());
    assert_contains(run(&machine, &["count-forks", "check", "forks"]), "sm_90\nforks 1\n");
    let threaded = run(&machine, &["count-forks", "thread", "check", "forks"]);
    assert_contains(threaded, "sm_90\nforks 0\n");
}

#[test]
fn a_driver_that_hangs_costs_a_bounded_wait() {
    let mut machine = machine_with(working().with("HANG"));
    machine.set("CUDA_PLATFORM_DRIVER_TIMEOUT", "0.5");
    for steps in [&["check"][..], &["thread", "check"]] {
        let parts = ["driver/libcuda.so.1 gave no answer in 0.5 s", "CUDA_PLATFORM_DRIVER_TIMEOUT"];
        assert_error(run(&machine, steps), "DriverFailed", &parts);
    }
}

#[test]
fn a_driver_that_was_slow_is_asked_again() {
    let mut machine = Machine::bare();
    let busy = machine.path("busy");
    machine.install(&working().with(&format!("HANG_IF={busy:?}")));
    machine.set("CUDA_PLATFORM_DRIVER_TIMEOUT", "2");
    let remove = format!("remove={}", busy.display());
    for first in ["count-forks", "thread"] {
        write(&busy, "");
        let outcome = run(&machine, &[first, "functional", &remove, "functional", "check"]);
        assert_contains(outcome, "functional false\nfunctional true\nok: driver 13.2");
    }
}

#[test]
fn the_probe_works_with_stdin_and_stdout_closed() {
    assert_contains(run(&machine_with(working()), &["closed-check"]), "Ok(\"driver 13.2");
    let crashing = machine_with(working().with("CRASH"));
    assert_contains(run(&crashing, &["closed-check"]), "driver/libcuda.so.1 crashed");
}

#[test]
fn a_users_program_does_not_obey_the_variable_of_our_tests() {
    // Building the fixture takes a target folder, so it must not wait until this test holds one.
    crate::built();
    let mut project = Project::empty_on(Machine::bare());
    project.write(
        "Cargo.toml",
        "[package]\nname = \"shipped\"\nedition = \"2024\"\n[dependencies]\n\
         cuda-platform = { path = \"@REPO@\", default-features = false }",
    );
    project.write("src/main.rs", "fn main() { print!(\"{}\", cuda_platform::report()) }");
    project.set("CUDA_PLATFORM_SOURCE", "none");
    project.cargo("build").success();

    Driver::new("13.7", &[86]).write_to(&project.system().join("usr/lib64"));
    assert_contains(run(&project, &["report"]), "Stand-in 86");
    let report = Outcome::of(&mut project.command(project.binary("shipped"))).success().stdout;
    assert!(report.contains("this machine") && !report.contains("Stand-in"), "{report}");
    let program = fs::read(project.binary("shipped")).unwrap();
    assert!(!String::from_utf8_lossy(&program).contains(System::TEST_VARIABLE));
}
