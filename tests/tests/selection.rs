//! The choice of a toolkit, seen through real cargo builds on machines with stand-in drivers.

use cuda_platform_tests::{Driver, Project, assert_contains, write};

fn chosen(project: &Project) -> String {
    project.cargo("run").success().stdout.trim().to_owned()
}

#[track_caller]
fn assert_idle(project: &Project) {
    assert_eq!(project.cargo("build").success().scripts_run(), [""; 0]);
}

#[test]
#[ignore = "needs micromamba, for the nvcc of CUDA 12"]
fn tools_the_driver_and_its_gpus_decide() {
    let mut project = Project::fixture("bare");
    project.install(&Driver::new("13.0", &[90]).with("CHATTY"));
    assert_eq!(chosen(&project), "13.0 managed [cuda 12.4 13.0 nvcc]");
    assert_idle(&project);

    // Each new driver has older mtimes than the last build, as a package's files do.
    project.install(&Driver::new("12.7", &[90]));
    assert_eq!(chosen(&project), "12.6 managed [cuda 12.4 nvcc]");

    project.install(&Driver::new("13.0", &[90, 70]));
    project.set("CUDA_VISIBLE_DEVICES", "0");
    let upgraded = project.cargo("run").success();
    assert_eq!(upgraded.scripts_run(), ["bare"]);
    assert_eq!(upgraded.stdout, "12.9 managed [cuda 12.4 nvcc]\n");
    assert_idle(&project);
}

#[test]
#[ignore = "needs micromamba, for the nvcc of CUDA 12"]
fn tools_without_a_driver_the_build_is_portable_and_notices_one_arriving() {
    let mut project = Project::fixture("bare");
    let system = project.system();
    write(&system.join("etc/ld.so.cache"), "");
    let first = project.cargo("run").success();
    assert_eq!(first.stdout, "13.0 managed [cuda 12.4 13.0 nvcc]\n");
    assert_contains(
        &first,
        "no GPU was found, so kernels are built for sm_75, sm_80, sm_90, sm_100, sm_120, \
         compute_120",
    );
    assert_idle(&project);

    Driver::new("13.0", &[70]).write_to(&system.join("usr/lib64"));
    write(&system.join("etc/ld.so.cache"), "rewritten by the install");
    assert_contains(chosen(&project), "12.9 managed");
}

#[test]
fn a_driver_that_timed_out_is_asked_again_by_the_next_build() {
    let mut project = Project::fixture("bare");
    let slow = project.path("slow");
    write(&slow, "");
    project.install(&Driver::new("13.2", &[90]).with(&format!("HANG_IF={slow:?}")));
    project.set("CUDA_PLATFORM_DRIVER_TIMEOUT", "1");
    let first = project.cargo("build").success();
    assert_contains(&first, "gave no answer in 1 s");
    assert_contains(&first, "kernels are built for sm_75");

    // Nothing that cargo watches changes here.
    std::fs::remove_file(slow).unwrap();
    let second = project.cargo("run").success();
    assert_eq!(second.scripts_run(), ["bare"]);
    assert_contains(&second.stdout, "13.2 managed");
    assert!(!second.stderr.contains("warning"), "{second}");
    assert_idle(&project);
}

#[test]
fn a_stub_counts_as_no_driver() {
    let mut project = Project::fixture("bare");
    let stub = project.install(&Driver::stub());
    let built = project.cargo("run").success();
    assert_contains(&built.stdout, "13.0 managed");
    assert_contains(&built, &format!("{} is a stub", stub.display()));
    assert_idle(&project);
}

#[test]
#[ignore = "needs micromamba, for the nvcc of CUDA 12"]
fn tools_a_pin_needs_no_driver_and_follows_its_file() {
    let mut project = Project::fixture("bare");
    project.write(
        ".cargo/config.toml",
        "[env]\nCUDA_PLATFORM_CONFIG = { value = \"cuda-platform.toml\", relative = true }\n",
    );
    project.write("cuda-platform.toml", "version = 12.9\n");
    assert_contains(chosen(&project), "12.9 managed");
    assert_idle(&project);

    project.write("cuda-platform.toml", "version = 13.0\narchs = 90\n");
    project.install(&Driver::new("13.0", &[90]));
    assert_contains(chosen(&project), "13.0 managed");
    // With both pinned, the driver is not watched.
    project.install(&Driver::new("13.2", &[90]));
    assert_idle(&project);

    project.set("REQUIRE", ">=13.1");
    assert_contains(
        project.cargo("build").failure(),
        "bare needs CUDA >=13.1, but the build chose 13.0.3",
    );
}

#[test]
fn docs_rs_builds_with_no_toolkit_and_no_download() {
    let mut project = Project::fixture("bare");
    let home = project.own_home();
    project.set("DOCS_RS", "1");
    assert_eq!(chosen(&project), "none none []");
    assert!(!home.exists());
    assert_idle(&project);
}

#[test]
fn bad_input_fails_the_build_with_a_remedy_and_leaves_the_store_empty() {
    let mut project = Project::fixture("bare");
    let home = project.own_home();
    project.write("misspelt.toml", "verison = \"13.0\"\n");
    let (folder, file) = (project.dir().join("src"), project.dir().join("misspelt.toml"));
    for (variable, value, expected) in [
        ("CUDA_PLATFORM_VERSION", "12.7", "does not match version 12.7"),
        ("CUDA_PLATFORM_ROOT", folder.to_str().unwrap(), "is not a toolkit: it has no cuda.h"),
        ("CUDA_PLATFORM_CONFIG", file.to_str().unwrap(), "did you mean `version`?"),
        ("CUDA_PLATFORM_SOURCE", "local", "none was found"),
        ("CUDA_PLATFORM_OFFLINE", "1", "not installed, and CUDA_PLATFORM_OFFLINE is set"),
    ] {
        project.set(variable, value);
        let failed = project.cargo("build").failure();
        assert_contains(&failed, expected);
        assert_contains(&failed, "hint: ");
        project.unset(variable);
    }
    assert!(!home.exists());
}

#[test]
fn the_feature_if_installed_takes_a_local_toolkit_or_none() {
    let mut project = Project::fixture("bare");
    let toolkit = project.resolve(&["kernels"]).unwrap().toolkit.unwrap();
    let home = project.own_home();
    let run = |project: &Project| project.cargo("run --features cuda-platform-build/if-installed");
    assert_eq!(run(&project).success().stdout, "none none []\n");
    assert!(!home.exists());
    let why_none = project.resolve(&["if-installed"]).unwrap().why_none;
    assert_contains(why_none, "no installed toolkit fits, and the `if-installed` feature");
    assert!(project.resolve(&["if-installed", "local"]).is_err());

    project.set("CUDA_HOME", toolkit.root());
    assert_contains(run(&project).success().stdout, "13.0 local");
    let empty = project.dir().join("src");
    project.set("CUDA_PLATFORM_ROOT", empty);
    assert_contains(run(&project).failure(), "cannot be used");
}
