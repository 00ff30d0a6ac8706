//! A user of the last release upgrades: the programs still build, and nothing is downloaded again.
//!
//! `fixtures/released/eacc542.tar.gz` holds that release's libraries and examples, so that this
//! test needs no git history. It leaves out the catalog files that the test does not read:
//!
//! ```sh
//! git archive -9 -o tests/fixtures/released/eacc542.tar.gz eacc542 Cargo.toml Cargo.lock \
//!     build.rs src cuda-core cuda-build cuda-sys examples ':!*/LICENSE-*' \
//!     ':!cuda-build/catalog/conda-*' ':!cuda-build/catalog/nvidia-*' \
//!     ':!cuda-build/catalog/*windows*'
//! ```

use std::fs;
use std::path::PathBuf;

use cuda_platform_core::layout::entries;
use cuda_platform_select::Store;
use cuda_platform_tests::{Driver, Machine, Outcome, Project, assert_contains, repo};

const EXAMPLES: [&str; 6] =
    ["saxpy", "cub-sum", "cudarc-saxpy", "backends", "backends/cpu", "backends/cuda"];

fn edit(project: &Project, file: &str, change: impl FnOnce(String) -> String) {
    project.write(file, change(fs::read_to_string(project.dir().join(file)).unwrap()));
}

fn without_members(manifest: String, members: &[&str]) -> String {
    members.iter().fold(manifest, |text, member| text.replace(&format!("    \"{member}\",\n"), ""))
}

/// The release's workspace, with an empty store of its own.
fn released_workspace() -> (Project, PathBuf) {
    let mut project = Project::empty_on(Machine::bare());
    let mut tar = project.command("tar");
    tar.current_dir(project.dir()).arg("-xmzf");
    Outcome::of(tar.arg(repo().join("tests/fixtures/released/eacc542.tar.gz"))).success();
    edit(&project, "Cargo.toml", |text| without_members(text, &["cuda-cli", "tests", "xtask"]));
    for channel in ["pip", "conda", "nvidia"] {
        for platform in ["linux-x86_64", "linux-sbsa", "linux-tegra", "windows-x86_64"] {
            let file = format!("cuda-build/catalog/{channel}-{platform}.tsv");
            if !project.dir().join(&file).exists() {
                project.write(file, "");
            }
        }
    }
    project.set("CUDA_PLATFORM_CHANNELS", "pip").set("CUDA_PLATFORM_ARCHS", "90");
    let home = project.own_home();
    (project, home)
}

/// Removes the release's libraries, and points its examples at those of this checkout.
fn upgrade(project: &Project) {
    for dir in ["src", "cuda-core", "cuda-build", "cuda-sys"] {
        fs::remove_dir_all(project.dir().join(dir)).unwrap();
    }
    edit(project, "Cargo.toml", |text| {
        let workspace = text.split_once("\n[package]").unwrap().0.to_owned();
        without_members(workspace, &["cuda-build", "cuda-core", "cuda-sys"])
    });
    project.write("Cargo.lock", fs::read(repo().join("Cargo.lock")).unwrap());
    for example in EXAMPLES {
        let root = "/..".repeat(example.split('/').count());
        let (old, new) = (format!("path = \"..{root}"), "path = \"@REPO@");
        edit(project, &format!("examples/{example}/Cargo.toml"), |text| text.replace(&old, new));
    }
}

#[test]
fn the_released_examples_build_offline_from_the_store_that_the_release_filled() {
    let (mut project, home) = released_workspace();
    let released = project.cargo("run --package saxpy").success();
    assert_contains(&released.stdout, "CUDA 13.0 (managed");
    let installed =
        || ["packages", "toolkits"].map(|dir| entries(&home.join("store-v1").join(dir)));
    let before = installed();

    upgrade(&project);
    project.set("CUDA_PLATFORM_OFFLINE", "1").pretend_to_have("pip");
    let built = project.cargo("build --workspace").success();
    assert_contains(&built, repo().join("cuda-sys").to_str().unwrap());
    assert_eq!(installed(), before);
    assert!(Store::in_home(&home).verify().is_empty());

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
