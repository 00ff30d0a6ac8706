//! When something moves on after a sync, the next build puts it right or names the command that does.

use std::fs;

use cuda_platform_tests::{Driver, Machine, Outcome, Project, assert_contains};

use super::{BUILD_SCRIPT, COMPILER_VERSION, MAIN, MANIFEST, build_and_run, call_nvrtc, stranger};
use crate::front::own_cache;
use crate::{inside, read};

const RUN_SYNC: &str = "cargo cuda-platform sync";

/// As cudaforge does, it compiles nothing if its output is there.
pub const KEEPS_ITS_OWN_CACHE: &str = r#"fn main() {
    let ptx = std::env::var("OUT_DIR").unwrap() + "/k.ptx";
    if !std::fs::exists(&ptx).unwrap() {
        let mut nvcc = std::process::Command::new("nvcc");
        assert!(nvcc.args(["-ptx", "-arch=native", "k.cu", "-o", &ptx]).status().unwrap().success());
    }
    println!("cargo::rerun-if-changed=k.cu\ncargo::rustc-link-lib=cudart");
}"#;

const PRINTS_TARGET: &str = r#"fn main() {
    let ptx = include_str!(concat!(env!("OUT_DIR"), "/k.ptx"));
    print!("{}", ptx.lines().find_map(|line| line.strip_prefix(".target ")).unwrap());
}"#;

fn with_kernel() -> Project {
    let project = stranger();
    project.write("build.rs", KEEPS_ITS_OWN_CACHE);
    project.write("k.cu", "__global__ void k() {}\n");
    project.write("src/main.rs", PRINTS_TARGET);
    project
}

fn relink(project: &Project) -> Outcome {
    project.write("src/main.rs", read(project.dir().join("src/main.rs")) + "\n");
    project.cargo("build")
}

#[test]
fn other_code_is_built_after_the_sync_that_the_error_names() {
    let mut project = with_kernel();
    project.install(&Driver::new("13.0", &[80]));
    inside(&project, "sync").success();
    assert_eq!(build_and_run(&project), "sm_80");
    let assert_needs_sync_for = |project: &Project, target: &str| {
        let refused = relink(project).failure();
        assert_contains(&refused, RUN_SYNC);
        assert_contains(&refused, target);
        assert_contains(inside(project, "sync").success(), "to be built again");
        assert_eq!(build_and_run(project), target);
    };
    project.install(&Driver::new("13.0", &[90]));
    assert_needs_sync_for(&project, "sm_90");
    project.write("cuda-platform.toml", "archs = '86'\n");
    assert_needs_sync_for(&project, "sm_86");
    project.set("CUDA_PLATFORM_ARCHS", "89");
    assert_needs_sync_for(&project, "sm_89");
}

#[test]
fn our_own_crates_follow_the_settings_file_too() {
    let project = Project::fixture("bare");
    project.write("cuda-platform.toml", "version = '13.0'\n");
    inside(&project, "sync").success();
    assert_contains(project.cargo("run").success().stdout, "13.0");
    project.write("cuda-platform.toml", "version = '13.1'\n");
    assert_contains(project.cargo("run").failure(), RUN_SYNC);
}

#[test]
fn a_library_that_a_link_comes_to_need_is_installed_if_downloads_are_allowed() {
    let mut project = stranger();
    project.own_home();
    inside(&project, "sync").success();
    call_nvrtc(&project);
    project.set("CUDA_PLATFORM_OFFLINE", "1");
    assert_contains(project.cargo("build").failure(), "cargo cuda-platform sync --with nvrtc");
    project.unset("CUDA_PLATFORM_OFFLINE");
    assert_eq!(build_and_run(&project), format!("13000 100 false None{COMPILER_VERSION}"));
    assert_eq!(inside(&project, "sync --check").success().stdout, "In sync\n");
}

#[test]
fn views_that_are_gone_come_back_and_the_sync_that_mends_them_says_so() {
    let mut project = stranger();
    let views = own_cache(&mut project, "home").join("views-v1");
    inside(&project, "sync").success();
    build_and_run(&project);
    fs::remove_dir_all(&views).unwrap();
    relink(&project).success();
    assert_eq!(inside(&project, "sync --check").success().stdout, "In sync\n");
    fs::remove_dir_all(&views).unwrap();
    assert_contains(inside(&project, "sync").success(), "Synced to");
}

#[test]
fn a_script_that_comes_to_need_nvcc_gets_it_in_the_next_build() {
    let project = Project::empty_on(Machine::bare());
    project.write("Cargo.toml", MANIFEST);
    project.write("src/main.rs", "fn main() {}");
    inside(&project, "sync").success();
    project.write("build.rs", BUILD_SCRIPT);
    project.write("src/main.rs", MAIN);
    assert_contains(project.cargo("build").failure(), RUN_SYNC);
    assert_eq!(build_and_run(&project), "13000 100 false None");
}
