//! Forward compatibility, with a toolkit that has nothing but a compat driver.

use cuda_platform_tests::{Driver, Machine, assert_contains, shared_library, write};

use crate::{assert_error, machine_with, run};

fn machine(system: &str, compat: Driver) -> Machine {
    let mut machine = machine_with(Driver::new(system, &[80, 90]));
    let root = machine.path("toolkit");
    compat.write_to(&root.join("compat"));
    machine.set("CUDA_PLATFORM_ROOT", root);
    machine
}

fn working() -> Driver {
    Driver::new("13.2", &[80, 90])
}

#[test]
fn it_serves_check_and_sys_in_place_of_an_old_driver() {
    let machine = machine("12.2", working());
    let jit = machine.path("toolkit/compat/libnvidia-ptxjitcompiler.so.1");
    shared_library(&jit, "", &[]);
    assert_contains(run(&machine, &["version"]), "version 13020");
    let outcome = run(&machine, &["check", "maps"]);
    assert_contains(&outcome, "toolkit/compat/libcuda.so.1; Stand-in 80");
    assert_contains(&outcome, jit.to_str().unwrap());
    assert!(!outcome.stdout.contains("libcuda.so.12020"), "both drivers are loaded:\n{outcome}");
}

#[test]
fn it_is_left_alone_where_the_system_s_driver_will_do() {
    assert_contains(
        run(&machine("13.2", Driver::new("13.5", &[80, 90])), &["check"]),
        "ok: driver 13.2",
    );
}

#[test]
fn it_is_left_alone_where_the_system_s_driver_is_loaded() {
    assert_contains(
        run(&machine("12.2", working()), &["dlopen=libcuda.so.1", "version"]),
        "version 12020",
    );
}

#[test]
fn a_setting_turns_it_off() {
    let mut machine = machine("12.2", working());
    machine.set("CUDA_PLATFORM_FORWARD_COMPAT", "Off");
    assert_error(run(&machine, &["check"]), "DriverTooOld", &["supports only CUDA 12.2"]);
}

#[test]
fn one_that_is_refused_is_never_loaded_and_the_reason_is_given() {
    for (compat, reason) in [
        (Driver::new("12.2", &[80, 90]), "no newer than the system's 12.2"),
        (Driver::new("13.2", &[90]), "1 of the 2 GPUs"),
        (working().with("INIT=803"), "over the kernel module 535.54.03 (error 803)"),
        (working().with("INIT=804"), "over the kernel module 535.54.03 (error 804)"),
        (working().with("CRASH"), "it crashed"),
        (Driver::stub(), "not a working driver"),
    ] {
        let mut machine = machine("12.2", compat);
        write(&machine.system().join("sys/module/nvidia/version"), "535.54.03\n");
        let parts = ["supports only CUDA 12.2", "toolkit/compat/libcuda.so.1 is not used", reason];
        assert_error(run(&machine, &["check"]), "DriverTooOld", &parts);
        assert!(!run(&machine, &["version", "maps"]).stdout.contains("toolkit/compat"));
    }
}

#[test]
fn a_program_with_threads_gets_it_without_a_fork() {
    let steps = ["count-forks", "thread", "check", "forks", "maps"];
    let outcome = run(&machine("12.2", working()), &steps);
    assert_contains(&outcome, "toolkit/compat/libcuda.so.1; Stand-in 80");
    assert_contains(&outcome, "forks 0");
    assert!(!outcome.stdout.contains("libcuda.so.12020"), "both drivers are loaded:\n{outcome}");

    let machine = machine("12.2", working().with("INIT=804"));
    let parts = ["supports only CUDA 12.2", "compat/libcuda.so.1 is not used", "(error 804)"];
    assert_error(run(&machine, &["thread", "check"]), "DriverTooOld", &parts);
    assert!(!run(&machine, &["thread", "version", "maps"]).stdout.contains("toolkit/compat"));
}
