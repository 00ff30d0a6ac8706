//! `install`, from each kind of source.

use std::fs;
use std::path::Path;
use std::process::Command;

use cuda_platform_tests::{Killer, Outcome, Project, assert_contains, write};

use crate::front::own_cache;
use crate::sync::{COMPILER_VERSION, call_nvrtc, stranger};
use crate::{command, read};

const ROOT: &str = "it's \"the\" $root";

fn tool() -> Project {
    let mut project = stranger();
    call_nvrtc(&project);
    fs::remove_file(project.dir().join("Cargo.lock")).unwrap();
    own_cache(&mut project, "home");
    project
}

fn install_command(project: &Project, args: &[&str]) -> Command {
    let mut install = command(project, &std::env::temp_dir(), "install --debug --root");
    install.arg(project.path(ROOT)).args(args);
    install
}

fn install(project: &Project, args: &[&str]) -> Outcome {
    Outcome::of(&mut install_command(project, args))
}

/// Installs the tool, takes the store away, and runs it.
fn assert_outlives_the_store(project: &Project, args: &[&str]) {
    let installed = install(project, args).success();
    assert_contains(&installed, "lib/cuda-platform/stranger; delete that folder");
    assert_runs_without_the_store(project);
}

fn assert_runs_without_the_store(project: &Project) {
    let (root, home) = (project.path(ROOT), project.path("home"));
    let libraries = root.join("lib/cuda-platform/stranger");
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

/// Moves the tool into a registry of its own, and gives the configuration that leads there.
fn publish(project: &Project) -> String {
    let registry = project.path("registry");
    fs::create_dir(&registry).unwrap();
    fs::rename(project.dir(), registry.join("stranger")).unwrap();
    write(&registry.join("stranger/.cargo-checksum.json"), r#"{"files":{}}"#);
    let config = project.path("config.toml");
    let replaced = "source.crates-io.replace-with = 'own'\nsource.own.directory";
    write(&config, format!("{replaced} = '{}'\n", registry.display()));
    config.display().to_string()
}

#[test]
fn the_next_install_completes_one_that_was_killed_and_eight_at_once_leave_one_program() {
    let project = tool();
    let (args, killer) = (["stranger", "--config", &publish(&project)], Killer::on(&project));
    install(&project, &args).success();
    // Most steps place one more header, so the steps that are tried grow apart.
    let mut after_cargo = 0;
    for step in (2..).map(|power| 4u32.pow(power)) {
        fs::remove_dir_all(project.path(ROOT)).unwrap();
        let was_killed = killer.kills_at(step, &mut install_command(&project, &args));
        after_cargo += u32::from(was_killed && project.path(ROOT).join("bin/stranger").exists());
        install(&project, &args).success();
        assert_runs_without_the_store(&project);
        if !was_killed {
            break;
        }
    }
    assert!(after_cargo > 0, "no kill came after cargo had installed the program");

    fs::remove_dir_all(project.path(ROOT)).unwrap();
    let forced = [&args[..], &["--force"]].concat();
    std::thread::scope(|scope| {
        (0..8).for_each(|_| drop(scope.spawn(|| install(&project, &forced).success())));
    });
    assert_runs_without_the_store(&project);
}

#[test]
fn a_program_from_a_registry_outlives_the_store_and_is_not_installed_twice() {
    let project = tool();
    let args = ["stranger@1.2.0", "--config", &publish(&project)];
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

#[test]
#[ignore = "needs user namespaces"]
fn tools_a_full_disk_is_named_and_the_next_install_completes() {
    let project = tool();
    // The program fits, and its libraries do not.
    let script = r#"mkdir "$1"; mount -t tmpfs -o size=20m full "$1"
        install() { "$0" install --debug --root "$1" stranger --config "$2"; }
        install "$@" && exit 1
        mount -o remount,size=1g "$1"; install "$@"; "$1/bin/stranger""#;
    let mut unshare = project.command("unshare");
    unshare.args(["-rm", "sh", "-ec", script, crate::PROGRAM]).arg(project.path("small"));
    let ran =
        Outcome::of(unshare.arg(publish(&project)).current_dir("/").env("CARGO", env!("CARGO")));
    assert_contains(&ran.stderr, "No space left on device");
    assert_contains(ran.success().stdout, COMPILER_VERSION);
}
