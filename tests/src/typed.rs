//! The crate with typed kernels, for the tests with and without a GPU.

use std::fs;

use crate::{Machine, Outcome, Project, assert_contains, repo};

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
    for own in ["build.rs", "host"].into_iter().filter(|name| from.join(name).exists()) {
        fs::rename(from.join(own), project.dir().join(own)).unwrap();
    }
    project
}

/// `examples/scale` as a crate of its own.
pub fn example(machine: Machine) -> Project {
    let (mut project, example) = (Project::empty_on(machine), repo().join("examples/scale"));
    for file in cuda_platform_core::files::walk(&example).unwrap() {
        project.write(&file, fs::read(example.join(&file)).unwrap());
    }
    let manifest = fs::read_to_string(example.join("Cargo.toml")).unwrap();
    let own = manifest.lines().filter(|line| !line.contains("workspace") && *line != "[lints]");
    let manifest = Vec::from_iter(own).join("\n").replace("../..", "@REPO@");
    let package = "[package]\nversion = \"1.0.0\"\nedition = \"2024\"";
    project.write("Cargo.toml", manifest.replace("[package]", package));
    project.set("CUDA_PLATFORM_ARCHS", "90");
    project
}

/// Packages the [`example`], and turns the project into a cudarc program that depends on the
/// package, which is in its folder `scale-1.0.0`.
pub fn become_user_of_example(project: &Project) {
    // Our own crates are in no registry, so no lock file can be made for the package.
    project.cargo("package --no-verify --exclude-lockfile --allow-dirty").success();
    fs::remove_dir_all(project.dir()).unwrap();
    project.write("Cargo.lock", fs::read(repo().join("Cargo.lock")).unwrap());
    let package = project.target().join("package/scale-1.0.0.crate");
    Outcome::of(project.command("tar").arg("-xmf").arg(package).current_dir(project.dir()))
        .success();
    let user = repo().join("tests/fixtures/typed/cases/scale_user");
    for file in ["Cargo.toml", "src/main.rs"] {
        project.write(file, fs::read(user.join(file)).unwrap());
    }
}

/// Checks what the case `launch` printed on a GPU with the limits of an H100.
pub fn assert_launches(outcome: &Outcome) {
    let (ours, theirs) = outcome.stdout.split_once("== theirs").unwrap();
    assert_contains(ours, "factors: [0.0, 1.0]\nallocations: 0\ny: [14.0, 18.0, 22.0, 10.0]");
    assert_contains(theirs, "factors: [0.0, 10.0]\nallocations: 0\ny: [34.0, 58.0, 122.0, 70.0]");
    for flavour in [ours, theirs] {
        assert_contains(
            flavour,
            "default block: saw 128\nlarge shared: saw 32\ncluster: saw 4\n\
             large cluster: saw 16\nempty: saw 16\n",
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
            ("big cluster", "together", "in a cluster is 32, over this kernel's limit of 16"),
            ("crowd", "together", "cooperative launch is 1000000, over this kernel's limit of"),
        ] {
            let start = format!("{form}: kernel `{kernel}` was not launched");
            let line = flavour.lines().find(|line| line.starts_with(&start));
            assert_contains(line.unwrap_or_else(|| panic!("no `{start}` in:\n{flavour}")), limit);
        }
    }
}
