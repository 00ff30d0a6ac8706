//! `doctor`, on stand-in drivers. `gpu_doctor.rs` has it on a real one.

use cuda_platform_tests::{Driver, Machine, Outcome, assert_contains, write};

use crate::outside;

/// A machine with two sm_90 GPUs, whose driver is `launch.c` with `defines`.
fn machine(defines: &[&str]) -> Machine {
    let mut machine = Machine::bare();
    let dir = machine.path("driver");
    std::fs::create_dir(&dir).unwrap();
    let mut cc = machine.command("cc");
    cc.args(["-shared", "-fPIC", "-DVERSION=13000", "-DGPUS=90,90,", "-o"])
        .arg(dir.join("libcuda.so.1"));
    cc.args(defines.iter().map(|define| format!("-D{define}")));
    Outcome::of(cc.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/launch.c"))).success();
    machine.set("LD_LIBRARY_PATH", dir);
    machine
}

#[test]
fn a_sound_machine_passes_and_every_visible_gpu_is_tried() {
    let mut machine = machine(&["CHATTY"]);
    let outcome = outside(&machine, "doctor").success();
    for part in ["a kernel compiles", "runs on GPU 0", "runs on GPU 1", "No problems were found"] {
        assert_contains(&outcome.stdout, part);
    }
    machine.set("CUDA_VISIBLE_DEVICES", "");
    assert_contains(outside(&machine, "doctor").success(), "CUDA_VISIBLE_DEVICES hides every GPU");
}

#[test]
fn without_a_driver_the_kernel_is_only_compiled() {
    let mut machine = Machine::bare();
    machine.set("CUDA_PLATFORM_ARCHS", "80");
    let outcome = outside(&machine, "doctor").success();
    assert_contains(&outcome, "a kernel compiles");
    assert_contains(&outcome, "skipped  the kernel was not run");

    machine.set("CUDA_PLATFORM_HOST_COMPILER", "no-such-compiler");
    assert_contains(
        outside(&machine, "doctor").failure(),
        "fix: change or unset CUDA_PLATFORM_HOST_COMPILER",
    );
}

#[test]
fn a_failing_driver_is_explained() {
    for (define, expected) in [
        ("CRASH", "crashed when it was asked"),
        ("INIT=803", "does not match the kernel module"),
        ("DIES", "the driver crashed in cuLaunchKernel"),
        ("LOAD=222", "fix: the toolkit is too new for the driver"),
        ("WRONG", "thread 5 gave the wrong result"),
    ] {
        let mut machine = machine(&[define]);
        machine.set("CUDA_PLATFORM_ARCHS", "90");
        let outcome = outside(&machine, "doctor").failure();
        assert_eq!(outcome.status.code(), Some(1));
        assert_contains(outcome, expected);
    }
}

#[test]
#[ignore = "slow: waits for a driver that hangs"]
fn full_a_hanging_driver_is_explained() {
    for define in ["HANG", "STALLS"] {
        let mut machine = machine(&[define]);
        machine.set("CUDA_PLATFORM_ARCHS", "90").set("CUDA_VISIBLE_DEVICES", "0");
        assert_contains(outside(&machine, "doctor").failure(), "gave no answer in");
    }
}

#[test]
fn traps_in_the_environment_are_reported_with_their_fixes() {
    let mut machine = machine(&[]);
    let (stubs, mixed) = (machine.path("link-only"), machine.path("mixed"));
    Driver::stub().write_to(&stubs);
    write(&mixed.join("include/cuda.h"), "#define CUDA_VERSION 12040\n");
    write(&mixed.join("include/cuda_runtime_api.h"), "#define CUDART_VERSION 12020\n");
    write(&mixed.join("lib/libcudart.so.13"), "");
    machine.prepend("LD_LIBRARY_PATH", &stubs).prepend("LD_LIBRARY_PATH", &mixed.join("lib"));
    machine.set("CUDA_HOME", &mixed).set("CUDA_PATH", mixed.with_file_name("gone"));
    machine.set("CUDA_PLATFORM_ARCHS", "90").set("TORCH_CUDA_ARCH_LIST", "8.0");

    let outcome = outside(&machine, "doctor").success();
    let lines: Vec<&str> = outcome.stdout.lines().collect();
    let expected = [
        (format!("fail with error 34: {}", stubs.display()), "take it off LD_LIBRARY_PATH"),
        ("not from TORCH_CUDA_ARCH_LIST".to_owned(), "unset what you do not mean"),
        ("CUDA_HOME leads other tools to CUDA 12.4".to_owned(), "unset CUDA_HOME"),
        ("gone, which does not exist".to_owned(), "unset CUDA_PATH"),
        ("its cuda.h is 12.4 and its cuda_runtime_api.h is 12.2".to_owned(), "install one release"),
        ("another install's libcudart.so.13".to_owned(), "take it off LD_LIBRARY_PATH"),
    ];
    for (finding, fix) in &expected {
        let is_it = |pair: &[&str]| pair[0].contains(finding) && pair[1].contains(fix);
        assert!(lines.windows(2).any(is_it), "no `{finding}` with `{fix}` in:\n{outcome}");
    }
    assert_contains(&outcome, &format!("No errors, {} warnings", expected.len()));
    assert_contains(&outcome, "runs on GPU 0");
}
