//! Rows: a crate's own, what they can limit, and what is said of a crate that has none.

use std::process::Command;

use cuda_platform_tests::{Driver, Outcome, Project, assert_contains};

use crate::sync::{build_and_run, stranger};
use crate::{inside, json, read};

/// A project that depends on `my-kernels`, which is no member and has `more` in its manifest.
fn depending_on(more: &str) -> Project {
    let project = stranger();
    let manifest = read(project.dir().join("Cargo.toml")) + "exclude = ['dep']\n";
    project.write("Cargo.toml", manifest + "[dependencies]\nmy-kernels.path = 'dep'\n");
    project.write(
        "dep/Cargo.toml",
        format!("[package]\nname = 'my-kernels'\nversion = '1.0.0'\n{more}"),
    );
    project.write("dep/src/lib.rs", "");
    project
}

fn with_row(row: &str) -> Project {
    depending_on(&format!("[package.metadata.cuda-platform]\n{row}"))
}

#[test]
fn a_crates_own_row_counts_unless_the_user_has_one() {
    let project = with_row(
        "needs = ['nvrtc']\nos.windows.needs = ['cublas']\nenv.MY_KERNELS_ARCH = '{archs}'",
    );
    let needs = || json(&inside(&project, "explain --json"))["crates"][0]["needs"].to_string();
    assert_eq!(needs(), r#"["nvrtc"]"#);
    project.write("cuda-platform.toml", "crates.my_kernels.needs = 'curand'");
    assert_eq!(needs(), r#"["curand"]"#);
}

#[test]
fn a_mistake_in_it_names_the_crate_and_the_key() {
    for (row, key) in [
        ("features.x.needs = ['cublass']", "features.x.needs"),
        ("cuda = 12.10", "cuda-platform.cuda`"),
        ("need = 'cublas'", "need"),
        ("os.linux.env.LD_PRELOAD = 'x'", "env.LD_PRELOAD"),
        ("env.PATH = 'x'", "env.PATH"),
    ] {
        let project = with_row(row);
        let refused = inside(&project, "sync").failure();
        assert_contains(&refused, "the crate my-kernels has a mistake");
        assert_contains(&refused, key);
        project.write("cuda-platform.toml", "[crates.my-kernels]");
        inside(&project, "explain").success();
    }
}

#[test]
fn a_row_limits_an_add_on() {
    let project = with_row("needs = 'nccl'\naddons.nccl = '<=2.28'");
    assert_contains(&json(&inside(&project, "explain --json").success())["downloads"], "\"2.27.");
}

#[test]
fn what_cannot_be_supplied_is_named_until_it_is_there() {
    let mut project =
        with_row("external.libmine = { how = 'ask its makers', variables = ['MINE'] }");
    for command in ["sync", "doctor"] {
        let said = inside(&project, command);
        assert_contains(&said, "my-kernels 1.0.0 needs libmine");
        assert_contains(&said, "ask its makers");
    }
    project.set("MINE", "/somewhere");
    assert!(!inside(&project, "sync").success().stderr.contains("libmine"));
}

#[test]
fn a_script_without_a_row_is_named_and_a_dropped_architecture_gets_the_row_that_cures_it() {
    let project = depending_on("");
    let script = r#"fn main() {
        let mut nvcc = std::process::Command::new("nvcc");
        std::process::exit(nvcc.args(["-c", "-arch=compute_70", "k.cu"]).status().unwrap().code().unwrap());
    }"#;
    project.write("dep/build.rs", script);
    project.write("dep/k.cu", "");
    assert_contains(inside(&project, "sync").success(), "add `[crates.my-kernels]`");
    assert_contains(project.cargo("build").failure(), "`crates.my-kernels.cuda = \"<13.0\"`");
}

#[test]
#[ignore = "slow: downloads a toolkit with tileiras"]
fn full_tileiras_is_of_a_newer_release_than_the_driver_and_is_installed_but_not_bundled() {
    let mut project =
        with_row("needs = 'tileiras'\ncuda_for.90 = '13.3'\nroot_variables = 'CUDA_TOOLKIT_PATH'");
    let main = r#"fn main() {
        let tool = std::env::var("CUDA_TOOLKIT_PATH").unwrap() + "/bin/tileiras";
        println!("{tool}: {}", std::process::Command::new(&tool).arg("--version").status().unwrap());
    }"#;
    project.write("src/main.rs", main);
    project.install(&Driver::new("13.0", &[90]));
    assert_contains(inside(&project, "sync").success(), "Synced to CUDA 13.3.");
    assert_contains(build_and_run(&project), "release 13.3");

    let root = project.path("root");
    inside(&project, &format!("install --debug --path . --root {}", root.display())).success();
    let ran = Outcome::of(Command::new(root.join("bin/stranger")).env_clear()).success();
    assert_contains(ran, "root/lib/cuda-platform/stranger/bin/tileiras: exit status: 0");

    let bundled = inside(&project, "bundle --profile dev dist").success();
    assert_contains(bundled, "that of CUDA 13.3, through CUDA_TOOLKIT_PATH");
    assert!(!project.dir().join("dist/bin").exists());
}
