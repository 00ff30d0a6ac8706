//! `sync`, in a project whose only crate looks for CUDA as other people's do.

mod faults;
mod others;
mod stale;
mod twin;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::time::SystemTime;

use cuda_platform_core::files::walk;
use cuda_platform_tests::{
    Driver, Machine, Outcome, Project, assert_contains, windows, write_script,
};

use crate::{command, inside, json, link_home, read};

const MANIFEST: &str = "[package]\nname = \"stranger\"\nversion = \"1.2.0\"\nedition = \"2024\"\n\n\
                        [features]\nblas = []\n";

const BUILD_SCRIPT: &str = r#"fn main() {
    assert!(std::process::Command::new("nvcc").arg("--version").output().unwrap().status.success());
    for name in ["CUDA_HOME", "LD_LIBRARY_PATH", "PATH", "CUDA_PLATFORM_ARCHS"] {
        println!("cargo::rerun-if-env-changed={name}");
    }
    println!("cargo::rustc-link-lib=cudart\ncargo::rustc-link-lib=cuda");
}"#;

const MAIN: &str = r#"unsafe extern "C" {
    fn cudaRuntimeGetVersion(version: *mut i32) -> i32;
    safe fn cuInit(flags: u32) -> i32;
}

#[allow(unexpected_cfgs)]
fn main() {
    let mut version = 0;
    unsafe { cudaRuntimeGetVersion(&mut version) };
    print!("{version} {} {} {:?}", cuInit(0), cfg!(mine), option_env!("MINE"));
}"#;

pub fn stranger() -> Project {
    let project = Project::empty_on(Machine::bare());
    project.write("Cargo.toml", MANIFEST);
    project.write("build.rs", BUILD_SCRIPT);
    project.write("src/main.rs", MAIN);
    project
}

/// What the program adds to its output after [`call_nvrtc`].
pub const COMPILER_VERSION: &str = " nvrtc 0 13";

/// Has the program link and call a library that no row asks for.
pub fn call_nvrtc(project: &Project) {
    let call = r#"
    #[link(name = "nvrtc")]
    unsafe extern "C" {
        fn nvrtcVersion(major: *mut i32, minor: *mut i32) -> i32;
    }
    let (mut major, mut minor) = (0, 0);
    print!(" nvrtc {} {major}", unsafe { nvrtcVersion(&mut major, &mut minor) });
}"#;
    project.write("src/main.rs", MAIN.trim_end_matches('}').to_owned() + call);
}

#[track_caller]
pub fn build_and_run(project: &Project) -> String {
    project.cargo("build").success();
    Outcome::of(Command::new(project.binary("stranger")).env_clear()).success().stdout
}

#[track_caller]
fn assert_fresh(build: Outcome) {
    let build = build.success();
    assert!(!build.stderr.contains("Compiling"), "{build}");
}

fn modified(project: &Project) -> BTreeMap<PathBuf, SystemTime> {
    let time = |file: &PathBuf| project.dir().join(file).metadata().unwrap().modified().unwrap();
    walk(&project.dir()).unwrap().into_iter().map(|file| (file.clone(), time(&file))).collect()
}

#[test]
fn plain_cargo_works_after_a_sync_and_nothing_is_done_twice() {
    let mut project = stranger();
    link_home(&mut project, "it's a $home, too");
    assert_contains(inside(&project, "sync --check").failure(), "has not been synced");
    let before = modified(&project);
    assert_contains(inside(&project, "sync").success(), "Synced to CUDA 13.0");
    assert_eq!(build_and_run(&project), "13000 100 false None");

    let synced = modified(&project);
    assert_contains(inside(&project, "sync").success(), "Already in sync");
    assert_eq!(inside(&project, "sync --check").success().stdout, "In sync\n");
    assert_eq!(modified(&project), synced);
    let mut exec = command(&project, &project.dir(), "exec --");
    assert_fresh(Outcome::of(exec.args([env!("CARGO"), "build", "-v"])));
    assert_fresh(project.cargo("build"));

    inside(&project, "sync --remove").success();
    assert!(modified(&project).keys().eq(before.keys()));
    assert!(!project.dir().join(".cargo").exists());
}

#[test]
#[ignore = "needs git"]
fn tools_git_sees_one_new_line() {
    let project = stranger();
    inside(&project, "sync").success();
    let git =
        |args: &[&str]| Outcome::of(project.command("git").current_dir(project.dir()).args(args));
    git(&["init"]).success();
    let status = git(&["status", "--porcelain", "--untracked-files=all", ".cargo"]).success();
    assert_eq!(status.stdout, "?? .cargo/config.toml\n");
    assert_eq!(read(project.dir().join(".cargo/config.toml")).lines().count(), 1);
}

#[test]
fn the_users_own_flags_linker_and_variables_keep_working() {
    let project = stranger();
    let linker = project.path("linker");
    write_script(&linker, &format!("touch '{}'\nexec cc \"$@\"", project.path("linked").display()));
    let triple = format!("[target.{}]", cuda_platform_tests::HOST);
    for flags in [
        "[build]\nrustflags = ['--cfg', 'mine']".to_owned(),
        "[build]\nrustflags = '--cfg mine'".to_owned(),
        format!("{triple}\nrustflags = '--cfg mine'\nlinker = '{}'", linker.display()),
        "[target.'cfg(unix)']\nrustflags = ['--cfg', 'mine']".to_owned(),
        "[build]\nrustflags = ['--cfg=mine']\n[target.'cfg(windows)']\nrustflags = ['-x']"
            .to_owned(),
    ] {
        let config = format!("# mine\r\n{flags}\n[env]\nMINE = 'yes'\nCUDAFORGE_THREADS = '1'\n");
        project.write(".cargo/config.toml", &config);
        inside(&project, "sync").success();
        assert_eq!(build_and_run(&project), "13000 100 true Some(\"yes\")", "{flags}");
        inside(&project, "sync --remove").success();
        assert_eq!(read(project.dir().join(".cargo/config.toml")), config);
    }
    assert!(project.path("linked").exists());
}

#[test]
fn a_cargo_that_cannot_be_synced_is_named_with_the_way_round_it() {
    let mut project = stranger();
    let old_cargo = project.path("old-cargo");
    let cargo = env!("CARGO");
    let script = format!("[ $1 = --version ] && echo 'cargo 1.93.1 (a)' || exec '{cargo}' \"$@\"");
    write_script(&old_cargo, &script);
    let refused = Outcome::of(command(&project, &project.dir(), "sync").env("CARGO", &old_cargo));
    assert_contains(refused.failure(), "cargo cuda-platform exec");
    assert!(!project.dir().join(".cargo").exists());

    project.set("RUSTFLAGS", "-Cdebuginfo=0");
    assert_contains(inside(&project, "exec -- cargo run").success(), "13000 100");
}

#[test]
fn a_check_says_what_has_moved_on() {
    let mut project = stranger();
    let home = link_home(&mut project, "home");
    project.install(&Driver::new("13.0", &[90]));
    inside(&project, "sync").success();

    project.write("Cargo.toml", MANIFEST.replace("1.2.0", "1.3.0"));
    assert_contains(inside(&project, "sync --check").success(), "the lock file has changed");

    project.install(&Driver::new("13.0", &[80]));
    let moved = "the driver was 13.0 [sm_90] and is now 13.0 [sm_80]";
    assert_contains(inside(&project, "sync --check").failure(), moved);
    assert_contains(inside(&project, "doctor").failure(), moved);

    inside(&project, "sync").success();
    std::fs::remove_file(&home).unwrap();
    assert_contains(inside(&project, "sync --check").failure(), "the store or the toolkit has");
    assert!(!home.exists());
}

#[test]
fn options_are_remembered_and_a_users_row_steers_the_choice() {
    let mut project = stranger();
    project.write(
        "cuda-platform.toml",
        "archs = '80,90'\n\n[crates.stranger]\nversions.'>=1.2'.cuda = '<=13.0'\n\
         features.blas.env.MINE = '{major}.{minor} for {archs}'\n",
    );
    project.install(&Driver::new("13.5", &[90]));
    inside(&project, "sync --features blas --with nvrtc").success();
    assert_contains(inside(&project, "sync").success(), "Already in sync");
    assert_eq!(build_and_run(&project), "13000 100 false Some(\"13.0 for 80,90\")");
    let explained = json(&inside(&project, "explain --json").success());
    assert_contains(&explained["components"], "nvrtc");
    assert_eq!(explained["crates"][0]["package"], "stranger 1.2.0");
    assert_contains(inside(&project, "explain"), "stranger 1.2.0 needs CUDA <=13.0");

    project.write("cuda-platform.toml", "\n[crates.stranger]\nneeds = ['cublass']\n");
    assert_contains(inside(&project, "sync").failure(), "cuda-platform.toml:3: `cublass` is not");
}

#[test]
fn crates_that_no_release_suits_are_named_with_their_limits() {
    let project = stranger();
    project.write("Cargo.toml", format!("{MANIFEST}\n[dependencies]\nold.path = 'old'\n"));
    project.write("old/Cargo.toml", "[package]\nname = 'old'\nversion = '0.1.0'\n");
    project.write("old/src/lib.rs", "");
    project.write("cuda-platform.toml", "crates.stranger.cuda = '>=13'\ncrates.old.cuda = '<13'\n");
    let refused = inside(&project, "sync").failure();
    assert_contains(&refused, "note: old 0.1.0 needs CUDA <13");
    assert_contains(&refused, "note: stranger 1.2.0 needs CUDA >=13");
    assert!(!project.dir().join(".cargo").exists());
}

#[test]
fn our_own_crates_get_the_toolkit_that_the_others_accept() {
    let mut project = Project::fixture("bare");
    project.install(&Driver::new("13.5", &[90]));
    project.write("cuda-platform.toml", "source = 'managed'\ncrates.bare.cuda = '<=13.0'\n");
    inside(&project, "sync").success();
    assert_contains(project.cargo("run").success().stdout, "13.0");
}

#[test]
fn on_windows_it_names_the_real_toolkit_and_adds_no_flags_for_the_linker() {
    let mut project = stranger();
    let root = windows::install(&mut project, "13.2");
    let rustc = project.path("rustc");
    write_script(&rustc, &format!("rustc \"$@\" | sed 's/^host: .*/host: {}/'", windows::MSVC));
    project.set("RUSTC", rustc).set("NVCC_PREPEND_FLAGS", "-DMINE");
    assert_contains(inside(&project, "sync").success(), "Synced to CUDA 13.2");
    assert_eq!(inside(&project, "sync --check").success().stdout, "In sync\n");

    let config = read(project.dir().join(".cargo/cuda-platform/config.toml"));
    assert!(!config.contains("rustflags") && !config.contains("views-v1"), "{config}");
    for (name, start) in [
        ("NVCC", root.join("bin/nvcc.exe")),
        ("INCLUDE", root.join("include")),
        ("LIB", root.join("bin/x86_64")),
        ("NVCC_PREPEND_FLAGS", "-Xcompiler=/Zc:preprocessor -DMINE".into()),
    ] {
        assert_contains(&config, &format!("\n{name} = {{ value = \"{}", start.display()));
    }
}
