//! A user of a release upgrades: the programs still build, and nothing is downloaded or compiled
//! again.
//!
//! `tests/fixtures/released` holds each release's crates and examples, so that these tests need no
//! git history. An archive leaves out the catalog files that they do not read:
//!
//! ```sh
//! git archive -9 -o tests/fixtures/released/bb41c5b.tar.gz bb41c5b Cargo.toml Cargo.lock \
//!     build.rs src 'cuda-*' examples ':!*/LICENSE-*' ':!cuda-cli/tests' ':!examples/python' \
//!     ':!cuda-build/catalog/conda-*' ':!cuda-build/catalog/nvidia-*' \
//!     ':!cuda-build/catalog/*windows*'
//! ```

use std::fs;
use std::path::{Path, PathBuf};

use cuda_platform_core::files::walk;
use cuda_platform_core::layout::entries;
use cuda_platform_nvcc::Cache;
use cuda_platform_select::Store;
use cuda_platform_tests::{Driver, Machine, Outcome, Project, assert_contains, repo};

use crate::sync::{build_and_run, stranger};
use crate::{inside, read};

const LIBRARIES: [&str; 5] = ["cuda-core", "cuda-nvcc", "cuda-build", "cuda-sys", "cuda-cli"];

fn edit(project: &Project, file: impl AsRef<Path>, change: impl FnOnce(String) -> String) {
    project.write(&file, change(read(project.dir().join(&file))));
}

fn without_members(manifest: String, members: &[&str]) -> String {
    members.iter().fold(manifest, |text, member| text.replace(&format!("    \"{member}\",\n"), ""))
}

fn use_home(machine: &mut Machine, home: &Path) {
    machine.set("CUDA_PLATFORM_HOME", home);
    machine.set("CUDA_PLATFORM_CHANNELS", "pip").set("CUDA_PLATFORM_ARCHS", "90");
}

/// The workspace of the release `commit`, without the `absent` members.
fn released_workspace(commit: &str, absent: &[&str], home: &Path) -> Project {
    let mut project = Project::empty_on(Machine::bare());
    let mut tar = project.command("tar");
    tar.current_dir(project.dir()).arg("-xmzf");
    Outcome::of(tar.arg(repo().join(format!("tests/fixtures/released/{commit}.tar.gz")))).success();
    edit(&project, "Cargo.toml", |text| without_members(text, absent));
    for channel in ["pip", "conda", "nvidia"] {
        for platform in ["linux-x86_64", "linux-sbsa", "linux-tegra", "windows-x86_64"] {
            let file = format!("cuda-build/catalog/{channel}-{platform}.tsv");
            if !project.dir().join(&file).exists() {
                project.write(file, "");
            }
        }
    }
    use_home(&mut project, home);
    project
}

/// Removes the release's libraries, and points its examples at those of this checkout.
fn upgrade(project: &Project) {
    for dir in LIBRARIES.iter().chain(&["src"]).map(|dir| project.dir().join(dir)) {
        dir.exists().then(|| fs::remove_dir_all(dir).unwrap());
    }
    edit(project, "Cargo.toml", |text| {
        without_members(text.split_once("\n[package]").unwrap().0.to_owned(), &LIBRARIES)
    });
    project.write("Cargo.lock", fs::read(repo().join("Cargo.lock")).unwrap());
    let files = walk(&project.dir().join("examples")).unwrap();
    for manifest in files.iter().filter(|file| file.ends_with("Cargo.toml")) {
        let root = "/..".repeat(manifest.iter().count() - 1);
        let (old, new) = (format!("path = \"..{root}"), "path = \"@REPO@");
        edit(project, Path::new("examples").join(manifest), |text| text.replace(&old, new));
    }
}

fn installed(home: &Path) -> [Vec<PathBuf>; 2] {
    ["packages", "toolkits"].map(|dir| entries(&home.join("store-v1").join(dir)))
}

#[test]
fn the_last_releases_examples_and_synced_projects_build_offline_from_its_home() {
    let machine = Machine::bare();
    let home = machine.path("home");
    let workspace = released_workspace("bb41c5b", &["tests", "xtask"], &home);
    edit(&workspace, "cuda-cli/Cargo.toml", |text| text.replace("cuda-platform-tests = ", "# "));
    workspace.cargo("build --package cargo-cuda-platform --package saxpy").success();
    let program = workspace.keep("cargo-cuda-platform", "cargo-cuda-platform-bb41c5b");
    assert_examples_survive(workspace, &home);
    let misses = Cache::at(&home).stats().last_misses;
    let saxpy = Vec::from_iter(misses.iter().filter(|miss| miss.source == "kernels/saxpy.cu"));
    // Two examples have a file of that name. The release has compiled one, and main only the other.
    assert_eq!(saxpy.len(), 2, "{misses:#?}");

    let mut project = stranger();
    use_home(&mut project, &home);
    let mut sync = project.command(program);
    Outcome::of(sync.arg("sync").current_dir(project.dir()).env("CARGO", env!("CARGO"))).success();
    let before = installed(&home);
    project.set("CUDA_PLATFORM_OFFLINE", "1").pretend_to_have("pip");
    // This program reads the release's record, and tidies the home around the release's views.
    assert_contains(inside(&project, "sync --check").failure(), "the project is out of sync");
    inside(&project, "cache verify").success();
    inside(&project, "cache clean --damaged").success();
    let printed = build_and_run(&project);
    assert!(printed.starts_with("13000 "), "{printed}");
    assert_contains(inside(&project, "sync").success(), "Synced to CUDA 13.0");
    assert_eq!(build_and_run(&project), printed);
    assert_eq!(installed(&home), before);
}

#[test]
#[ignore = "builds an earlier release too"]
fn tools_the_first_releases_examples_build_offline_from_its_store() {
    let machine = Machine::bare();
    let home = machine.path("home");
    let workspace = released_workspace("eacc542", &["cuda-cli", "tests", "xtask"], &home);
    workspace.cargo("build --package saxpy").success();
    assert_examples_survive(workspace, &home);
}

/// Upgrades a `project` in which the release has built saxpy, and builds and runs its examples.
fn assert_examples_survive(mut project: Project, home: &Path) {
    let released = Outcome::of(&mut project.command(project.binary("saxpy"))).success();
    assert_contains(&released.stdout, "CUDA 13.0 (managed");
    let before = installed(home);

    upgrade(&project);
    project.set("CUDA_PLATFORM_OFFLINE", "1").pretend_to_have("pip");
    let built = project.cargo("build --workspace").success();
    assert_contains(&built, repo().join("cuda-sys").to_str().unwrap());
    assert_eq!(installed(home), before);
    assert!(Store::in_home(home).verify().is_empty());

    let saxpy = Outcome::of(&mut project.command(project.binary("saxpy"))).success();
    assert_eq!(saxpy.stdout.lines().next(), released.stdout.lines().next());
    assert_contains(&saxpy.stdout, "cannot launch: ");
    let sum = Outcome::of(&mut project.command(project.binary("cub-sum"))).failure();
    assert_contains(sum, "CUDA driver version is insufficient");

    // The stand-in driver loads the plugin's kernel, but cannot run it.
    let dist = project.path("dist");
    fs::create_dir_all(dist.join("square-backends")).unwrap();
    for (built, name) in [
        ("backends", "backends"),
        ("libbackends_cpu.so", "square-backends/cpu.so"),
        ("libbackends_cuda.so", "square-backends/cuda.so"),
    ] {
        fs::hard_link(project.binary(built), dist.join(name)).unwrap();
    }
    project.install(&Driver::new("13.0", &[90]).with("MODULES"));
    let backends = Outcome::of(project.command(dist.join("backends")).arg("cpu")).success();
    assert_contains(&backends, "found cuda for CUDA 13.");
    assert_contains(&backends, "cpu: the first 1000 squares add up to 333833500");
}
