//! Drivers in odd places, and drivers that fail.

use cuda_platform_tests::{Driver, Machine, Outcome, assert_contains, write_script};

use crate::tree::{Tree, machine};

fn with_toolkit() -> (Machine, std::path::PathBuf) {
    let (machine, system) = machine();
    Tree::of("12.4").standard(&system.join("usr/local/cuda"));
    (machine, system)
}

fn seen(machine: &Machine) -> String {
    Outcome::of(&mut machine.command(env!("CARGO_BIN_EXE_describe-driver"))).success().stdout
}

#[test]
fn a_driver_that_fails_costs_a_note_and_still_bounds_the_release() {
    for (fault, note) in [
        ("CRASH", "crashed when it was asked"),
        ("HANG", "gave no answer in 20 s"),
        ("INIT=803", "does not match the kernel module"),
        ("INIT=804", "does not support this GPU"),
    ] {
        let (mut machine, _) = with_toolkit();
        let library = machine.install(&Driver::new("12.6", &[90]).with(fault));
        let seen = seen(&machine);
        assert!(
            seen.starts_with("12.6 [] ")
                && seen.contains(note)
                && seen.contains(library.to_str().unwrap().trim_end_matches('1')),
            "{seen}"
        );
    }
}

#[test]
fn a_real_driver_behind_a_stub_is_found() {
    let (mut machine, system) = with_toolkit();
    machine.install(&Driver::new("12.6", &[89, 75]));
    let stubs = system.join("usr/local/cuda/lib64/stubs");
    Driver::stub().write_to(&stubs);
    let seen = seen(machine.prepend("LD_LIBRARY_PATH", &stubs));
    assert!(
        seen.starts_with("12.6 [sm_89, sm_75] ") && seen.contains("stubs/libcuda.so.1 is a stub"),
        "{seen}"
    );
}

#[test]
fn wsls_driver_beats_a_linux_one_that_shadows_it() {
    let (machine, system) = with_toolkit();
    Driver::new("12.8", &[86]).write_to(&system.join("usr/lib/wsl/lib"));
    assert_eq!(seen(&machine), "12.8 [sm_86] ");
    Driver::new("12.4", &[]).write_to(&system.join("usr/lib/x86_64-linux-gnu"));
    let seen = seen(&machine);
    assert!(seen.starts_with("12.8 [sm_86] ") && seen.contains("shadows WSL's own"), "{seen}");
}

#[test]
fn wsls_driver_is_not_taken_for_one_that_shadows_it() {
    let (mut machine, system) = with_toolkit();
    let (wsl, stubs) = (system.join("usr/lib/wsl/lib"), system.join("stubs"));
    let driver = Driver::new("12.8", &[86]).write_to(&wsl);
    Driver::stub().write_to(&stubs);
    // As a container runtime mounts it.
    std::fs::create_dir(system.join("usr/lib64")).unwrap();
    std::fs::copy(driver, system.join("usr/lib64/libcuda.so.1")).unwrap();
    machine.set("LD_LIBRARY_PATH", std::env::join_paths([&wsl, &stubs, &wsl]).unwrap());
    assert_eq!(seen(&machine), "12.8 [sm_86] ");
    Driver::new("12.4", &[]).write_to(&system.join("usr/lib/x86_64-linux-gnu"));
    assert_contains(seen(&machine), "x86_64-linux-gnu/libcuda.so.1 is a Linux driver that shadows");
}

#[test]
fn the_driver_of_nixos_is_found_off_the_loaders_path() {
    let (machine, system) = with_toolkit();
    Driver::new("12.8", &[86]).write_to(&system.join("run/opengl-driver/lib"));
    assert_eq!(seen(&machine), "12.8 [sm_86] ");
}

#[test]
fn nvidia_smi_is_never_asked() {
    let (mut machine, system) = with_toolkit();
    let mark = system.join("asked");
    write_script(
        &system.join("bin/nvidia-smi"),
        &format!(": > '{}'; echo 'CUDA UMD Version: N/A'", mark.display()),
    );
    machine.prepend("PATH", &system.join("bin")).install(&Driver::new("13.3", &[90]));
    let logged = Outcome::of(
        machine.set("CUDA_PLATFORM_LOG", "1").command(env!("CARGO_BIN_EXE_resolve")).arg("kernels"),
    )
    .success();
    assert_contains(logged, "cuda-platform: driver 13.3 at ");
    assert!(!mark.exists());
}
