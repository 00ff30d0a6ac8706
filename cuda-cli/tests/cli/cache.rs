//! `cache` and the repair of damage, each test on a store of its own.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use cuda_platform_core::files::walk;
use cuda_platform_tests::{Machine, Outcome, Project, assert_contains, write};

use crate::{PROGRAM, inside};

fn library(dependencies: &str) -> Project {
    let project = Project::empty_on(Machine::bare());
    project.write(
        "Cargo.toml",
        format!("[package]\nname = 'small'\nedition = '2024'\n{dependencies}"),
    );
    project.write("src/lib.rs", "");
    project
}

#[test]
fn damage_is_found_and_only_what_is_ours_and_unused_is_removed() {
    let mut project = library(
        "[build-dependencies]\n\
         cuda-platform-build = { path = '@REPO@/cuda-build', default-features = false }",
    );
    let home = project.own_home();
    assert_contains(inside(&project, "cache clean").success(), "Freed 0 B");
    let fetch = || inside(&project, "fetch").success();
    let root = Path::new(fetch().stdout.trim().split_once(" at ").unwrap().1).to_owned();
    assert_contains(inside(&project, "cache size").success(), "1 installed");
    inside(&project, "cache verify").success();

    let (header, digest) = (root.join("include/cuda.h"), "a".repeat(64));
    let mut bytes = fs::read(&header).unwrap();
    bytes[100] ^= 1;
    fs::write(&header, bytes).unwrap();
    let kernels = [format!("kernels-v2/entries/aa/{digest}"), format!("nvrtc-v2/{digest}")];
    kernels.iter().for_each(|file| write(&home.join(file), "cut short"));
    let damaged = inside(&project, "cache verify").failure();
    for part in ["include/cuda.h", &kernels[0], &kernels[1], "clean --damaged"] {
        assert_contains(&damaged, part);
    }
    inside(&project, "cache clean --damaged").success();
    assert_contains(fetch().stderr, "Downloading CUDA 13.0.3 from pip (nvidia-cuda-runtime,");
    inside(&project, "cache verify").success();

    let foreign = [
        "notes",
        "kernels-v1/notes",
        "nvrtc-v1/notes",
        "nvrtc-v2/notes",
        "proofs-v1/notes",
        "store-v1/toolkits/mine/notes",
    ];
    foreign.iter().for_each(|file| write(&home.join(file), "mine"));
    kernels.iter().for_each(|file| write(&home.join(file), "12345"));
    write(&home.join("proofs-v1").join(&digest), "");
    let retired = [format!("kernels-v1/{digest}/{digest}"), format!("nvrtc-v1/{digest}")];
    retired.iter().for_each(|file| write(&home.join(file), "123"));
    assert_contains(inside(&project, "cache size").success(), "retired caches     6 B  2 files");
    assert_contains(inside(&project, "cache clean kernels").success(), "Freed 16 B");
    assert!(kernels.iter().chain(&retired).all(|file| !home.join(file).exists()));
    assert!(!home.join("kernels-v1").join(&digest).exists());
    assert!(header.exists());

    // The lock that a build script holds.
    let lock = fs::File::open(home.join("store-v1/locks").join(root.file_name().unwrap())).unwrap();
    lock.lock_shared().unwrap();
    assert_contains(inside(&project, "cache clean").success(), "which a running build is using");
    assert!(header.exists());
    lock.unlock().unwrap();
    inside(&project, "cache clean").success();
    let mut left = walk(&home).unwrap();
    left.retain(|file| !file.starts_with("store-v1/locks"));
    assert_eq!(left.len(), foreign.len(), "{left:?}");
    assert!(foreign.iter().all(|file| home.join(file).exists()));
}

#[test]
#[ignore = "needs user namespaces"]
fn tools_a_folder_that_cannot_be_read_is_damage_and_is_repaired() {
    let mut machine = Machine::bare();
    let store = machine.own_home().join("store-v1");
    let toolkit = store.join("toolkits/13.0.3-pip-0");
    write(&toolkit.join(".cuda-platform-files"), "files-1\n0\t\tinclude/cuda.h\nend\n");
    write(&toolkit.join("include/cuda.h"), "");
    // In a user namespace of its own, even root is bound by permissions.
    let cache = |args: &[&str]| {
        Outcome::of(machine.command("unshare").args(["-U", PROGRAM, "cache"]).args(args))
    };
    for closed in [toolkit.join("include"), toolkit.clone(), store.join("toolkits"), store] {
        fs::set_permissions(&closed, PermissionsExt::from_mode(0o600)).unwrap();
        assert_contains(cache(&["verify"]).failure(), "store-v1/toolkits");
        cache(&["clean", "--damaged"]).success();
        cache(&["verify"]).success();
        assert!(toolkit.exists());
    }
}

#[test]
fn a_compile_with_a_toolkit_that_has_lost_a_file_names_the_repair() {
    let mut project = library(
        "[dependencies]\n\
         cuda-platform = { path = '@REPO@', default-features = false }\n\
         [build-dependencies]\n\
         cuda-platform-build = { path = '@REPO@/cuda-build' }",
    );
    let script = "cuda_platform_build::configure()?.kernels().file(\"a.cu\").ptx().map(drop)";
    project
        .write("build.rs", format!("fn main() -> cuda_platform_build::Result<()> {{ {script} }}"));
    project.write("a.cu", "__global__ void first() {}");
    project.own_home();
    let fetched = inside(&project, "fetch").success().stdout;
    let root = Path::new(fetched.trim().split_once(" at ").unwrap().1);
    project.cargo("build").success();

    // Cargo reruns only this crate's script, and not the one that chose the toolkit.
    fs::remove_file(root.join("nvvm/bin/cicc")).unwrap();
    project.write("a.cu", "__global__ void second() {}");
    assert_contains(project.cargo("build").failure(), "`cargo cuda-platform fetch` repairs it");
    inside(&project, "fetch").success();
    project.cargo("build").success();
}
