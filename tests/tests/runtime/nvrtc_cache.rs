//! The NVRTC cache never gives old code, however a header is reached.

use std::fs::{self, File};
use std::path::Path;

use cuda_platform_core::files::symlink;
use cuda_platform_tests::{Machine, Outcome, write};

use crate::nvrtc::machine;
use crate::{program, run};

pub const KERNEL: &str = "\n#ifndef VALUE\n#define VALUE 7001\n#endif\n\
                      extern \"C\" __global__ void k(int *x) { *x = VALUE; }";

/// Compiles `start` and the kernel in the working directory `dir`, and gives how and the PTX.
pub fn compile(machine: &Machine, dir: &Path, start: &str, steps: &[&str]) -> String {
    fs::create_dir_all(dir).unwrap();
    let mut command = machine.command(program());
    command.current_dir(dir).arg(format!("source={start}{KERNEL}")).args(steps).arg("ptx");
    Outcome::of(&mut command).success().stdout
}

/// Asserts that `compile` gives `value`, first from NVRTC and then from the cache.
#[track_caller]
pub fn assert_compiles_once(compile: impl Fn() -> String, value: &str) {
    for how in ["compiled\n", "cached\n"] {
        let output = compile();
        assert!(output.starts_with(how) && output.contains(value), "{how}{value}:\n{output}");
    }
}

#[test]
fn an_edit_reaches_the_kernel_however_the_header_is_named() {
    for (start, steps, header) in [
        ("", &["flag=--pre-include=v.h"][..], "v.h"),
        ("/* tuned */ #include CONFIG", &["define=CONFIG=\"v.h\""], "v.h"),
        ("%:inc\\\nlude/**/<v.h>", &["flag=-Iinc"], "inc/v.h"),
        ("#define S(x) #x\n#include S(../v.h)", &[], "../v.h"),
        ("#include \"memory.h\"", &["header=memory.h=#include <v.h>", "include=inc"], "inc/v.h"),
    ] {
        let machine = machine();
        let (dir, header) = (machine.path("work"), machine.path("work").join(header));
        let compile = || compile(&machine, &dir, start, steps);
        write(&header, "#define VALUE 7002");
        assert_compiles_once(compile, "7002");
        write(&dir.join("inc/unused.h"), "");
        assert!(compile().starts_with("cached"), "{start}");

        let time = header.metadata().unwrap().modified().unwrap();
        write(&header, "#define VALUE 7003");
        File::open(&header).unwrap().set_modified(time).unwrap();
        assert_compiles_once(compile, "7003");
    }
}

#[test]
fn a_header_that_appears_is_noticed() {
    let optional = "#define HAS(x) __has_ ## include(x)\n\
                    #if HAS(\"../v.h\")\n#include \"../v.h\"\n#endif";
    for (start, header) in [
        (optional, "../v.h"),
        ("#include \"old.h\"", "old.h"),
        ("#include <old.h>", "first/old.h"),
        // This hides one of the toolkit's headers.
        ("#include <outer.h>", "first/crt/host_defines.h"),
    ] {
        let machine = machine();
        let dir = machine.path("work");
        let steps = ["include=first", "include=second"];
        write(&dir.join("second/old.h"), "");
        write(&dir.join("second/outer.h"), "#include <crt/host_defines.h>");
        assert_compiles_once(|| compile(&machine, &dir, start, &steps), "7001");
        write(&dir.join(header), "#define VALUE 7002");
        assert_compiles_once(|| compile(&machine, &dir, start, &steps), "7002");
    }
}

#[test]
fn a_moved_link_and_another_working_directory_are_noticed() {
    let machine = machine();
    let (one, two, link) = (machine.path("one"), machine.path("two"), machine.path("current"));
    let include = format!("include={}", link.display());
    for (dir, value) in [(&one, "7002"), (&two, "7003")] {
        write(&dir.join("v.h"), format!("#define VALUE {value}"));
        symlink(dir, &link).unwrap();
        assert_compiles_once(|| compile(&machine, &one, "#include <v.h>", &[&include]), value);
        assert_compiles_once(|| compile(&machine, dir, "#include \"v.h\"", &[]), value);
        let beside = "#include \"../inner.h\"";
        write(&dir.join("inner.h"), "#include \"v.h\"");
        assert_compiles_once(|| compile(&machine, &dir.join("below"), beside, &[]), value);
        let named = dir.join("k.cu").display().to_string();
        assert_compiles_once(|| compile(&machine, dir, "", &["flag=-lineinfo"]), &named);
    }
    assert!(compile(&machine, &one, "#include <cuda_fp16.h>", &[]).starts_with("compiled"));
    assert!(compile(&machine, &two, "#include <cuda_fp16.h>", &[]).starts_with("cached"));
}

#[test]
fn sixteen_threads_that_ask_for_two_programs_compile_twice() {
    let source = format!("source=#include <cuda_fp16.h>{KERNEL}");
    assert_eq!(run(&machine(), &[&source, "race"]).stdout, "2 compiles\n");
}
