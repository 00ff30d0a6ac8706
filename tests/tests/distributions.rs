//! Real roots of current distributions, whose compilers and C libraries most toolkits refuse.

#![cfg(target_arch = "x86_64")]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use cuda_platform_tests::{Distribution, Driver, Machine, Outcome, Project, assert_contains};

/// Its build script makes a fatbin and a static library that uses Thrust.
fn project() -> Project {
    Project::fixture_on(Machine::bare(), "thrust")
}

#[test]
#[ignore = "slow: downloads two distributions and three toolkits; needs apt and micromamba"]
fn full_a_driver_is_enough_on_trixie_and_forky() {
    for (suite, driver, compiler) in [
        ("trixie", "12.4", "11.4.0"),
        ("trixie", "12.9", "11.4.0"),
        ("trixie", "13.0", "14."),
        ("forky", "12.4", "11.4.0"),
        ("forky", "12.9", "11.4.0"),
        ("forky", "13.0", "11.4.0"),
    ] {
        let (root, mut project) = (Distribution::debian(suite), project());
        project.install(&Driver::new(driver, &[80]));
        Outcome::of(root.enter(&project, &project.cargo_command()).arg("build")).success();
        let mut start = Command::new("env");
        start.arg("-i").arg(root.target.join("debug/thrust"));
        let said = Outcome::of(&mut root.enter(&project, &start)).success();
        assert_contains(&said, &format!("CUDA {driver}, gcc {compiler}"));
        assert_contains(&said, "on the host: 1 2 3\non the GPU: failed");
    }
}

/// The number of sources that were compiled, and the fatbin and the library.
fn build(project: &Project, root: Option<&Distribution>) -> (usize, [Vec<u8>; 2]) {
    let mut cargo = project.cargo_command();
    cargo.arg("run");
    let mut cargo = root.map(|root| root.enter(project, &cargo)).unwrap_or(cargo);
    let said = Outcome::of(&mut cargo).success().stdout;
    let value = |name| said.lines().find_map(|line| line.strip_prefix(name)).unwrap();
    let out_dir = Path::new(value("built in "));
    let files = ["scale.fatbin", "cuda-platform-archives/libsort.a"];
    (value("compiled ").parse().unwrap(), files.map(|name| fs::read(out_dir.join(name)).unwrap()))
}

/// A project with the managed compiler and a pin, and with a `home` that has `parts` of `from`.
fn pinned(from: &Path, parts: &[&str]) -> (Project, PathBuf) {
    let mut project = project();
    project.set("CUDA_PLATFORM_HOST_COMPILER", "managed");
    project.set("CUDA_PLATFORM_VERSION", "12.9").set("CUDA_PLATFORM_ARCHS", "80");
    let selection = project.resolve(&["kernels"]).unwrap();
    let home = project.own_home();
    let (toolkit, compiler) = (selection.toolkit.unwrap(), selection.host_compiler.unwrap());
    let copy = |sources: &[PathBuf], dir: &Path| {
        fs::create_dir_all(dir).unwrap();
        Outcome::of(Command::new("cp").arg("-a").args(sources).arg(dir)).success();
    };
    copy(
        &[toolkit.root().to_owned(), compiler.managed_dir.unwrap()],
        &home.join("store-v1/toolkits"),
    );
    parts.iter().for_each(|part| copy(&[from.join(part)], &home));
    (project, home)
}

#[test]
#[ignore = "slow: downloads two distributions; needs apt and micromamba"]
fn full_the_managed_compiler_gives_the_same_bytes_and_cache_keys_everywhere() {
    let saved = tempfile::tempdir().unwrap();
    let (project, home) = pinned(saved.path(), &[]);
    let (compiled, here) = build(&project, None);
    assert_eq!(compiled, 2);
    Outcome::of(Command::new("cp").arg("-a").arg(home.join("kernels-v2")).arg(saved.path()))
        .success();
    drop(project);

    for suite in ["trixie", "forky"] {
        let root = Distribution::debian(suite);
        for (parts, expected) in [(&[][..], 2), (&["kernels-v2"][..], 0)] {
            let (compiled, there) = build(&pinned(saved.path(), parts).0, Some(&root));
            assert!(there == here, "{suite} gives other bytes");
            assert_eq!(compiled, expected, "on {suite}, with {parts:?}");
        }
    }
}
