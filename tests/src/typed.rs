//! The crate with typed kernels, for the tests with and without a GPU.

use std::fs;

use crate::{Machine, Outcome, Project, assert_contains};

/// The fixture for one architecture, with no kernels and no program yet.
pub fn project(machine: Machine) -> Project {
    let mut project = Project::fixture_on(machine, "typed");
    project.set("CUDA_PLATFORM_ARCHS", "90");
    project
}

/// The fixture with the kernels and the program of `cases/<name>`.
pub fn case(machine: Machine, name: &str) -> Project {
    let project = project(machine);
    let from = project.dir().join("cases").join(name);
    fs::rename(from.join("kernels"), project.dir().join("kernels")).unwrap();
    fs::rename(from.join("src/main.rs"), project.dir().join("src/main.rs")).unwrap();
    project
}

/// Checks what the case `launch` printed on a GPU with the limits of an H100.
pub fn assert_launches(outcome: &Outcome) {
    let (ours, theirs) = outcome.stdout.split_once("== theirs").unwrap();
    assert_contains(ours, "factors: [0.0, 1.0]\nallocations: 0\ny: [14.0, 18.0, 22.0, 10.0]");
    assert_contains(theirs, "factors: [0.0, 10.0]\nallocations: 0\ny: [34.0, 58.0, 122.0, 70.0]");
    for flavour in [ours, theirs] {
        assert_contains(
            flavour,
            "default block: saw 128\nlarge shared: saw 32\ncluster: saw 4\nempty: saw 4\n",
        );
        for (form, kernel, limit) in [
            ("negative", "bounded", "its number of threads is negative"),
            ("long", "bounded", "over the GPU's limit of 2147483647"),
            ("no blocks", "bounded", "the grid's width is 0"),
            ("big block", "bounded", "threads in a block is 2048, over the GPU's limit of 1024"),
            ("deep block", "bounded", "the block's depth is 65, over the GPU's limit of 64"),
            ("bounds", "bounded", "is 256, over this kernel's limit of 128"),
            ("high grid", "bounded", "the grid's height is 70000, over the GPU's limit of 65535"),
            ("shared", "bounded", "shared memory is 1048576, over this kernel's limit of 232448"),
            ("uneven", "together", "the grid [3, 1, 1] is not a multiple of the cluster [2, 1, 1]"),
            ("big cluster", "together", "in a cluster is 32, over the GPU's limit of 8"),
            ("crowd", "together", "cooperative launch is 1000000, over this kernel's limit of"),
        ] {
            let start = format!("{form}: kernel `{kernel}` was not launched");
            let line = flavour.lines().find(|line| line.starts_with(&start));
            assert_contains(line.unwrap_or_else(|| panic!("no `{start}` in:\n{flavour}")), limit);
        }
    }
}
