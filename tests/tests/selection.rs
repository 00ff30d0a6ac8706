//! The choice of a toolkit, seen through real cargo builds on machines with stand-in drivers.

use cuda_platform_tests::{Driver, Machine, Project, assert_contains, write, write_script};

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

#[test]
fn an_editor_and_a_terminal_do_not_undo_each_others_work() {
    let mut project = Project::fixture("bare");
    project.cargo("build").success();
    let (wrapper, environment) = (project.path("rust-analyzer"), project.path("environment"));
    write_script(&wrapper, "exec \"$@\"");
    project.set("RUSTC_WRAPPER", wrapper).set("CONDA_PREFIX", &environment);
    project.set("VIRTUAL_ENV", &environment).set("CARGO_NET_OFFLINE", "true");
    assert_idle(&project);

    // Leaving the environment that has the toolkit is noticed.
    let toolkit = project.resolve(&["kernels"]).unwrap().toolkit.unwrap();
    project.set("CONDA_PREFIX", toolkit.root()).set("REQUIRE", "13");
    assert_contains(chosen(&project), "13.0 local");
    project.unset("CONDA_PREFIX");
    assert_contains(chosen(&project), "13.0 managed");

    // That choice was made offline, and a download may give a better one.
    project.unset("CARGO_NET_OFFLINE");
    assert_eq!(project.cargo("build").success().scripts_run(), ["bare"]);
}

#[test]
fn a_settings_file_that_nothing_points_to_earns_a_warning() {
    let mut project = Project::fixture("bare");
    project.write("cuda-platform.toml", "source = 'none'\n");
    let warning = "cuda-platform.toml is not read, as CUDA_PLATFORM_CONFIG does not name it";
    assert_contains(project.cargo("build").success(), warning);
    assert_idle(&project);
    let file = project.dir().join("cuda-platform.toml");
    project.set("CUDA_PLATFORM_CONFIG", file);
    assert!(!project.cargo("build").success().stderr.contains(warning));
}

#[test]
fn a_settings_file_under_another_name_is_read_once_the_warnings_remedy_is_followed() {
    let project = Project::fixture("bare");
    project.write("cuda_platform.toml", "source = 'none'\n");
    let warned = project.cargo("build").success().stderr;
    let remedy = warned.split_once("; put `").and_then(|(_, rest)| rest.split_once('`')).unwrap().0;
    project.write(".cargo/config.toml", format!("[env]\n{remedy}\n"));
    assert_contains(chosen(&project), "none");
}

#[test]
fn a_download_that_fails_for_one_script_does_not_give_the_build_two_toolkits() {
    let mut project = Project::fixture("bare");
    let manifest = std::fs::read_to_string(project.dir().join("Cargo.toml")).unwrap();
    // Without nvcc the downloads are small.
    let manifest = manifest.replace("cuda-build\" }", "cuda-build\", default-features = false }");
    let script = std::fs::read(project.dir().join("build.rs")).unwrap();
    project.write("other/Cargo.toml", manifest.replace("bare", "other").replace("[workspace]", ""));
    project.write("other/build.rs", script);
    project.write("other/src/lib.rs", "pub const TAG: &str = env!(\"CUDA_PLATFORM_TAG\");");
    project.write("Cargo.toml", manifest + "[dependencies]\nother = { path = \"other\" }\n");
    let main = "fn main() { print!(\"{} {}\", env!(\"CUDA_PLATFORM_TAG\"), other::TAG) }";
    project.write("src/main.rs", main);

    project.own_home();
    project.install(&Driver::new("13.2", &[90]));
    let (pip, mark) = (project.env().which("pip").unwrap(), project.path("failed"));
    let (bin, pip, mark) = (project.path("bin"), pip.display(), mark.display());
    let fails_once = format!("[ -e '{mark}' ] && exec '{pip}' \"$@\"; : > '{mark}'; exit 1");
    ["pip", "pip3"].iter().for_each(|name| write_script(&bin.join(name), &fails_once));
    project.pretend_to_have("uv").prepend("PATH", &bin).set("CUDA_PLATFORM_CHANNELS", "pip");
    let first = project.cargo("run").success();
    assert_eq!(first.stdout, "13.1 13.1");
    assert_contains(first, "every crate of this build gets CUDA 13.1");

    // One script runs again by itself, and then both do for a setting.
    project.write("build.rs", "fn main() { cuda_platform_build::configure().unwrap(); }");
    assert_eq!(chosen(&project), "13.1 13.1");
    project.set("CUDA_PLATFORM_VERSION", "13");
    assert_eq!(chosen(&project), "13.2 13.2");
}

#[test]
fn architectures_that_another_release_targets_are_not_the_only_thing_blamed() {
    for (archs, (name, value), hint) in [
        ("120", ("VERSION", "12.4"), "change the version in CUDA_PLATFORM_VERSION, or list other"),
        ("70", ("VERSION", "13"), "change the version in CUDA_PLATFORM_VERSION, or list other"),
        ("110", ("DRIVER", "12.9"), "raise the driver in CUDA_PLATFORM_DRIVER, or list other"),
        ("35,120", ("VERSION", "12.4"), "list architectures that one release can target"),
    ] {
        let mut machine = Machine::bare();
        machine.set("CUDA_PLATFORM_ARCHS", archs).set(&format!("CUDA_PLATFORM_{name}"), value);
        assert_contains(machine.resolve(&[]).unwrap_err(), &format!("hint: {hint}"));
    }
}

#[test]
fn turning_on_a_library_does_not_compile_the_selection_again() {
    let mut project = Project::fixture("bare");
    project.set("CUDA_PLATFORM_SOURCE", "none");
    project.cargo("build").success();
    let built = project.cargo("build --features cuda-platform-build/cublas").success();
    assert_contains(&built.stderr, "Fresh cuda-platform-select");
}
