//! The runtime crate on a GPU of capability 9.0 or later, whose driver is for CUDA 13.0 to 13.4.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use cuda_platform_tests::{Machine, Outcome, Project, assert_contains, prebuilt, repo};

/// What the fixture's kernels write.
const RESULT: &str = "result [0, 7, 14, 21]";

fn build(machine: Machine, archs: &str, args: &str, name: &str) -> PathBuf {
    let mut project = Project::fixture_on(machine, "runtime");
    project.set("CUDA_PLATFORM_ARCHS", archs);
    project.cargo(&format!("build {args}")).success();
    project.keep("runtime", name)
}

static NATIVE: LazyLock<PathBuf> =
    LazyLock::new(|| build(Machine::real(), "native", "--features cudarc", "runtime-native"));

static FROM_13_5: LazyLock<PathBuf> = LazyLock::new(|| {
    prebuilt("runtime-13.5", || {
        let mut machine = Machine::bare();
        machine.set("CUDA_PLATFORM_VERSION", "13.5");
        build(machine, "sm_75 compute_75", "--no-default-features --features ptx", "runtime-13.5")
    })
});

#[track_caller]
fn expect(machine: &Machine, program: &Path, steps: &[&str], parts: &[&str]) -> Outcome {
    let outcome = Outcome::of(machine.command(program).args(steps)).success();
    println!("{outcome}");
    parts.iter().for_each(|part| assert_contains(&outcome, part));
    outcome
}

#[test]
#[ignore = "builds a file for the GPU tests"]
fn prebuild_a_program_with_cuda_13_5() {
    expect(&Machine::bare(), &FROM_13_5, &["report"], &["built with CUDA 13.5"]);
}

#[test]
#[ignore = "needs a GPU"]
fn the_saxpy_example_is_right() {
    let project = Project::empty_on(Machine::real());
    let outcome =
        Outcome::of(project.cargo_command().args(["run", "-p", "saxpy"]).current_dir(repo()))
            .success();
    println!("{}", outcome.stdout);
    assert_contains(outcome, "saxpy: all 100000 results are right");
}

#[test]
#[ignore = "needs a GPU"]
fn embedded_kernels_run_with_sys_and_with_cudarc() {
    let machine = Machine::real();
    expect(&machine, &NATIVE, &["check", "has=nvrtc", "report"], &["ok: driver", "check: ok"]);
    for load in ["load=fat", "load=text", "load=cubins"] {
        expect(
            &machine,
            &NATIVE,
            &["check", "context=0", load, "function=fill", "launch"],
            &[RESULT],
        );
    }
    for launch in ["launch", "cudarc-launch"] {
        expect(
            &machine,
            &NATIVE,
            &["cudarc-context", "load=fat", "function=fill", launch, "check"],
            &[RESULT, "ok: driver"],
        );
    }
    expect(
        &machine,
        &NATIVE,
        &["context=0", "load=fat", "function=absent"],
        &["NoFunction", "it has: fill"],
    );
}

#[test]
#[ignore = "needs a GPU"]
fn a_module_is_not_used_after_its_context_is_reset() {
    let steps = ["context=0", "load=fat", "reset", "context=0", "function=fill"];
    expect(&Machine::real(), &NATIVE, &steps, &["NoContext"]);
}

#[test]
#[ignore = "needs a GPU"]
fn hiding_every_gpu_gives_no_device() {
    expect(Machine::real().set("CUDA_VISIBLE_DEVICES", ""), &NATIVE, &["check"], &["NoDevice"]);
}

#[test]
#[ignore = "needs a GPU"]
fn a_run_time_kernel_is_right_when_compiled_and_when_cached() {
    let mut machine = Machine::real();
    machine.own_home();
    let source = "source=#include <cuda_fp16.h>\n\
                  template <int N> __global__ void fill(int *out) { out[threadIdx.x] = \
                  __half2int_rn(__int2half_rn(N)) * threadIdx.x; }";
    let steps = [
        source,
        "name=fill<7>",
        "context=0",
        "compile-and-load",
        "function=fill<7>",
        "launch",
        "maps",
    ];
    for has_compiler in [true, false] {
        let outcome = Outcome::of(machine.command(&*NATIVE).args(steps)).success();
        assert_contains(&outcome, RESULT);
        assert_eq!(outcome.stdout.contains("libnvrtc"), has_compiler);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_program_for_sm_80_alone_is_explained() {
    let program = build(Machine::real(), "sm_80", "--no-default-features", "runtime-sm-80");
    let (machine, embedded) = (Machine::real(), "embedded  sm_80 (CUDA ");
    expect(&machine, &program, &["check"], &["UnsupportedGpu", embedded]);
    let parts = ["error 209, CUDA_ERROR_NO_BINARY_FOR_GPU", "GPU       NVIDIA", embedded, "hint:"];
    expect(&machine, &program, &["context=0", "load=fat"], &parts);
}

#[test]
#[ignore = "needs a GPU"]
fn ptx_from_a_newer_toolkit_is_explained() {
    let (machine, cause) = (Machine::real(), "PTX from CUDA 13.5, which a driver for CUDA 13.");
    expect(&machine, &FROM_13_5, &["check"], &["DriverTooOld", cause]);
    for load in ["load=fat", "load=text"] {
        let parts = ["error 222, CUDA_ERROR_UNSUPPORTED_PTX_VERSION", cause, "GPU       NVIDIA"];
        expect(&machine, &FROM_13_5, &["context=0", load], &parts);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_compat_driver_that_is_no_newer_is_left_alone() {
    let mut machine = Machine::real();
    let outcome = expect(&machine, &NATIVE, &["root", "check"], &["ok: driver"]);
    assert!(!outcome.stdout.contains("/compat/"));
    let root = PathBuf::from(outcome.stdout.lines().next().unwrap());
    // For this program the system's driver is too old, so the toolkit's own is considered.
    let outcome = expect(
        machine.set("CUDA_PLATFORM_ROOT", &root),
        &FROM_13_5,
        &["report", "maps"],
        &["check: "],
    );
    assert!(!outcome.stdout.lines().any(|line| line.contains("r-xp") && line.contains("/compat/")));
    if root.join("compat").exists() {
        assert_contains(outcome, "libcuda.so.1 is not used: it ");
    } else {
        cuda_platform_tests::skipped("the refusal of the toolkit's driver, as it has no `compat`");
    }
}
