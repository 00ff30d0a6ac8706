//! `examples/backends` on a GPU whose driver is for CUDA 13 or later.

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use cuda_platform_tests::{Machine, Outcome, Project, assert_contains, build_backends, prebuilt};

static PLUGIN_FOR_12: LazyLock<PathBuf> = LazyLock::new(|| {
    prebuilt("cuda-12.so", || {
        let project = Project::empty_on(Machine::bare());
        build_backends(&project, &["12.9"]);
        project.keep("libbackends_cuda.so", "cuda-12.so")
    })
});

#[test]
#[ignore = "builds a file for the GPU tests"]
fn prebuild_the_plugin_for_cuda_12() {
    let bytes = fs::read(&*PLUGIN_FOR_12).unwrap();
    assert!(String::from_utf8_lossy(&bytes).contains("CUDA_PLATFORM_BACKEND_TABLE"));
}

#[test]
#[ignore = "needs a GPU"]
fn each_plugin_is_chosen_in_turn_and_all_agree() {
    let plugin_for_12 = &*PLUGIN_FOR_12;
    let project = Project::empty_on(Machine::real());
    let dist = build_backends(&project, &["13"]);
    fs::copy(plugin_for_12, dist.join("square-backends/cuda-12.so")).unwrap();
    let run = || Outcome::of(&mut project.command(dist.join("backends"))).success();
    let result = "the first 1000 squares add up to 333833500\n";
    for major in [13, 12] {
        let outcome = run();
        println!("{outcome}");
        assert_contains(&outcome, &format!("found cuda for CUDA {major}."));
        assert_contains(&outcome, &format!("cuda: {result}"));
        fs::remove_file(dist.join(format!("square-backends/cuda-{major}.so"))).unwrap();
    }
    assert_contains(run(), &format!("cpu: {result}"));
}
