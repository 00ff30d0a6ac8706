//! Typed launches on a GPU with the limits of an H100.

use cuda_platform_tests::random_kernels::RandomKernels;
use cuda_platform_tests::{Machine, typed};

#[test]
#[ignore = "needs a GPU of compute capability 9.0"]
fn random_kernels_echo_their_arguments() {
    let project = typed::project(Machine::real());
    for seed in 0..3 {
        let random = RandomKernels::new(seed, 60);
        project.write("kernels/random.cu", &random.cuda);
        project.write("src/main.rs", &random.rust);
        let outcome = project.cargo("run -- echo").success();
        assert_eq!(outcome.stdout.matches(" echoed ").count(), random.kernels, "seed {seed}");
    }
}

#[test]
#[ignore = "needs a GPU of compute capability 9.0"]
fn both_flavours_of_saxpy_are_right_and_each_limit_is_named() {
    typed::assert_launches(&typed::case(Machine::real(), "launch").cargo("run").success());
}
