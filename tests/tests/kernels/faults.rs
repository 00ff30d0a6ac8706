//! How compilers are run, and what happens when they complain, lie or die.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Command;

use cuda_platform_tests::{Outcome, assert_contains, write, write_script};

use crate::script::{KERNEL, LOG_SOURCES, Script, compiled, log_overlap, storing, take_log};

/// Code whose size grows with `count`, and which takes no time to compile.
fn declarations(count: usize) -> String {
    (0..count).map(|number| format!("struct Type{number};\n")).collect()
}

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
    // With one slot the longest file goes first, so it is finished by the time the other fails.
    script.set("NUM_JOBS", "1");
    script.write("k/long.cu", declarations(999));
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
    script.write("k/big.cuh", declarations(2000));
    script.write("k/c.cu", declarations(200));
    script.launcher(LOG_SOURCES);
    script.set("NUM_JOBS", "1");
    script.run("dir :: k | ptx").success();
    assert_eq!(take_log(&script), ["b.cu", "c.cu", "a.cu"]);
}

#[test]
fn the_jobserver_and_the_memory_limit_how_many_compilers_run() {
    let mut script = Script::new();
    (0..4).for_each(|n| script.write(&format!("k/k{n}.cu"), storing(&n.to_string())));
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
fn sets_that_are_built_from_threads_share_the_job_slots() {
    let mut script = Script::new();
    (0..3).for_each(|n| script.write(&format!("k{n}.cu"), storing(&n.to_string())));
    log_overlap(&mut script, 2);
    script.run("file :: k0.cu | ptx & file :: k1.cu | ptx & file :: k2.cu | ptx").success();
    assert_eq!(take_log(&script).into_iter().max().unwrap(), "2");
    assert_contains(script.text("kernels.rs"), "pub const ALL: &[Kernel] = &[K0, K1, K2];");
}

#[test]
fn a_launcher_that_fails_is_dropped_with_one_warning_and_none_means_none() {
    let mut script = Script::new();
    (0..2).for_each(|n| script.write(&format!("k/k{n}.cu"), storing(&n.to_string())));
    script.set("CUDA_PLATFORM_CACHE_LIMIT", "0");
    for body in ["exit 0", r#"echo >> "$HERE/log"; echo 'sccache: error' >&2; exit 2"#] {
        script.launcher(body);
        let outcome = script.run("dir :: k | fatbin | dir :: k | cubin").success();
        assert_eq!(outcome.stdout.matches("cargo:warning=").count(), 1, "{outcome}");
        assert_contains(outcome, "warning=compiling without the launcher");
    }
    assert!(!take_log(&script).is_empty());

    let sccache = script.path("sccache");
    std::fs::rename(script.path("launcher"), &sccache).unwrap();
    script.set("RUSTC_WRAPPER", sccache).set("CUDA_PLATFORM_LAUNCHER", "none");
    assert_eq!(script.compiles("dir :: k | cubin"), 2);
    assert_eq!(take_log(&script), [""; 0]);
}

#[test]
fn success_without_an_output_is_an_error() {
    let mut script = Script::new();
    script.write("a.cu", KERNEL);
    let compiler = script.path("c++");
    script.set("CUDA_PLATFORM_HOST_COMPILER", &compiler);
    let for_our_source = |body: &str| {
        write_script(
            &compiler,
            &format!(r#"case "$*" in *" a.cu"*) {body};; esac; exec c++ "$@""#),
        );
    };
    for_our_source("exit 0");
    assert_contains(
        script.run("file :: a.cu | ptx").failure(),
        "nvcc reported success but wrote no output",
    );
    for_our_source("echo 'cc1plus: No space left on device'; exit 1");
    assert_contains(script.run("file :: a.cu | ptx").failure(), "hint: free some space");
    for_our_source(":");
    assert_eq!(script.compiles("file :: a.cu | ptx"), 1, "no failure was cached");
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
    let undisturbed = Script::new();
    undisturbed.write("a.cu", KERNEL);
    undisturbed.run(plan).success();
    let verified = script.cache().verify();
    assert_eq!((verified.sound, verified.damaged), (undisturbed.cache().size().entries, vec![]));
    assert_eq!(script.output("a.fatbin"), undisturbed.output("a.fatbin"));
    assert_eq!(std::fs::read_dir(script.out.join("cuda-platform-work")).unwrap().count(), 0);
}
