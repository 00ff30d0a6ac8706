//! Real installs, made with their own tools. Selecting one for `kernels` compiles a kernel with it.

use cuda_platform_build::{Component, Origin};
use cuda_platform_tests::installs::{conda_packages, debian_packages, installed};
use cuda_platform_tests::{Machine, Outcome, assert_contains};

use crate::tree::{found, machine};

#[test]
#[ignore = "needs micromamba"]
fn tools_a_conda_environment_activated_or_not() {
    let prefix = conda_packages(
        "conda-12.9",
        "cuda-version=12.9 cuda-nvcc-tools cuda-nvcc-dev_linux-64 cuda-cudart-dev",
    );
    let (mut machine, _) = machine();
    let toolkit = found(machine.set("CONDA_PREFIX", &prefix), &["kernels"]);
    assert_eq!((toolkit.root(), toolkit.origin()), (&*prefix, Origin::Local));
    assert_eq!(toolkit.include_dirs()[0], prefix.join("targets/x86_64-linux/include"));
    assert_eq!(
        found(machine.unset("CONDA_PREFIX").prepend("PATH", &prefix.join("bin")), &["kernels"]),
        toolkit
    );
}

#[test]
fn wheels_of_12_and_13_in_one_environment_are_never_mixed() {
    let venv = installed(
        "wheels",
        "pip install --no-deps --no-compile --target \"$DIR/lib/python3.12/site-packages\" \
         nvidia-cuda-runtime-cu12==12.9.79 nvidia-cuda-nvcc-cu12==12.9.86 \
         nvidia-cuda-cupti-cu12==12.9.79 nvidia-cuda-runtime==13.0.96 nvidia-cuda-nvcc==13.0.88 \
         nvidia-nvvm==13.0.88 nvidia-cuda-crt==13.0.88 nvidia-cuda-cccl==13.0.85",
    );
    let nvidia = venv.join("lib/python3.12/site-packages/nvidia");
    let (mut machine, _) = machine();
    machine.set("VIRTUAL_ENV", &venv);

    let thirteen = found(&machine, &["kernels"]);
    assert_eq!((thirteen.root(), thirteen.has(Component::Cupti)), (&*nvidia.join("cu13"), false));
    let twelve = found(&machine, &["_bindings", "cupti"]);
    assert_eq!(
        twelve.library(Component::Cupti).unwrap(),
        nvidia.join("cuda_cupti/lib/libcupti.so.12")
    );
    assert!(twelve.include_dirs().iter().all(|dir| !dir.starts_with(thirteen.root())));
    let error = machine.resolve(&["kernels", "cupti"]).unwrap_err();
    assert_contains(&error, "has no nvcc");
    assert_contains(&error, "has no cupti");
}

#[test]
#[ignore = "slow: downloads 860 MB of Debian's packages, and needs g++-11 and user namespaces"]
fn full_debians_own_11_8() {
    let unpacked =
        debian_packages("debian-11.8", "nvidia-cuda-toolkit nvidia-cuda-dev libcudart11.0");
    // The packages name absolute paths, so they are laid over `/usr` for one process.
    let script = "mount -t overlay overlay -o \"lowerdir=$1/usr:/usr\" /usr
        mount -t overlay overlay -o \"lowerdir=$1/etc:/etc\" /etc
        exec \"$0\" kernels";
    let mut machine = Machine::bare();
    machine.own_home();
    machine.unset(cuda_platform_core::platform::System::TEST_VARIABLE);
    machine.set("CUDA_PLATFORM_SOURCE", "local").set("CUDA_PLATFORM_LOG", "1");
    let mut unshare = machine.command("unshare");
    unshare.args(["-rm", "sh", "-ec", script, env!("CARGO_BIN_EXE_resolve")]).arg(unpacked);
    let outcome = Outcome::of(&mut unshare).success();
    assert_eq!(outcome.stdout, "/usr\n");
    assert_contains(&outcome, "compiling a test kernel with /usr and gcc 11.");
    assert_contains(&outcome, "11.8 at /usr ");
}
