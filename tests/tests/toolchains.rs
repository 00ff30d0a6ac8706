//! Other targets, built with the oldest Rust that we support.

use cuda_platform_tests::installs::use_oldest_rust;
use cuda_platform_tests::{Driver, Machine, Outcome, assert_contains, repo};

const ARM: &str = "aarch64-unknown-linux-gnu";
const WINDOWS: &str = "x86_64-pc-windows-msvc";

#[test]
#[ignore = "needs micromamba, g++-aarch64-linux-gnu and qemu-user"]
fn tools_an_aarch64_program_with_a_kernel_library_runs_as_far_as_the_missing_driver() {
    let mut project = cuda_platform_tests::Project::fixture("cross");
    let cargo = use_oldest_rust(&mut project);
    for (program, package) in
        [("aarch64-linux-gnu-g++", "g++-aarch64-linux-gnu"), ("qemu-aarch64", "qemu-user")]
    {
        assert!(
            project.env().which(program).is_some(),
            "this test needs Debian's {package}, which .ci/run installs"
        );
    }
    // A cross build must not go by this driver, which would give it CUDA 12.
    project.install(&Driver::new("12.4", &[70]));
    project
        .set("CUDA_PLATFORM_ARCHS", "90")
        .set("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", "aarch64-linux-gnu-gcc")
        .set(
            "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER",
            "qemu-aarch64 -U LD_LIBRARY_PATH -L /usr/aarch64-linux-gnu",
        );
    let ran = Outcome::of(
        project.command(cargo).current_dir(project.dir()).args(["run", "--target", ARM]),
    )
    .success();
    assert_contains(&ran.stdout, "aarch64 cudart 13000, launch 35\n");
    assert_contains(&ran.stdout, "no NVIDIA driver");
}

#[test]
#[ignore = "needs micromamba"]
fn tools_every_published_crate_type_checks_for_windows() {
    let mut machine = Machine::bare();
    let cargo = use_oldest_rust(&mut machine);
    let mut check = machine.command(cargo);
    check.current_dir(repo()).args([
        "check",
        "--locked",
        "--target",
        WINDOWS,
        "--features",
        "plugins,serde,nvrtc",
    ]);
    // These two bring in the other three: the CLI has the build crate as an ordinary dependency.
    let checked =
        Outcome::of(check.args(["-p", "cuda-platform", "-p", "cargo-cuda-platform"])).success();
    assert!(!checked.stderr.contains("generated"), "there were warnings:\n{checked}");
}
