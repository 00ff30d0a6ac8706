//! Watching NVRTC's files is safe when other code in the process uses the same NVRTC.

use std::process::Command;

use cuda_platform_tests::{Machine, Outcome, assert_contains, shared_library, write};

use crate::nvrtc::machine;
use crate::nvrtc_cache::{KERNEL, assert_compiles_once, compile};
use crate::{built, run};

const INCLUDE: &str = "#include \"v.h\"";

fn toolkit_library(machine: &Machine, name: &str) -> String {
    format!("{}/lib/{name}", run(machine, &["root"]).stdout.trim_end())
}

/// The steps that load NVRTC as cudarc does.
fn load_lazily(machine: &Machine) -> [String; 2] {
    ["libnvrtc-builtins.so.13.2", "libnvrtc.so.13"]
        .map(|name| format!("lazy-dlopen={}", toolkit_library(machine, name)))
}

/// Whether each program in `output` was `compiled` or `cached`.
fn hows(output: &str) -> Vec<&str> {
    output.lines().filter(|line| ["compiled", "cached"].contains(line)).collect()
}

#[test]
fn headers_are_tracked_when_another_crate_has_loaded_nvrtc_lazily() {
    let machine = machine();
    let steps = load_lazily(&machine);
    let (dir, steps) = (machine.path("work"), steps.each_ref().map(String::as_str));
    write(&dir.join("outer.h"), INCLUDE);
    for value in ["7002", "7003"] {
        write(&dir.join("v.h"), format!("#define VALUE {value}"));
        assert_compiles_once(|| compile(&machine, &dir, "#include \"outer.h\"", &steps), value);
    }
}

#[test]
fn another_thread_can_be_inside_nvrtc_while_the_watch_starts() {
    let machine = machine();
    let (dir, [builtins, nvrtc]) = (machine.path("work"), load_lazily(&machine));
    write(&dir.join("other.h"), KERNEL);
    for value in ["7002", "7003", "7004"] {
        write(&dir.join("v.h"), format!("#define VALUE {value}"));
        let output = compile(&machine, &dir, INCLUDE, &[&builtins, &nvrtc, "beside-another-user"]);
        assert_eq!(output.matches(value).count(), 2, "{output}");
    }
}

#[test]
fn two_copies_of_the_crate_both_track_headers_and_one_can_be_closed() {
    let library = format!("call-and-unload={}", built().library.display());
    // In either order, the program compiles once more after the library has been closed.
    for steps in [[&*library, "ptx", "define=AGAIN=1"], ["ptx", &*library, "define=AGAIN=1"]] {
        let machine = machine();
        let dir = machine.path("work");
        for (ours, theirs) in [("7002", "7003"), ("7004", "7005")] {
            write(&dir.join("v.h"), format!("#define VALUE {ours}"));
            write(&dir.join("library.h"), format!("#define VALUE {theirs}{KERNEL}"));
            for how in ["compiled", "cached"] {
                let output = compile(&machine, &dir, INCLUDE, &steps);
                assert_eq!(hows(&output), [how; 3], "{output}");
                assert_contains(&output, ours);
                assert_contains(&output, theirs);
            }
        }
    }
}

#[test]
fn nothing_is_cached_once_a_profiler_has_taken_over_one_of_the_functions() {
    let machine = machine();
    let mut readelf = Command::new("readelf");
    readelf.args(["--relocs", "--wide", &toolkit_library(&machine, "libnvrtc.so.13")]);
    let relocations = Outcome::of(&mut readelf).success().stdout;
    let fopen = relocations.lines().find(|line| line.contains(" fopen@")).unwrap();
    let offset = fopen.split(' ').next().unwrap();
    let source = format!(
        "#define _GNU_SOURCE
         #include <dlfcn.h>
         #include <link.h>
         #include <stdio.h>
         __attribute__((constructor)) static void take_over(void) {{
             struct link_map *map;
             dlinfo(dlopen(\"libnvrtc.so.13\", RTLD_LAZY | RTLD_NOLOAD), RTLD_DI_LINKMAP, &map);
             *(void **)(map->l_addr + 0x{offset}) = fopen;
         }}"
    );
    let (dir, profiler) = (machine.path("work"), machine.path("libprofiler.so"));
    shared_library(&profiler, &source, &[]);
    write(&dir.join("v.h"), "");

    let load = format!("lazy-dlopen={}", profiler.display());
    let output = compile(&machine, &dir, INCLUDE, &["ptx", "ptx", &load, "define=AGAIN=1", "ptx"]);
    assert_eq!(hows(&output), ["compiled", "cached", "compiled", "compiled"]);
}
