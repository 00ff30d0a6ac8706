//! Machine code for the PTX that a synced program embeds.

use std::process::Command;

use cuda_platform_tests::{Killer, Outcome, Project, assert_contains, shared_library};

use crate::front::own_cache;
use crate::{command, inside, json, read};

/// A driver with one GPU, sm_90, that says what each load gives it. With `REFUSE`, only text loads.
const DRIVER: &str = r#"
#include <stdio.h>
#include <stdlib.h>
static int load(void *module, const char *image) {
    fputs(*image == 0x50 ? "code " : "text ", stderr);
    return *image == 0x50 && getenv("REFUSE") ? 209 : 0;
}
#define LOADER(name) int name(void *module, const char *image) { return load(module, image); }
LOADER(cuModuleLoadData) LOADER(cuModuleLoadFatBinary) LOADER(cuModuleLoadDataEx) LOADER(cuLibraryLoadData)
int cuGetProcAddress_v2(const char *name, void **found) { *found = cuModuleLoadData; return 0; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceGetAttribute(int *value, int which) { *value = which == 75 ? 9 : 0; return 0; }
"#;

/// What the driver is given, as the program is built now.
fn loads(project: &Project, variables: &[(&str, &str)]) -> String {
    project.cargo("build").success();
    shared_library(&project.path("loader/libcuda.so.1"), DRIVER, &[]);
    let mut program = Command::new(project.binary("embedded-ptx"));
    program
        .env_clear()
        .env("LD_LIBRARY_PATH", project.path("loader"))
        .envs(variables.iter().copied());
    Outcome::of(&mut program).success().stderr
}

#[test]
fn the_driver_gets_code_for_exactly_the_embedded_text_and_else_the_text() {
    let mut project = Project::fixture("embedded-ptx");
    own_cache(&mut project, "home");
    project.set("CUDA_PLATFORM_ARCHS", "80,90");
    inside(&project, "sync").success();
    assert_eq!(loads(&project, &[]), "code ".repeat(7) + "text text ");
    assert_eq!(loads(&project, &[("REFUSE", "1")]), "code text ".repeat(7) + "text text ");
    let program = project.binary("embedded-ptx");
    let found = json(&inside(&project, &format!("inspect --json {}", program.display())).success());
    let code = serde_json::json!({ "sm_80": 2, "sm_90": 2, "compute_75": 1, "compute_80": 1 });
    assert_eq!((&found["files"][0]["code"], &found["files"][0]["images"]), (&code, &2.into()));

    // A library would learn too late that this GPU cannot run the code.
    project.set("CUDA_PLATFORM_ARCHS", "80");
    inside(&project, "sync").success();
    assert_eq!(loads(&project, &[]), "code ".repeat(6) + "text text text ");

    project.write("cuda-platform.toml", "machine_code = false\n");
    inside(&project, "sync").success();
    assert_eq!(loads(&project, &[]), "text ".repeat(9));
}

#[test]
fn it_is_there_with_gnu_ld_and_with_lto_and_ptx_that_ptxas_refuses_stays_text() {
    let mut project = Project::fixture("embedded-ptx");
    project.set("CUDA_PLATFORM_ARCHS", "90").set("RUSTFLAGS", "-Clink-arg=-fuse-ld=bfd");
    project.set("CARGO_PROFILE_DEV_LTO", "true").set("CARGO_PROFILE_DEV_OPT_LEVEL", "1");
    project.write("src/committed.ptx", ".version 7.0\n.target sm_75\nthis is no PTX at all\n");
    inside(&project, "sync").success();
    assert_eq!(loads(&project, &[]), format!("code text {}text text ", "code ".repeat(5)));
}

#[test]
#[cfg(target_os = "linux")]
fn a_scripts_large_ptx_is_assembled_before_the_link_asks_for_it() {
    let mut project = Project::fixture("embedded-ptx");
    let cache = cuda_platform_nvcc::Cache::at(&own_cache(&mut project, "home"));
    project
        .write("made.cu", format!("__device__ int table[] = {{ {} }};", "1234567,".repeat(9000)));
    inside(&project, "sync").success();
    project.cargo("check").success();
    let was_assembled =
        || cache.stats().last_misses.iter().any(|miss| miss.source == "embedded.ptx");
    let waited = (0..600).find(|_| {
        std::thread::sleep(std::time::Duration::from_millis(200));
        was_assembled()
    });
    assert!(waited.is_some(), "nothing was assembled in two minutes");
    let hits = cache.stats().hits;
    project.cargo("build").success();
    assert!(cache.stats().hits > hits);
}

/// A synced project with a C object that holds PTX, and the link of that by the front, into `dir`.
fn link_of_ptx() -> (Project, impl Fn(&Project, &std::path::Path) -> Command) {
    let mut project = Project::fixture("embedded-ptx");
    own_cache(&mut project, "home");
    inside(&project, "sync").success();
    let ptx = read(project.dir().join("src/committed.ptx"));
    let source =
        format!("int cuModuleLoadData(); int main() {{ return cuModuleLoadData(0, {ptx:?}); }}");
    project.write("a.c", source);
    Outcome::of(project.command("cc").args(["-c", "a.c"]).current_dir(project.dir())).success();
    let link = |project: &Project, dir: &std::path::Path| {
        let mut link = command(project, &project.dir(), "__link");
        link.arg(project.dir().join(".cargo/cuda-platform/cc")).args(["a.o", "-lcuda", "-o"]);
        link.arg(dir.join("program"));
        link
    };
    (project, link)
}

#[test]
fn a_link_that_is_killed_at_any_step_or_run_eight_times_at_once_still_adds_the_code() {
    let (project, link) = link_of_ptx();
    let (killer, dir) = (Killer::on(&project), project.path("it's \"the\" $target"));
    let assert_links = || {
        Outcome::of(&mut link(&project, &dir)).success();
        let mut inspect = command(&project, &project.dir(), "inspect --json");
        let found = json(&Outcome::of(inspect.arg(dir.join("program"))).success());
        assert_eq!(found["files"][0]["code"]["sm_80"], 1);
    };
    let start_afresh = || {
        for made in [&dir, &project.path("home/kernels-v2")] {
            let _ = std::fs::remove_dir_all(made);
        }
        std::fs::create_dir(&dir).unwrap();
    };
    let is_killed_at = |step: &u32| {
        start_afresh();
        let was_killed = killer.kills_at(*step, &mut link(&project, &dir));
        assert_links();
        was_killed
    };
    assert!((1..).step_by(5).take_while(is_killed_at).count() > 4);

    start_afresh();
    std::thread::scope(|scope| {
        let one = || Outcome::of(&mut link(&project, &dir)).success();
        (0..8).for_each(|_| drop(scope.spawn(one)));
    });
    assert_links();
}

#[test]
#[ignore = "needs user namespaces"]
fn tools_a_link_onto_a_full_disk_names_it_and_leaves_nothing_that_the_next_would_take() {
    let (project, link) = link_of_ptx();
    let script = r#"mkdir "$0"; mount -t tmpfs -o size=8k full "$0"; "$@" && exit 1
        mount -o remount,size=1g "$0"; "$@"; "$1" inspect "$0/program""#;
    let (dir, mut unshare) = (project.path("small"), project.command("unshare"));
    let link = link(&project, &dir);
    unshare
        .args(["-rm", "sh", "-ec", script])
        .arg(&dir)
        .arg(link.get_program())
        .args(link.get_args());
    let ran = Outcome::of(unshare.current_dir(project.dir()));
    assert_contains(&ran.stderr, "No space left on device");
    assert_contains(ran.success().stdout, "sm_80");
}
