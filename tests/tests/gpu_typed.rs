//! Typed launches on a GPU with the limits of an H100.

use cuda_platform_tests::random_kernels::RandomKernels;
use cuda_platform_tests::{Machine, assert_contains, typed};

#[test]
#[ignore = "needs a GPU of compute capability 9.0"]
fn random_kernels_echo_their_arguments() {
    let project = typed::project(Machine::real());
    for seed in 0..3 {
        let random = RandomKernels::new(seed, 60);
        random.write_to(&project);
        let outcome = project.cargo("run -- echo").success();
        assert_eq!(outcome.stdout.matches(" echoed ").count(), random.kernels, "seed {seed}");
    }
}

#[test]
#[ignore = "needs a GPU of compute capability 9.0"]
fn both_flavours_of_saxpy_are_right_and_each_limit_is_named() {
    typed::assert_launches(&typed::case(Machine::real(), "launch").cargo("run").success());
}

#[test]
#[ignore = "needs a GPU of compute capability 9.0"]
fn each_instance_of_a_template_gives_its_own_result() {
    let outcome = typed::case(Machine::real(), "templates").cargo("run").success();
    // (1 * 64 + 0.5) * 32, and 32.5 as a half.
    assert_contains(&outcome, "ours: [2064.0] [5010]");
    assert_contains(&outcome, "theirs: 32 gives [32.0]\ntheirs: 64 gives [64.0]");
    assert_contains(&outcome, "fold: [6]");
}
