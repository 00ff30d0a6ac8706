//! How compilers are run, and what happens when they complain, lie or die.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Command;

use cuda_platform_tests::{Outcome, assert_contains, write};

use crate::script::{KERNEL, Script, compiled, log_overlap, take_log};

#[test]
fn diagnostics_name_the_file_and_survive_the_cache() {
    let script = Script::new();
    script.write("k/a.cu", "__global__ void k() {\n    int idle;\n}\n");
    let plan = "dir :: k | archs :: 80,90 | flag :: -Xptxas=-v | fatbin";
    for compiles in [2, 0] {
        let outcome = script.run(plan).success();
        assert_eq!(compiled(&outcome), compiles);
        assert_eq!(
            outcome.stdout.matches("cargo:warning=k/a.cu(2): warning #177-D").count(),
            1,
            "{outcome}"
        );
        assert_contains(
            &outcome,
            "cargo:warning=ptxas info    : Compiling entry function '_Z1kv' for 'sm_90'",
        );
    }
    script.write("k/b.cu", "\n\n__global__ void k() { nonsense(); }");
    let outcome = script.run(plan).failure();
    assert_contains(&outcome, "nvcc could not compile k/b.cu for compute_");
    assert_contains(&outcome, "k/b.cu(3): error: identifier \"nonsense\" is undefined");
    script.write("k/b.cu", "__global__ void k() { asm(\"nonsense;\"); }");
    assert_contains(script.run(plan).failure(), "ptxas the PTX of k/b.cu, line");
}

#[test]
fn a_killed_compiler_is_retried_alone_and_then_explained() {
    let mut script = Script::new();
    // The longest file goes first, so the other is finished by the time this one fails.
    script.write("k/long.cu", format!("{KERNEL}// {}", "x".repeat(999)));
    script.write("k/hungry.cu", KERNEL);
    script.launcher(r#"case "$*" in *hungry.cu*) echo >> "$HERE/log"; exit 137;; esac; exec "$@""#);
    write(&script.system().join("proc/meminfo"), "MemAvailable: 99000000 kB\n");
    let outcome = script.run("dir :: k | ptx").failure();
    assert_contains(&outcome, "nvcc was killed while it tried to compile k/hungry.cu");
    assert_contains(&outcome, "memory");
    assert_eq!(take_log(&script).len(), 2);

    script.launcher(r#"[ -s "$HERE/log" ] || { echo >> "$HERE/log"; kill -9 $$; }; exec "$@""#);
    assert_eq!(script.compiles("dir :: k | ptx"), 1);
}

#[test]
fn the_longest_file_starts_first() {
    let mut script = Script::new();
    script.write("k/a.cu", KERNEL);
    script.write("k/b.cu", "#include \"big.cuh\"\n");
    script.write("k/big.cuh", format!("// {}", "x".repeat(9999)));
    script.write("k/c.cu", format!("// {}", "x".repeat(999)));
    script.launcher(r#"for last; do :; done; echo "$last" >> "$HERE/log"; exec "$@""#);
    script.set("NUM_JOBS", "1");
    script.run("dir :: k | ptx").success();
    assert_eq!(take_log(&script), ["k/b.cu", "k/c.cu", "k/a.cu"]);
}

#[test]
fn the_jobserver_and_the_memory_limit_how_many_compilers_run() {
    let mut script = Script::new();
    (0..4).for_each(|n| script.write(&format!("k/k{n}.cu"), KERNEL));
    script.set("CUDA_PLATFORM_CACHE_LIMIT", "0").set("NUM_JOBS", "8");
    let most_at_once = |script: &mut Script, expected| {
        log_overlap(script, expected);
        script.run("dir :: k | ptx").success();
        assert_eq!(take_log(script).into_iter().max().unwrap(), expected.to_string());
    };
    let meminfo = script.system().join("proc/meminfo");
    write(&meminfo, "MemAvailable: 7000000 kB\n");
    most_at_once(&mut script, 3);

    let fifo = script.path("jobserver");
    Outcome::of(Command::new("mkfifo").arg(&fifo)).success();
    let mut slots = File::options().read(true).write(true).open(&fifo).unwrap();
    script.set("CARGO_MAKEFLAGS", format!("-j --jobserver-auth=fifo:{}", fifo.display()));
    most_at_once(&mut script, 1);
    slots.write_all(b"+").unwrap();
    most_at_once(&mut script, 2);
    slots.write_all(b".").unwrap();
    assert_eq!(slots.read(&mut [0; 8]).unwrap(), 2, "the borrowed slot is returned");
}

#[test]
fn success_without_an_output_is_an_error() {
    let mut script = Script::new();
    script.write("a.cu", KERNEL);
    script.launcher("exit 0");
    assert_contains(
        script.run("file :: a.cu | ptx").failure(),
        "nvcc reported success but wrote no output",
    );
    script.launcher("echo 'cicc: No space left on device'; exit 1");
    assert_contains(script.run("file :: a.cu | ptx").failure(), "hint: free some space");
    assert_eq!(script.cache().size().entries, 0);
}

#[test]
fn a_script_that_is_killed_leaves_nothing_wrong() {
    let mut script = Script::new();
    let plan = "file :: a.cu | fatbin";
    script.write("a.cu", KERNEL);
    let half_an_output = r#"while [ "$1" != -o ]; do shift; done; echo .version > "$2""#;
    for before_the_kill in ["true", half_an_output, r#""$@""#] {
        script.launcher(&format!("{before_the_kill}; kill -9 $PPID"));
        assert_eq!(script.run(plan).status.code(), None);
        assert!(!script.out.join("a.fatbin").exists());
    }
    script.unset("CUDA_PLATFORM_LAUNCHER");
    assert_eq!(script.compiles(plan), 1);
    assert_eq!(script.cache().verify().sound, 3);
    assert_eq!(std::fs::read_dir(script.out.join("cuda-platform-work")).unwrap().count(), 0);
}
