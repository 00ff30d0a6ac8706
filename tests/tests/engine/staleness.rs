//! Whatever changes the code reaches the output, also once a command is served by the shortcut.

use std::fs::{self, File};
use std::process::Command;

use cuda_platform_nvcc::Tool;
use cuda_platform_tests::{Outcome, assert_contains, write_script};

use crate::rig::{BARE, CICC, Rig, ran, storing};

const OPTIONAL: &str =
    "#if __has_include(NAME)\n#include NAME\n#else\n#define VALUE 7001\n#endif\n";

/// Compiles `k/a.cu`, which starts with `head`, before and after `change`.
#[track_caller]
fn notices(rig: &mut Rig, flags: &str, head: impl AsRef<[u8]>, change: impl FnOnce(&mut Rig)) {
    rig.write("k/a.cu", [head.as_ref(), b"\n", storing("VALUE").as_bytes()].concat());
    let line = format!("-ptx {BARE} k/a.cu {flags}");
    (0..3).for_each(|_| drop(rig.run(&line)));
    assert_contains(rig.text("a.ptx"), "7001");
    change(rig);
    rig.run(&line);
    assert_contains(rig.text("a.ptx"), "7002");
}

fn define(rig: &Rig, header: &str, value: u32) {
    rig.write(header, format!("#undef VALUE\n#define VALUE {value}\n"));
}

#[test]
fn a_header_that_was_tested_for_appears() {
    for (name, header) in [
        ("\"../v.h\"", "v.h"),
        ("\"v.h\"", "k/v.h"),
        ("<deep/er/v.h>", "later/deep/er/v.h"),
        ("<../up/v.h>", "up/v.h"),
    ] {
        let mut rig = Rig::new();
        let head = [b"// caf\xe9\n", OPTIONAL.replace("NAME", name).as_bytes()].concat();
        notices(&mut rig, "-Ilater -Ik", head, |rig| define(rig, header, 7002));
    }
    let mut rig = Rig::new();
    let absolute = format!("{:?}", rig.dir.join("v.h"));
    notices(&mut rig, "", OPTIONAL.replace("NAME", &absolute), |rig| define(rig, "v.h", 7002));
    let computed = format!("#define TEXT(x) #x\n#define NAME TEXT(../v.h)\n{OPTIONAL}");
    notices(&mut Rig::new(), "", computed, |rig| define(rig, "v.h", 7002));
}

#[test]
fn a_header_appears_where_the_compiler_looks_by_itself() {
    let mut rig = Rig::new();
    let own = rig.dir.join("own");
    write_script(&rig.path("bin/g++"), &format!("exec g++ -idirafter {own:?} \"$@\""));
    let flags = format!("-ccbin {}", rig.path("bin/g++").display());
    notices(&mut rig, &flags, OPTIONAL.replace("NAME", "<v.h>"), |rig| {
        define(rig, "own/v.h", 7002)
    });
}

#[test]
fn a_wrapper_script_takes_another_directory_from_its_configuration() {
    let mut rig = Rig::new();
    define(&rig, "1/v.h", 7001);
    define(&rig, "2/v.h", 7002);
    rig.write("chosen", "1");
    write_script(&rig.path("bin/g++"), "exec g++ -I$(cat chosen) \"$@\"");
    let flags = format!("-ccbin {}", rig.path("bin/g++").display());
    notices(&mut rig, &flags, "#include <v.h>", |rig| rig.write("chosen", "2"));
}

#[test]
fn a_new_header_hides_the_old() {
    for (flags, head, new) in [
        ("-Xcompiler=-Ia,-Ib", "#include <v.h>", "a/v.h"),
        ("-Ib", "#include \"v.h\"", "k/v.h"),
        ("-Ib -include v.h", "", "v.h"),
        ("-Ia -Ib -DNAME=v", "#define ANGLED(x) <x.h>\n#include ANGLED(NAME)", "a/v.h"),
        ("-Ib", "#line 1 \"other/gen.cu.in\"\n#include \"v.h\"", "k/v.h"),
    ] {
        let mut rig = Rig::new();
        define(&rig, "b/v.h", 7001);
        notices(&mut rig, flags, head, |rig| define(rig, new, 7002));
    }
}

#[test]
fn a_header_that_was_skipped_as_a_copy_is_edited() {
    let mut rig = Rig::new();
    rig.write("k/v.h", "#pragma once\n#define VALUE 7001\n");
    rig.link("k/w.h", "v.h");
    notices(&mut rig, "", "#include \"v.h\"\n#include \"w.h\"", |rig| {
        fs::remove_file(rig.dir.join("k/w.h")).unwrap();
        define(rig, "k/w.h", 7002);
    });
}

#[test]
fn a_link_is_moved_or_an_edit_keeps_the_time() {
    let mut rig = Rig::new();
    define(&rig, "1/v.h", 7001);
    define(&rig, "2/v.h", 7002);
    rig.link("current", "1");
    notices(&mut rig, "-isystem @DIR@/current", "#include <v.h>", |rig| rig.link("current", "2"));
    notices(&mut rig, "-I1", "#include <v.h>", |rig| {
        let time = rig.dir.join("1/v.h").metadata().unwrap().modified().unwrap();
        define(rig, "1/v.h", 7002);
        File::open(rig.dir.join("1/v.h")).unwrap().set_modified(time).unwrap();
    });
}

#[test]
fn a_response_file_or_a_variable_changes() {
    for flags in ["-Xcompiler=@o.rsp", "-optf o.rsp"] {
        let mut rig = Rig::new();
        rig.write("o.rsp", "-DVALUE=7001");
        notices(&mut rig, flags, "", |rig| rig.write("o.rsp", "-DVALUE=7002"));
        assert!(
            rig.settle(&format!("-ptx {BARE} k/a.cu {flags}"))
                .inputs
                .files
                .contains(&rig.dir.join("o.rsp"))
        );
    }
    for (name, values) in [
        ("CPATH", ["1", "2"]),
        ("CPLUS_INCLUDE_PATH", ["1", "2"]),
        ("NVCC_APPEND_FLAGS", ["-I1", "-I2"]),
    ] {
        let mut rig = Rig::new();
        define(&rig, "1/v.h", 7001);
        define(&rig, "2/v.h", 7002);
        rig.set(name, values[0]);
        notices(&mut rig, "", "#include <v.h>", |rig| rig.set(name, values[1]));
    }
}

#[test]
fn an_options_file_need_not_be_utf8() {
    let rig = Rig::new();
    rig.write("a.cu", storing("VALUE"));
    for value in ["7001", "7002"] {
        rig.write("o.rsp", [b"-DAUTHOR=Andr\xe9 -DVALUE=", value.as_bytes()].concat());
        let outcome = rig.attempt(&format!("-ptx {BARE} a.cu -optf o.rsp"));
        assert!(outcome.inputs.files.contains(&rig.dir.join("o.rsp")));
        assert_contains(rig.text("a.ptx"), value);
    }
}

#[test]
fn a_cubin_with_line_information_has_the_present_time_of_its_source() {
    let rig = Rig::new();
    let line = format!("-cubin -lineinfo {BARE} a.cu");
    rig.write("a.cu", storing("1"));
    rig.settle(&line);
    File::open(rig.dir.join("a.cu")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    let (outcome, cubin) = (rig.run(&line), rig.read("a.cubin"));
    assert!(ran(&outcome, Tool::Cicc).is_empty() && rig.plain(&line).status.success());
    assert!(cubin == rig.read("a.cubin"));
}

#[test]
fn code_that_reads_the_clock_is_preprocessed_each_time() {
    let mut rig = Rig::new();
    rig.write("a.cu", storing("__DATE__[10]"));
    for (epoch, digit) in [("0", b'0'), ("40000000", b'1')] {
        rig.set("SOURCE_DATE_EPOCH", epoch);
        for _ in 0..3 {
            assert_eq!(ran(&rig.run(&format!("-ptx {BARE} a.cu")), Tool::Preprocessor).len(), 1);
        }
        assert_contains(rig.text("a.ptx"), &format!(", {digit};"));
    }
}

#[test]
fn a_file_that_the_assembler_includes_is_edited() {
    let rig = Rig::new();
    rig.write("a.cpp", "asm(\".inc\" \"bin \\\"the data\\\"\");");
    for data in ["first data", "first data", "second data"] {
        rig.write("the data", data);
        assert!(rig.run("-c a.cpp").inputs.files.contains(&rig.dir.join("the data")));
        assert_contains(rig.text("a.o"), data);
    }
}

#[test]
fn a_library_of_a_device_link_changes_or_is_hidden() {
    let mut rig = Rig::new();
    rig.set("LIBRARY_PATH", "last");
    rig.write("a.cu", format!("__attribute__((device)) int e();\n{}", storing("e()")));
    rig.run(&format!("-fatbin -rdc=true {BARE} a.cu"));
    let link =
        format!("-dlink -cubin a.fatbin -Lfirst -Lext -le -L{}/lib -o out", rig.root.display());
    for (value, library, flags) in [
        (0, "last/libe.a", "rc"),
        (1, "last/libe.a", "rc"),
        (2, "ext/libe.a", "rc"),
        (3, "first/libe.a", "rcT"),
        (4, "", ""),
    ] {
        rig.write("e.cu", format!("__device__ int e() {{ return {value}; }}"));
        rig.run("-dc e.cu");
        if !library.is_empty() {
            fs::create_dir_all(rig.dir.join(library).parent().unwrap()).unwrap();
            Outcome::of(Command::new("ar").args([flags, library, "e.o"]).current_dir(&rig.dir))
                .success();
        }
        let expected = rig.plain(&link).status.success().then(|| rig.read("out"));
        for _ in 0..3 {
            assert!(rig.attempt(&link).success().then(|| rig.read("out")) == expected, "{value}");
        }
        if value < 3 {
            assert!(rig.settle(&link).inputs.files.contains(&rig.dir.join(library)));
            let passed_on = link.replace("-Lext", "-Xnvlink=-L,ext");
            assert!((0..2).all(|_| rig.run(&passed_on).compiled()));
        }
    }
}

#[test]
fn a_file_that_changes_during_its_compile_is_compiled_again() {
    let mut rig = Rig::new();
    rig.write("a.cu", format!("#include \"v.h\"\n{}", storing("VALUE")));
    let edit = r##"[ -e done ] || { touch done; echo "#define VALUE 7002" > v.h; }"##;
    write_script(
        &rig.path("bin/g++"),
        &format!("g++ \"$@\" || exit\ncase \"$*\" in *a.cu*) {edit};; esac"),
    );
    let after_preprocessing = format!("-ccbin {}", rig.path("bin/g++").display());
    rig.wrap(CICC, &format!("{edit}\nexec \"$REAL\" \"$@\""));
    for flags in [&after_preprocessing, "-arch=sm_80"] {
        let _ = fs::remove_file(rig.dir.join("done"));
        define(&rig, "v.h", 7001);
        for value in ["7001", "7002"] {
            rig.run(&format!("-ptx {BARE} a.cu {flags}"));
            assert_contains(rig.text("a.ptx"), value);
        }
    }
}

#[test]
fn a_comment_that_decides_a_host_warning_counts() {
    let rig = Rig::new();
    let code = |comment| {
        format!(
            "int f(int x) {{ switch (x) {{ case 1: x++;\n{comment}\ncase 2: x++; }} return x; }}"
        )
    };
    let line = "-c a.cpp -Xcompiler=-Werror=implicit-fallthrough";
    rig.write("a.cpp", code("// fall through"));
    rig.settle(line);
    rig.write("a.cpp", code(""));
    assert!(!rig.attempt(line).success());
}

#[test]
fn the_inputs_name_what_to_watch_also_on_a_hit() {
    let rig = Rig::new();
    rig.write("k/a.cu", format!("#line 1 \"gen.cu.in\"\n#include \"v.h\"\n{}", storing("VALUE")));
    define(&rig, "b/v.h", 7001);
    let line = format!("-ptx {BARE} k/a.cu -Ilater -Ib");
    let inputs = rig.run(&line).inputs;
    assert_eq!(rig.settle(&line).inputs, inputs);
    let own = |paths: &std::collections::BTreeSet<std::path::PathBuf>| {
        Vec::from_iter(
            paths
                .iter()
                .filter_map(|it| it.strip_prefix(&rig.dir).ok()?.to_str().map(str::to_owned)),
        )
    };
    assert_eq!(own(&inputs.files), ["b/v.h", "k/a.cu"]);
    // `-include cuda_runtime.h` looks in the working directory first.
    assert_eq!(own(&inputs.directories), ["", "b", "k", "later"]);
}
