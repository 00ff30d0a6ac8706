//! The commands, run as a user runs them. `UPDATE_EXPECT=1` rewrites the snapshots.

mod bundle;
mod cache;
mod crates;
mod doctor;
mod env;
mod explain;
mod front;
mod guides;
mod init;
mod inspect;
mod install;
mod kernels;
mod lazy;
mod machine_code;
mod packs;
mod pin;
mod rows;
mod snapshots;
mod sync;
mod team;
mod upgrade;

use std::path::Path;
use std::process::Command;

use cuda_platform_tests::{Machine, Outcome, Project, assert_contains, shared_home};
use serde_json::Value;

const PROGRAM: &str = env!("CARGO_BIN_EXE_cargo-cuda-platform");

/// The program, to be run in `dir`. `args` are split at spaces.
fn command(machine: &Machine, dir: &Path, args: &str) -> Command {
    let mut command = machine.command(PROGRAM);
    command.current_dir(dir).args(args.split_whitespace()).env("CARGO", env!("CARGO"));
    command.env_remove("COLUMNS").env_remove("CLICOLOR_FORCE");
    command
}

/// Runs the program in the project's folder.
fn inside(project: &Project, args: &str) -> Outcome {
    Outcome::of(&mut command(project, &project.dir(), args))
}

/// Runs the program with no project around it. A machine's own folder is inside the repository.
fn outside(machine: &Machine, args: &str) -> Outcome {
    Outcome::of(&mut command(machine, tempfile::tempdir().unwrap().path(), args))
}

#[track_caller]
fn json(outcome: &Outcome) -> Value {
    serde_json::from_str(&outcome.stdout).unwrap_or_else(|error| panic!("{error} in:\n{outcome}"))
}

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(path).unwrap()
}

/// Lets `machine` reach the shared store through a link, which a test may then remove.
fn link_home(machine: &mut Machine, name: &str) -> std::path::PathBuf {
    let link = machine.path(name);
    std::fs::create_dir_all(shared_home()).unwrap();
    cuda_platform_core::files::symlink(&shared_home(), &link).unwrap();
    machine.set("CUDA_PLATFORM_HOME", &link);
    link
}

#[test]
fn it_runs_as_a_subcommand_of_cargo_and_by_itself() {
    let mut machine = Machine::bare();
    machine.prepend("PATH", Path::new(PROGRAM).parent().unwrap());
    // Cargo would look in its own `bin` first, where a developer may have an older copy.
    machine.set("CARGO_HOME", machine.path("cargo"));
    let by_cargo =
        Outcome::of(machine.command(env!("CARGO")).args(["cuda-platform", "completions", "bash"]));
    let alone = outside(&machine, "completions bash").success();
    assert_eq!(by_cargo.success().stdout, alone.stdout);
    assert_contains(&alone.stdout, "--no-default-features");
    assert!(!alone.stdout.contains("__launch"));
}

#[test]
fn the_manual_has_every_command() {
    let manual = read(cuda_platform_tests::repo().join("docs/cli.md"));
    let help = outside(&Machine::bare(), "--help").success().stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names: Vec<&str> = listed.map_while(|line| line.split_whitespace().next()).collect();
    assert!(names.len() > 10, "{help}");
    for name in names.into_iter().filter(|name| *name != "help") {
        assert_contains(&manual, &format!("| `{name}"));
    }
}
