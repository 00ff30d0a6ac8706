//! The example library as its users get it, on a real GPU.

use cuda_platform_tests::{Machine, Outcome, typed};

#[test]
#[ignore = "needs a GPU"]
fn each_saved_instance_and_the_launcher_give_right_results() {
    let mut project = typed::example(Machine::real());
    project.set("CUDA_PLATFORM_VERSION", "13").unset("CUDA_PLATFORM_ARCHS");
    let mut save = project.command(env!("CARGO_BIN_EXE_cargo-cuda-platform"));
    save.args(["kernels", "--all-features", "--save"]).env("CARGO", env!("CARGO"));
    Outcome::of(save.current_dir(project.dir())).success();
    typed::become_user_of_example(&project);

    let right = "1000 values are right: [true, true]\n100001 values are right: [true, true]\n";
    assert_eq!(project.cargo("run --features sum").success().stdout, format!("{right}sum: 7000\n"));
    // Nothing could be compiled now.
    project.set("CUDA_PLATFORM_HOST_COMPILER", "/no/c++");
    assert_eq!(project.cargo("run").success().stdout, right);
}
