//! `install`, from each kind of source.

use std::fs;
use std::path::Path;
use std::process::Command;

use cuda_platform_tests::{Outcome, Project, assert_contains, write};

use crate::front::own_cache;
use crate::sync::{COMPILER_VERSION, call_nvrtc, stranger};
use crate::{command, read};

fn tool() -> Project {
    let mut project = stranger();
    call_nvrtc(&project);
    fs::remove_file(project.dir().join("Cargo.lock")).unwrap();
    own_cache(&mut project, "home");
    project
}

fn install(project: &Project, args: &[&str]) -> Outcome {
    let here = tempfile::tempdir().unwrap();
    let mut install = command(project, here.path(), "install --debug --root");
    Outcome::of(install.arg(project.path("it's the root")).args(args))
}

/// Installs the tool, takes the store away, and runs it.
fn assert_outlives_the_store(project: &Project, args: &[&str]) {
    let installed = install(project, args).success();
    let (root, home) = (project.path("it's the root"), project.path("home"));
    let libraries = root.join("lib/cuda-platform/stranger");
    assert_contains(&installed, &format!("{}; delete that folder", libraries.display()));
    fs::rename(&home, project.path("away")).unwrap();
    let mut program = Command::new(root.join("bin/stranger"));
    let ran = Outcome::of(program.env_clear().env("LD_DEBUG", "libs")).success();
    assert_eq!(ran.stdout, format!("13000 100 false None{COMPILER_VERSION}"));
    assert_contains(
        &ran.stderr,
        &format!("calling init: {}/lib/libnvrtc.so.13", libraries.display()),
    );
    assert!(
        libraries.join("lib/libnvrtc.so").exists() && libraries.join("include/cuda.h").exists()
    );
    fs::rename(project.path("away"), home).unwrap();
}

#[test]
fn a_program_from_a_path_outlives_the_store() {
    let project = tool();
    assert_outlives_the_store(&project, &["--path", project.dir().to_str().unwrap(), "-F", "blas"]);
    assert!(!project.dir().join(".cargo").exists());
    assert_contains(install(&project, &["--list"]).success(), "stranger v1.2.0");
}

#[test]
fn a_program_from_a_registry_outlives_the_store_and_is_not_installed_twice() {
    let project = tool();
    let registry = project.path("registry");
    fs::create_dir(&registry).unwrap();
    fs::rename(project.dir(), registry.join("stranger")).unwrap();
    write(&registry.join("stranger/.cargo-checksum.json"), r#"{"files":{}}"#);
    let config = project.path("config.toml");
    let replaced = "source.crates-io.replace-with = 'own'\nsource.own.directory";
    write(&config, format!("{replaced} = '{}'\n", registry.display()));
    let args = ["stranger@1.2.0", "--config", config.to_str().unwrap()];
    assert_outlives_the_store(&project, &args);
    let again = install(&project, &args).success();
    assert!(
        again.stderr.contains("already installed") && !again.stderr.contains("Kept"),
        "{again}"
    );
    assert_contains(install(&project, &["absent", args[1], args[2]]).failure(), "`absent`");
}

#[test]
#[ignore = "needs git"]
fn tools_a_program_from_git_outlives_the_store() {
    let mut project = tool();
    let cargo_home = project.path("cargo");
    project.set("CARGO_HOME", cargo_home);
    let git = |args: &str| {
        let mut git = project.command("git");
        git.current_dir(project.dir()).args([
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@localhost",
        ]);
        Outcome::of(git.args(args.split(' '))).success().stdout
    };
    for args in ["init", "add .", "commit -m one", "tag good"] {
        git(args);
    }
    let commit = git("rev-parse --short HEAD");
    let manifest = Path::new("Cargo.toml");
    project.write(manifest, read(project.dir().join(manifest)).replace("stranger", "renamed"));
    git("commit -am two");
    let url = format!("file://{}", project.dir().display());
    assert_outlives_the_store(&project, &["--git", &url, "--tag", "good"]);
    assert_outlives_the_store(&project, &["--git", &url, "--rev", commit.trim(), "stranger"]);
    assert_contains(
        install(&project, &["--git", &url, "stranger"]).failure(),
        "no package `stranger`",
    );
}
