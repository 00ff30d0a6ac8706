//! Each verdict of `check()`.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use cuda_platform_core::layout::entries;
use cuda_platform_tests::installs::debian_packages;
use cuda_platform_tests::{Driver, Machine, Outcome, assert_contains, write};

use crate::{assert_error, built, machine_with, program, run};

fn verdict(driver: Driver) -> Outcome {
    run(&machine_with(driver), &["check"])
}

#[test]
fn a_machine_that_fits_is_described() {
    let mut machine = Machine::bare();
    let path = machine.install(&Driver::new("14.0", &[86, 120]));
    let expected = format!(
        "ok: driver 14.0 at {}; Stand-in 86, sm_86; Stand-in 120, sm_120\n",
        path.display()
    );
    assert_eq!(run(&machine, &["check"]).stdout, expected);
}

#[test]
fn no_driver() {
    assert_error(run(&Machine::bare(), &["check"]), "NoDriver", &["libcuda.so.1", "hint: install"]);
    assert_eq!(run(&Machine::bare(), &["source-of-error"]).stdout, "source NotFound\n");
}

#[test]
fn a_file_that_is_no_library_is_named() {
    let mut machine = Machine::bare();
    write(&machine.path("lib/libcuda.so.1"), "text");
    machine.prepend("LD_LIBRARY_PATH", &machine.path("lib"));
    assert_error(run(&machine, &["check"]), "NoDriver", &["lib/libcuda.so.1 cannot be loaded"]);
}

#[test]
fn a_stub_is_named_and_a_driver_behind_it_is_used() {
    let mut machine = Machine::bare();
    let stubs = machine.path("stubs");
    let stub = Driver::stub().write_to(&stubs);
    fs::copy(&stub, stubs.join("libcuda.so")).unwrap();
    machine.prepend("LD_LIBRARY_PATH", &stubs);
    assert_error(
        run(&machine, &["check"]),
        "StubDriver",
        &[&format!("{} is a stub", stub.display())],
    );

    machine.install(&Driver::new("13.2", &[90]));
    machine.prepend("LD_LIBRARY_PATH", &stubs);
    let outcome = run(&machine, &["version", "check", "report"]);
    for part in ["version 13020", "ok: driver 13.2", "stubs/libcuda.so.1 is a stub"] {
        assert_contains(&outcome, part);
    }
}

#[test]
fn a_driver_of_an_older_major_is_too_old() {
    let parts =
        ["built with CUDA 13.2", "supports only CUDA 12.4", "CUDA_PLATFORM_VERSION=\"<=12.4\""];
    assert_error(verdict(Driver::new("12.4", &[90])), "DriverTooOld", &parts);
}

#[test]
fn an_older_minor_runs_cubins_but_not_ptx() {
    let without_ptx = |gpu| {
        let machine = machine_with(Driver::new("13.0", &[gpu]));
        Outcome::of(machine.command(&built().without_ptx).arg("check")).success()
    };
    assert_contains(without_ptx(90), "ok: driver 13.0");
    let parts = ["PTX from CUDA 13.2", "driver for CUDA 13.0", "embed a cubin for sm_100"];
    assert_error(without_ptx(100), "DriverTooOld", &parts);
    assert_error(verdict(Driver::new("13.0", &[90])), "DriverTooOld", &["kernel `text`", parts[0]]);
}

#[test]
fn no_device() {
    assert_error(verdict(Driver::new("13.2", &[])), "NoDevice", &["error 100", "--gpus all"]);
    let mut machine = machine_with(Driver::new("13.2", &[90]));
    machine.set("CUDA_VISIBLE_DEVICES", "");
    assert_error(run(&machine, &["check"]), "NoDevice", &["CUDA_VISIBLE_DEVICES is \"\""]);
}

#[test]
fn a_gpu_that_the_toolkit_dropped() {
    let parts = ["CUDA 13.2", "sm_70; dropped in 13.0", "CUDA_PLATFORM_VERSION=12"];
    assert_error(verdict(Driver::new("13.2", &[70])), "UnsupportedGpu", &parts);
}

#[test]
fn every_visible_gpu_needs_code() {
    for (gpus, covered) in [([89, 75], "0"), ([75, 89], "1")] {
        let mut machine = machine_with(Driver::new("13.2", &gpus));
        let parts =
            ["Stand-in 75, sm_75", "sm_80, sm_90, compute_90", "sm_75 in CUDA_PLATFORM_ARCHS"];
        assert_error(run(&machine, &["check"]), "UnsupportedGpu", &parts);
        machine.set("CUDA_VISIBLE_DEVICES", covered);
        assert!(run(&machine, &["check"]).stdout.ends_with("libcuda.so.1; Stand-in 89, sm_89\n"));
    }
}

#[test]
fn a_mismatch_names_the_library_and_the_kernel_module() {
    for status in ["803", "804"] {
        let mut machine = machine_with(Driver::new("13.2", &[90]).with(&format!("INIT={status}")));
        write(&machine.system().join("sys/module/nvidia/version"), "535.54.03\n");
        let parts = ["libcuda.so.13020.0", "535.54.03", status, "hint:"];
        assert_error(run(&machine, &["check"]), "DriverMismatch", &parts);
    }
}

#[test]
fn a_driver_that_fails_does_not_take_the_program_with_it() {
    let driver = || Driver::new("13.2", &[90]);
    assert_error(verdict(driver().with("INIT=999")), "DriverFailed", &["error 999"]);
    let machine = machine_with(driver().with("CRASH"));
    for step in ["check", "load=fat"] {
        assert_error(run(&machine, &[step]), "DriverFailed", &["driver/libcuda.so.1 crashed"]);
    }
    assert_contains(run(&machine, &["report"]), "crashed");
}

#[test]
fn wsl_s_driver_beats_a_linux_one_that_shadows_it() {
    let mut machine = Machine::bare();
    let system = machine.system();
    Driver::new("13.2", &[90]).write_to(&system.join("usr/lib/wsl/lib"));
    Driver::new("13.2", &[]).write_to(&system.join("usr/lib64"));
    let outcome = run(&machine, &["check", "report"]);
    assert_contains(&outcome, "usr/lib/wsl/lib/libcuda.so.1; Stand-in 90");
    assert_contains(&outcome, "usr/lib64/libcuda.so.1 is a Linux driver that shadows WSL's");
}

/// Unpacks Debian's `libcuda1`, and returns the folder of its library.
fn debians_driver() -> PathBuf {
    let dir = debian_packages("debian-driver", "libcuda1");
    let mut folders =
        entries(&dir.join("usr/lib")).into_iter().map(|lib| lib.join("nvidia/current"));
    folders.find(|folder| folder.join("libcuda.so.1").is_file()).unwrap()
}

#[test]
#[ignore = "needs Debian's apt, for libcuda1"]
fn tools_debians_real_driver_is_too_old() {
    // Started as root, the driver would make a device node. So it runs from a folder that any user
    // can read.
    let dir = tempfile::tempdir().unwrap();
    let mut copy = Command::new("install");
    Outcome::of(copy.arg(program()).arg(debians_driver().join("libcuda.so.1")).arg(dir.path()))
        .success();
    fs::set_permissions(&dir, fs::Permissions::from_mode(0o755)).unwrap();
    let mut command =
        Machine::bare().set("LD_LIBRARY_PATH", dir.path()).command(dir.path().join("runtime"));
    if dir.path().metadata().unwrap().uid() == 0 {
        command.uid(65534);
    }
    let parts = ["built with CUDA 13.2", "libcuda.so.1 supports only CUDA 12."];
    assert_error(Outcome::of(command.arg("check")).success(), "DriverTooOld", &parts);
}
