//! A changed input always reaches the kernel, and nothing of an earlier build is left.

use std::fs;
use std::process::Command;

use cuda_platform_core::files::{symlink, walk};
use cuda_platform_tests::{Outcome, assert_contains, write};

use crate::script::{KERNEL, Script, compiled, storing};

/// A kernel that starts with `start` and stores `VALUE`, or 7001 if that is not defined.
fn source(start: &str) -> String {
    format!("{start}\n#ifndef VALUE\n#define VALUE 7001\n#endif\n{}", storing("VALUE"))
}

/// Asserts that the PTX has 7001, that `change` makes it 7002, and that both builds are cached.
#[track_caller]
fn assert_reaches(script: &Script, options: &str, change: impl FnOnce()) {
    let plan = format!("file :: k/a.cu | {options} | ptx");
    let assert_has = |value| {
        assert_eq!([script.compiles(&plan), script.compiles(&plan)], [1, 0], "{options}");
        assert_contains(script.text("a.ptx"), value);
    };
    assert_has("7001");
    change();
    assert_has("7002");
}

#[test]
fn an_optional_header_appears() {
    let optional = |name| source(&format!("#if __has_include({name})\n#include {name}\n#endif"));
    let latin_1 = [b"// \xe9\n", optional("\"v.h\"").as_bytes()].concat();
    for (code, header) in [
        (optional("\"../v.h\"").into_bytes(), "v.h"),
        (latin_1, "k/v.h"),
        (optional("<v.h>").into_bytes(), "compiler/include/v.h"),
    ] {
        let script = Script::new();
        script.write("k/a.cu", code);
        // gcc searches `include` under this prefix without being told to.
        script.write("compiler/include/other.h", "");
        let prefix = "flag :: -Xcompiler=-Bcompiler/";
        assert_reaches(&script, prefix, || script.write(header, "#define VALUE 7002"));
    }
}

#[test]
fn a_header_hides_another_in_the_host_compilers_folders() {
    let script = Script::new();
    script.write("k/a.cu", source("#include <v.h>"));
    script.write("b/v.h", "");
    let change = || script.write("a/v.h", "#define VALUE 7002");
    assert_reaches(&script, "flag :: -Xcompiler=-Ia,-Ib", change);
}

#[test]
fn a_link_to_a_search_folder_moves() {
    let script = Script::new();
    script.write("k/a.cu", source("#include <v.h>"));
    write(&script.path("one/v.h"), "");
    write(&script.path("two/v.h"), "#define VALUE 7002");
    let point_at = |name: &str| symlink(name.as_ref(), &script.path("current")).unwrap();
    point_at("one");
    let options = format!("flag :: -isystem | flag :: {}", script.path("current").display());
    assert_reaches(&script, &options, || point_at("two"));
}

#[test]
fn a_file_of_options_is_edited() {
    for (flag, rest) in [("-Xcompiler=@o.rsp", &b""[..]), ("-optf=o.rsp", b" -DNAME=\xe9")] {
        let script = Script::new();
        script.write("k/a.cu", source(""));
        for value in ["7001", "7002"] {
            script.write("o.rsp", [b"-DVALUE=", value.as_bytes(), rest].concat());
            let outcome = script.run(&format!("file :: k/a.cu | flag :: {flag} | ptx")).success();
            assert_contains(outcome, "rerun-if-changed=o.rsp\n");
            assert_contains(script.text("a.ptx"), value);
        }
    }
}

#[test]
fn a_file_that_the_assembler_includes_is_edited() {
    let script = Script::new();
    script.write("a.cu", r#"asm(".section .rodata\n.incbin \"table.bin\"\n.text");"#);
    for table in ["the first table", "the other table"] {
        script.write("table.bin", table);
        let outcome = script.run("file :: a.cu | static_lib :: a").success();
        assert_contains(outcome, "rerun-if-changed=table.bin\n");
        assert!(script.text("cuda-platform-archives/liba.a").contains(table));
    }
}

#[test]
fn a_library_of_device_code_is_rebuilt() {
    let script = Script::new();
    script.write("a.cu", format!("__device__ int value();\n{}", storing("value()")));
    let nvcc = crate::script::toolkit("13.0").join("bin/nvcc");
    let options = "file :: a.cu | relocatable | flag :: -Lext | flag :: -le";
    let linked = ["0x11223344", "0x55667788"].map(|value| {
        script.write("ext/e.cu", format!("__device__ int value() {{ return {value}; }}"));
        let mut build = Command::new(&nvcc);
        build.args(["-lib", "-rdc=true", "-arch=sm_80", "e.cu", "-o", "libe.a"]);
        Outcome::of(build.current_dir(script.dir.join("ext"))).success();
        let plan = format!("{options} | cubin | {options} | static_lib :: a");
        assert_contains(script.run(&plan).success(), "rerun-if-changed=ext/libe.a\n");
        let number = u32::from_str_radix(&value[2..], 16).unwrap().to_le_bytes();
        ["a.sm_80.cubin", "cuda-platform-archives/liba.a"]
            .map(|file| script.output(file).windows(4).any(|bytes| bytes == number))
    });
    assert_eq!(linked, [[true; 2]; 2]);
}

#[test]
fn what_the_script_no_longer_builds_is_gone() {
    let script = Script::new();
    script.write("k/a.cu", KERNEL);
    let left = |plan: &str| {
        script.run(plan).success();
        let names = walk(&script.out).unwrap().into_iter().map(|path| path.display().to_string());
        let is_output =
            |name: &String| name.contains("a.") || name.contains("b.") || name.ends_with(".rs");
        names.filter(is_output).collect::<Vec<_>>().join(" ")
    };
    let rust = "cuda_platform_kernels.rs kernels.rs";
    assert_eq!(left("dir :: k | ptx"), format!("a.ptx cuda-platform-ptx/a.ptx {rust}"));
    assert_eq!(left("dir :: k | fatbin"), format!("a.fatbin {rust}"));
    fs::rename(script.dir.join("k/a.cu"), script.dir.join("k/b.cu")).unwrap();
    assert_eq!(left("dir :: k | cubin"), format!("b.sm_80.cubin {rust}"));
    assert_eq!(left("dir :: k | static_lib :: b"), format!("cuda-platform-archives/libb.a {rust}"));
    write(&script.out.join("kernels.rs"), "// The script's own.");
    assert_eq!(left(""), "kernels.rs");
}

#[test]
fn a_line_directive_does_not_turn_the_cache_off() {
    let script = Script::new();
    script.write("k/a.cu", source("#line 1 \"gen.cu.in\"\n#include \"v.h\""));
    script.write("k/v.h", "");
    assert_reaches(&script, "no_split", || script.write("k/v.h", "#define VALUE 7002"));
}

#[test]
fn an_assertion_in_an_inline_source_names_no_out_dir() {
    let mut script = Script::new();
    let code = "#include <cassert>\nextern \"C\" __global__ void k(int *x) { assert(*x); }";
    for (out, compiles) in [("first-out", 1), ("second-out", 0)] {
        script.out = script.path(out);
        assert_eq!(script.compiles(&format!("source :: a :: {code} | cubin")), compiles);
        let cubin = script.text("a.sm_80.cubin");
        assert!(cubin.contains("a.cu\0") && !cubin.contains("-out"));
    }
}

#[test]
fn a_warning_is_shown_word_for_word() {
    let script = Script::new();
    script.write("a.cu", format!("#warning see <out> and <crate>\n{KERNEL}"));
    for compiles in [1, 0] {
        let outcome = script.run("file :: a.cu | ptx").success();
        assert_eq!(compiled(&outcome), compiles);
        assert_contains(outcome, "#warning see <out> and <crate> [");
    }
}

#[test]
fn thousands_of_headers_are_tracked() {
    let script = Script::new();
    let headers: Vec<_> = (0..5000).map(|n| format!("d{}/h{n}.h", n % 500)).collect();
    headers.iter().for_each(|header| script.write(&format!("inc/{header}"), ""));
    let includes: String = headers.iter().map(|name| format!("#include <{name}>\n")).collect();
    script.write("k/a.cu", source(&includes));
    let change = || script.write("inc/d499/h4999.h", "#define VALUE 7002");
    assert_reaches(&script, "include :: inc", change);
}
