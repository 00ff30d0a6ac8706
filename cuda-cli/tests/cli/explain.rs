//! `explain` against the real build, and its reading of cargo's files.

use cuda_platform_tests::{Driver, Machine, Outcome, Project, assert_contains, write};
use serde_json::{Value, json};

use crate::{command, inside, json, outside, read};

/// Asserts that `explain` and the build of the `bare` fixture both come to `expected`.
#[track_caller]
fn assert_agree(project: &Project, options: &str, expected: &str) {
    let report = json(&inside(project, &format!("explain --json {options}")).success());
    let explained =
        format!("{} {}", report["tag"].as_str().unwrap(), report["origin"].as_str().unwrap());
    let built = project.cargo(&format!("run {options}")).success();
    assert_eq!([explained.as_str(), built.stdout.split(" [").next().unwrap()], [expected; 2]);
    let chosen =
        report["candidates"].as_array().unwrap().iter().filter(|each| each["chosen"] == true);
    assert_eq!(chosen.count(), usize::from(expected != "none none"));
}

/// Asserts that `explain` fails with the very error that the build does.
#[track_caller]
fn assert_both_refuse(project: &Project, options: &str) {
    let report = json(&inside(project, &format!("explain --json {options}")).failure());
    let built = project.cargo(&format!("build {options}")).failure();
    // Only the command line can see which crate turned a feature on.
    let error = report["error"].as_str().unwrap().replace(" (turned on by bare)", "");
    error.lines().for_each(|line| assert_contains(&built, line));
}

#[test]
#[ignore = "needs micromamba, for the nvcc of CUDA 12"]
fn tools_explain_and_the_build_agree() {
    let mut project = Project::fixture("bare");
    assert_agree(&project, "", "13.0 managed");
    let stores_13_0 =
        json(&inside(&project, "explain --json"))["root"].as_str().unwrap().to_owned();
    for (driver, expected) in [
        (Driver::stub(), "13.0 managed"),
        (Driver::new("13.0", &[90]), "13.0 managed"),
        (Driver::new("12.7", &[90]), "12.6 managed"),
        (Driver::new("13.0", &[90, 70]), "12.9 managed"),
    ] {
        let link = project.install(&driver);
        // A new folder makes cargo notice the change, whichever driver came before.
        let dir = project.path(format!("{expected} {}", link.read_link().unwrap().display()));
        std::fs::rename(link.parent().unwrap(), &dir).unwrap();
        project.set("LD_LIBRARY_PATH", dir);
        assert_agree(&project, "", expected);
    }

    // The local toolkit cannot target the sm_70 of that last machine.
    project.set("CUDA_HOME", &stores_13_0);
    assert_agree(&project, "", "12.9 managed");
    project.install(&Driver::new("13.0", &[90]));
    assert_agree(&project, "", "13.0 local");
    project.unset("CUDA_HOME");
    assert_both_refuse(&project, "--features local");

    for (variable, value, expected) in [
        ("CUDA_PLATFORM_VERSION", "12.9", "12.9 managed"),
        ("CUDA_PLATFORM_DRIVER", "12.6", "12.6 managed"),
        ("CUDA_PLATFORM_ARCHS", "70", "12.9 managed"),
        ("CUDA_PLATFORM_CHANNELS", "pip", "13.0 managed"),
        ("CUDA_PLATFORM_ROOT", &stores_13_0, "13.0 local"),
        ("CUDA_PLATFORM_OFFLINE", "1", "13.0 managed"),
        ("DOCS_RS", "1", "none none"),
    ] {
        project.set(variable, value);
        assert_agree(&project, "", expected);
        project.unset(variable).set("CUDA_PLATFORM_CHANNELS", "pip,conda");
    }
    for (variable, value) in [
        ("CUDA_PLATFORM_VERSION", "12.7"),
        ("CUDA_PLATFORM_HOST_COMPILER", "not-installed"),
        ("CUDA_PLATFORM_LAUNCHER", "not-installed"),
    ] {
        project.set(variable, value);
        assert_both_refuse(&project, "");
        project.unset(variable);
    }

    project.set("CUDA_PLATFORM_DRIVER", "12.6").set("CUDA_PLATFORM_COMPATIBILITY", "minor");
    assert_agree(&project, "", "12.9 managed");
    project.unset("CUDA_PLATFORM_DRIVER").unset("CUDA_PLATFORM_COMPATIBILITY");

    // Cargo's `[env]` gives way to the shell's variable, unless it is forced.
    project.set("CUDA_PLATFORM_VERSION", "13.0");
    project.write(".cargo/config.toml", "[env]\nCUDA_PLATFORM_VERSION = \"12.9\"\n");
    assert_agree(&project, "", "13.0 managed");
    project.write(
        ".cargo/config.toml",
        "[env]\nCUDA_PLATFORM_VERSION = { value = \"12.9\", force = true }\n",
    );
    assert_agree(&project, "", "12.9 managed");
    project.unset("CUDA_PLATFORM_VERSION");

    // A path is relative to the folder above its `.cargo`, and the nearer file wins.
    let pointer = |file: &str| {
        format!("[env]\nCUDA_PLATFORM_CONFIG = {{ value = \"{file}\", relative = true }}\n")
    };
    write(&project.path(".cargo/config.toml"), pointer("outer.toml"));
    write(&project.path("outer.toml"), "version = 12.6");
    project.write(".cargo/config.toml", "");
    assert_agree(&project, "", "12.6 managed");
    project.write(".cargo/config.toml", pointer("inner.toml"));
    project.write("inner.toml", "version = 12.9");
    assert_agree(&project, "", "12.9 managed");
}

#[test]
fn features_are_those_that_cargo_would_build_with() {
    let mut project = Project::empty_on(Machine::bare());
    let home = project.own_home();
    project.write(
        "Cargo.toml",
        "[workspace]\nmembers = [\"a\", \"b\", \"plain\"]\nresolver = \"3\"\n",
    );
    let build_crate = |features: &str| {
        format!(
            "cuda-platform-build = {{ path = \"@REPO@/cuda-build\", default-features = false, \
             features = [{features}] }}"
        )
    };
    let a = format!(
        "[features]\n\
         default = [\"cuda-platform-build/kernels\"]\n\
         fft = [\"cuda-platform-build/cufft\"]\n\
         [build-dependencies]\n\
         {}\n\
         [dev-dependencies]\n\
         b = {{ path = \"../b\" }}\n\
         [target.'cfg(windows)'.dependencies]\n\
         cuda-platform-sys = {{ path = \"@REPO@/cuda-sys\" }}",
        build_crate("")
    );
    for (name, rest) in [
        ("a", a),
        ("b", format!("[build-dependencies]\n{}", build_crate("\"curand\""))),
        ("plain", String::new()),
    ] {
        project.write(
            format!("{name}/Cargo.toml"),
            format!("[package]\nname = \"{name}\"\nedition = \"2024\"\n{rest}\n"),
        );
        project.write(format!("{name}/src/lib.rs"), "");
    }
    for (options, expected) in [
        ("-p a", json!(["kernels"])),
        ("-p b", json!(["curand"])),
        ("-p plain", json!(["kernels"])),
        ("", json!(["curand", "kernels"])),
        ("-p a --no-default-features", json!([])),
        ("-p a --no-default-features -F fft", json!(["cufft"])),
        ("--manifest-path a/Cargo.toml --all-features", json!(["cufft", "kernels"])),
        ("-p a --all-targets", json!(["curand", "kernels"])),
        ("-p b --with cuBLAS", json!(["cublas", "curand"])),
        ("-p a --no-default-features --target x86_64-pc-windows-msvc", json!(["_bindings"])),
    ] {
        let report = json(&inside(&project, &format!("explain --json {options}")).success());
        assert_eq!(report["features"], expected, "{options}");
        assert!(report["download_bytes"].as_u64().unwrap() > 0);
    }
    assert!(!home.exists(), "explain installed something");
    let unknown = inside(&project, "explain -p a -F nope").failure();
    assert_contains(&unknown, "nope");
    assert_contains(&unknown, "hint: ");
}

#[test]
fn cargos_configuration_is_read_from_all_of_its_files() {
    let mut machine = Machine::bare();
    machine.own_home();
    machine.pretend_to_have("micromamba");
    let dir = tempfile::tempdir().unwrap();
    let (cargo_home, inner) = (dir.path().join("cargo-home"), dir.path().join("outer/inner"));
    machine.set("CARGO_HOME", &cargo_home);
    write(
        &cargo_home.join("config.toml"),
        "build.rustc-wrapper = \"tools/sccache\"\n\
         net.offline = true\n\
         [env]\n\
         CUDA_PLATFORM_DRIVER = \"12.4\"\n\
         CUDA_PLATFORM_ARCHS = \"80\"\n",
    );
    write(&dir.path().join("outer/.cargo/config"), "include = [\"a.toml\", { path = \"b.toml\" }]");
    write(&dir.path().join("outer/.cargo/config.toml"), "env.CUDA_PLATFORM_ARCHS = \"not read\"");
    write(&dir.path().join("outer/.cargo/a.toml"), "env.CUDA_PLATFORM_ARCHS = \"86\"");
    write(&dir.path().join("outer/.cargo/b.toml"), "env.CUDA_PLATFORM_ARCHS = \"89\"");
    std::fs::create_dir(&inner).unwrap();
    let explain = || json(&Outcome::of(&mut command(&machine, &inner, "explain --json")).success());
    let setting = |report: &Value, name: &str| {
        report["settings"].as_array().unwrap().iter().find(|each| each["name"] == name).unwrap()
            ["value"]
            .clone()
    };

    let report = explain();
    assert_eq!((&report["tag"], setting(&report, "archs")), (&json!("12.4"), json!("89")));
    assert_eq!(setting(&report, "launcher"), json!(dir.path().join("tools/sccache")));
    assert_contains(&report["notes"], "cargo does not tell build scripts that it is offline");
    assert_contains(
        Outcome::of(&mut command(&machine, &inner, "fetch")).failure(),
        "without cargo's offline mode",
    );

    write(&inner.join(".cargo/config.toml"), "[build]\ntarget = \"wasm32-unknown-unknown\"");
    let report = explain();
    assert_eq!(
        (&report["tag"], &report["target"]),
        (&json!("none"), &json!("wasm32-unknown-unknown"))
    );
}

#[test]
fn list_shows_local_installed_and_available_toolkits() {
    let mut machine = Machine::bare();
    let root = machine.resolve(&["kernels"]).unwrap().toolkit.unwrap().root().to_owned();
    machine.set("CUDA_HOME", &root);
    let listed = json(&outside(&machine, "list --json").success());
    let has = |section: &str, wanted: &dyn Fn(&Value) -> bool| {
        listed[section].as_array().unwrap().iter().any(wanted)
    };
    let is_it = |each: &Value| {
        let components = json!(["driver", "runtime", "nvcc", "nvvm"]);
        each["root"] == json!(root) && each["components"] == components
    };
    assert!(has("local", &is_it) && has("installed", &is_it), "{listed:#}");
    assert!(has("available", &|each| *each
        == json!({"version": "12.9.2", "channel": "pip", "nvcc": false})));
    assert_contains(
        outside(&machine, "list").success(),
        "found through CUDA_HOME: driver, runtime, nvcc",
    );
}

#[test]
fn an_unread_settings_file_is_named_and_a_broken_one_still_gives_json() {
    let mut project = Project::fixture("bare");
    project.write("cuda-platform.toml", "version = [\n");
    let unread = json(&inside(&project, "explain --json").success());
    assert_contains(&unread["notes"], "cuda-platform.toml is not read");

    let file = project.dir().join("cuda-platform.toml");
    project.set("CUDA_PLATFORM_CONFIG", file);
    for text in ["version = [\n", "archs = 'none'\n", "crates = 1\n"] {
        project.write("cuda-platform.toml", text);
        let broken = json(&inside(&project, "explain --json").failure());
        assert_contains(&broken["error"], "cuda-platform.toml");
        assert!(broken.as_object().unwrap().keys().eq(unread.as_object().unwrap().keys()));
    }
}

#[test]
fn the_crate_whose_feature_forbids_downloads_is_named() {
    let project = Project::fixture("bare");
    let manifest = read(project.dir().join("Cargo.toml"));
    let libraries = "[dependencies]\nstrict = { path = 'strict' }\nlax = { path = 'lax' }\n";
    project.write("Cargo.toml", manifest + libraries);
    for (name, features) in [("strict", "'local'"), ("lax", "")] {
        project.write(format!("{name}/src/lib.rs"), "");
        project.write(
            format!("{name}/Cargo.toml"),
            format!(
                "[package]\nname = '{name}'\n[dependencies]\n\
                 cuda-platform = {{ path = '@REPO@', features = [{features}] }}"
            ),
        );
    }
    let refused = inside(&project, "explain").failure();
    assert_contains(refused, "the `local` feature (turned on by strict) forbids it");
    assert_contains(inside(&project, "fetch --features local").failure(), "by bare, strict)");
    assert_contains(project.resolve(&["local"]).unwrap_err(), "cargo tree -e features");
}
