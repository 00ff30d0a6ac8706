//! Machine code for the PTX that a synced program embeds.

use std::process::Command;

use cuda_platform_tests::{Outcome, Project, shared_library};

use crate::front::own_cache;
use crate::{inside, json};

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
