//! Kernels from source, through the real NVRTC.

use std::fs;
use std::process::Stdio;

use cuda_platform_core::entry_store::EntryStore;
use cuda_platform_core::layout::entries;
use cuda_platform_tests::{Driver, Machine, assert_contains, write};

use crate::{assert_error, machine_with, program, run};

const PLAIN: &str = r#"source=extern "C" __global__ void fill(int *out) { *out = 1; }"#;

/// A machine with a GPU and an empty cache.
pub fn machine() -> Machine {
    let mut machine = machine_with(Driver::new("13.2", &[90]));
    machine.own_home();
    machine
}

/// The first line that the steps print: `compiled sm_90`, or `cached sm_90`.
fn how(machine: &Machine, steps: &[&str]) -> String {
    run(machine, steps).stdout.lines().next().unwrap().to_owned()
}

#[test]
fn the_code_is_the_best_that_both_sides_support() {
    let machine = machine();
    for (gpu, code) in [("86", "sm_86"), ("107", "sm_103"), ("150", "compute_121")] {
        assert_eq!(how(&machine, &[PLAIN, &format!("compile={gpu}")]), format!("compiled {code}"));
    }
    assert_eq!(how(&machine, &[PLAIN, "target=sm_90a", "compile=90"]), "compiled sm_90a");
    assert_error(run(&machine, &[PLAIN, "compile=70"]), "UnsupportedGpu", &["sm_70", "sm_75"]);
}

#[test]
fn toolkit_headers_and_cpp_names_work_and_a_second_start_needs_no_compiler() {
    let machine = machine();
    let source = "source=#include <cuda_fp16.h>\n\
                  #include <cuda/std/cstdint>\n\
                  #include \"own.h\"\n\
                  namespace math { template <typename T> __global__ void fill(T *out) { int \
                  unused; *out = OWN + GIVEN; } }";
    let name = "math::fill<__half>";
    let (register, find) = (format!("name={name}"), format!("function={name}"));
    let steps = [
        source,
        "header=own.h=#define OWN 1",
        "define=GIVEN=2",
        &register,
        "context=0",
        "compile=90",
        "compile-and-load",
        &find,
        "maps",
    ];
    for (how, has_compiler) in [("compiled sm_90", true), ("cached sm_90", false)] {
        let outcome = run(&machine, &steps);
        for part in [how, "\"unused\" was declared but never referenced", &format!("found {name}")]
        {
            assert_contains(&outcome, part);
        }
        assert_eq!(outcome.stdout.contains("libnvrtc"), has_compiler);
    }
}

#[test]
fn the_three_failures_are_told_apart() {
    let machine = machine();
    let broken = ["source=__global__ void f() {\n  undefined(); }", "compile=90"];
    assert_error(run(&machine, &broken), "Compile", &["k.cu(2): error", "\"undefined\""]);
    let random = ["source=#include <curand_kernel.h>", "compile=90"];
    assert_error(run(&machine, &random), "Compile", &["hint: turn on the `curand` feature"]);
    let for_ampere = [PLAIN, "target=sm_80", "context=0", "compile-and-load"];
    assert_error(run(&machine, &for_ampere), "Load", &["error 209", "sm_80", "sm_90"]);
    let misspelt = [PLAIN, "context=0", "compile-and-load", "function=fil"];
    assert_error(run(&machine, &misspelt), "NoFunction", &["`fil`"]);
    assert_error(
        run(&machine, &[PLAIN, "name=other<int>", "compile=90"]),
        "NoFunction",
        &["other"],
    );
}

#[test]
fn bad_input_is_an_error() {
    let machine = machine();
    for (step, kind, part) in [
        ("source=int a;\\0", "Input", "NUL after `int a;`"),
        ("flag=-arch=sm_80", "Input", "Program::target"),
        ("flag=-dlto", "Input", "made no sm_90"),
        ("flag=--no-such-flag", "Compile", "--no-such-flag"),
        ("source=#include <vector>", "Compile", "cuda/std"),
    ] {
        assert_error(run(&machine, &[PLAIN, step, "compile=90"]), kind, &[part]);
    }
}

#[test]
fn code_that_tells_the_time_of_its_compile_is_never_cached() {
    let machine = machine();
    let dir = machine.path("headers");
    write(&dir.join("on_disk.h"), "__device__ char now[] = __TIME__;");
    let include = format!("include={}", dir.display());
    for steps in [
        &["source=__device__ char now[] = __DATE__;"][..],
        &["source=__device__ char now[] = NOW;", "define=NOW=__TIME__"],
        &["source=#include <own.h>", "header=own.h=__device__ char now[] = __TIME__;"],
        &["source=#include <on_disk.h>", &include],
    ] {
        let steps = [steps, &["compile=90"]].concat();
        assert_eq!([(); 2].map(|()| how(&machine, &steps)), ["compiled sm_90"; 2], "{steps:?}");
    }
}

#[test]
fn an_edited_header_is_noticed() {
    let machine = machine();
    let dir = machine.path("my headers, $x");
    let include = format!("include={}", dir.display());
    let steps = ["source=#include <outer.h>", &include, "compile=90"];
    write(&dir.join("outer.h"), "#include \"deep/inner.h\"");
    write(&dir.join("deep/inner.h"), "// 1");
    assert_eq!([how(&machine, &steps), how(&machine, &steps)], ["compiled sm_90", "cached sm_90"]);
    write(&dir.join("deep/inner.h"), "#error edited");
    assert_error(run(&machine, &steps), "Compile", &["edited"]);

    write(&dir.join("deep/inner.h"), "#define NAME <outer.h>\n#if 0\n#include NAME\n#endif");
    assert_eq!([how(&machine, &steps), how(&machine, &steps)], ["compiled sm_90", "cached sm_90"]);
}

#[test]
fn the_cache_is_shared_heals_and_clears() {
    let machine = machine();
    let (steps, cache) = ([PLAIN, "compile=90"], machine.path("home/nvrtc-v2"));
    let start = |_| machine.command(program()).args(steps).stdout(Stdio::piped()).spawn().unwrap();
    for racer in (0..4).map(start).collect::<Vec<_>>() {
        assert!(racer.wait_with_output().unwrap().stdout.ends_with(b" sm_90\n\n"));
    }
    let stored = EntryStore::of_nvrtc(&machine.path("home")).entries();
    let [entry] = &stored[..] else { panic!("{stored:?}") };
    fs::write(entry, &fs::read(entry).unwrap()[..500]).unwrap();
    assert_eq!([how(&machine, &steps), how(&machine, &steps)], ["compiled sm_90", "cached sm_90"]);
    run(&machine, &["clear"]);
    assert!(entries(&cache).is_empty());
}

#[test]
fn a_home_that_cannot_be_written_costs_only_time() {
    let machine = machine();
    write(&machine.path("home"), "a file");
    let steps = [PLAIN, "clear", "compile=90"];
    assert_eq!([how(&machine, &steps), how(&machine, &steps)], ["compiled sm_90"; 2]);
    let logged = run(&machine, &["log", PLAIN, "compile=90"]).stderr;
    assert_contains(&logged, "WARN `k.cu` will be compiled again at the next start: cannot write");
    assert_contains(&logged, "hint: set CUDA_PLATFORM_HOME");
}

#[test]
fn compiling_does_not_load_the_driver() {
    let outcome = run(&machine(), &[PLAIN, "compile=90", "maps"]);
    assert!(
        outcome.stdout.starts_with("compiled") && !outcome.stdout.contains("libcuda.so"),
        "{outcome}"
    );
}
