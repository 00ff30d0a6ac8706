//! The very text of `explain` and of the errors, on machines with an empty store.

// The catalog, and so the text, differs between platforms.
#![cfg(target_arch = "x86_64")]

use cuda_platform_tests::{Driver, Machine, Outcome, write};
use expect_test::expect_file;

use crate::command;

fn machine() -> Machine {
    let mut machine = Machine::bare();
    machine.own_home();
    machine.system();
    machine.pretend_to_have("micromamba");
    machine
}

/// The command, its output and its status, without this machine's paths and compiler.
fn transcript(machine: &Machine, args: &str) -> String {
    transcript_at(machine, args, "")
}

fn transcript_at(machine: &Machine, args: &str, columns: &str) -> String {
    let dir = tempfile::tempdir().unwrap();
    let Outcome { status, stdout, stderr } =
        Outcome::of(command(machine, dir.path(), args).env("COLUMNS", columns));
    let mask = |line: &str| match line.split_once("host compiler  ") {
        Some((start, _)) => format!("{start}host compiler  [COMPILER]\n"),
        None => format!("{line}\n"),
    };
    let text: String = stdout.lines().chain(stderr.lines()).map(mask).collect();
    let text = text.replace(machine.path("").to_str().unwrap(), "[MACHINE]/");
    format!("$ cargo cuda-platform {args}\n{text}[{status}]\n\n")
}

#[test]
fn explain() {
    let mut machine = machine();
    let mut text = transcript(&machine, "explain");

    machine.install(&Driver::new("13.0", &[70, 70]));
    let local = machine.path("cuda-12.4");
    write(&local.join("include/cuda.h"), "#define CUDA_VERSION 12040\n");
    machine.set("CUDA_HOME", &local);
    text += &transcript(&machine, "explain --with cublas,libclang");

    machine.unset("CUDA_HOME").set("CUDA_PLATFORM_OFFLINE", "1");
    text += &transcript(&machine, "explain");
    text += &transcript(&machine, "explain --target wasm32-unknown-unknown --verbose");
    expect_file!["snapshots/explain.txt"].assert_eq(&text);
}

#[test]
fn errors() {
    let mut text = String::new();
    for (variable, value, args) in [
        ("CUDA_PLATFORM_VERSION", "twelve", "explain"),
        ("CUDA_PLATFORM_ARCHS", "sm_", "explain"),
        ("CUDA_PLATFORM_CONFIG", "cuda-platform.toml", "explain"),
        ("CUDA_PLATFORM_SOURCE", "local", "fetch"),
        ("CUDA_PLATFORM_OFFLINE", "1", "fetch"),
        ("CUDA_PLATFORM_ROOT", "/no/such/folder", "env"),
        ("CUDA_PLATFORM_SOURCE", "none", "pin"),
        ("CUDA_PLATFORM_SOURCE", "none", "exec -- no-such-program"),
        ("", "", "pin 12.7"),
        ("", "", "pin latest"),
        ("", "", "init"),
        ("", "", "bundle dist"),
        ("", "", "fetch --features cublas"),
        ("", "", "fetch --with blas"),
        ("", "", "explain --target a --target b"),
    ] {
        let mut machine = machine();
        if !variable.is_empty() {
            machine.set(variable, value);
            text += &format!("# {variable}={value}\n");
        }
        text += &transcript_at(&machine, args, "80");
    }
    assert!(
        text.lines().all(|line| line.len() <= 80 || line.starts_with("error: invalid value")),
        "{text}"
    );
    expect_file!["snapshots/errors.txt"].assert_eq(&text);
}
