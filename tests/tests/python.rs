//! The Python example, from maturin to a call in a fresh environment.

use std::path::Path;

use cuda_platform_core::layout::entries;
use cuda_platform_tests::installs::installed;
use cuda_platform_tests::{Machine, Outcome, Project, assert_contains, repo};

const SCRIPT: &str = "import gpu_dot
print(gpu_dot.cublas_version())
print(open('/proc/self/maps').read())";

#[test]
#[ignore = "slow: builds PyO3, and installs cuBLAS twice"]
fn full_a_maturin_wheel_calls_cublas_in_a_fresh_environment_without_the_store() {
    let maturin = installed("maturin", r#"pip install --target "$DIR" "maturin>=1.9.4,<2""#);
    let mut project = Project::empty_on(Machine::bare());
    let (home, dist, venv) = (project.own_home(), project.path("dist"), project.path("venv"));
    let run = |program: &Path, args: &[&str]| {
        let mut command = project.command(program);
        Outcome::of(command.args(args).current_dir(repo().join("examples/python")))
    };
    run(&maturin.join("bin/maturin"), &["build", "--out", dist.to_str().unwrap()]).success();
    std::fs::remove_dir_all(home).unwrap();

    run("python3".as_ref(), &["-m", "venv", venv.to_str().unwrap()]).success();
    let (pip, wheel) = (venv.join("bin/pip"), entries(&dist).remove(0));
    let import = || {
        let mut python = project.command(venv.join("bin/python"));
        Outcome::of(python.env_clear().args(["-c", SCRIPT]))
    };
    run(&pip, &["install", "--no-deps", wheel.to_str().unwrap()]).success();
    assert_contains(
        import().failure(),
        r#"install nvidia-cublas in this Python environment: pip install "cuda-toolkit[cublas]==13.0.*""#,
    );

    run(&pip, &["install", "--no-cache-dir", wheel.to_str().unwrap()]).success();
    let output = import().success().stdout;
    assert!(output.starts_with("(13, "), "{output}");
    assert_contains(output, "site-packages/nvidia/cu13/lib/libcublas.so.13");
}
