//! Cargo runs the script again when a file appears that the preprocessor would find.

use cuda_platform_core::files::symlink;
use cuda_platform_tests::{Project, assert_contains, write};

use crate::cargo::project;
use crate::script::storing;

const PRINTS_PTX: &str =
    r#"fn main() { print!("{}", include_str!(concat!(env!("OUT_DIR"), "/a.ptx"))) }"#;

/// A crate with a target folder inside it, as most have. Its `source` stores `VALUE`.
fn with_source(plan: &str, source: &str, start: &str) -> Project {
    let project = project(&format!("file :: {source} | {plan} | ptx"));
    let default = "#ifndef VALUE\n#define VALUE 7001\n#endif";
    project.write(source, format!("{start}\n{default}\n{}", storing("VALUE")));
    project.write("src/main.rs", PRINTS_PTX);
    symlink(project.target(), &project.dir().join("target")).unwrap();
    project
}

/// Asserts that the program has `value`, and that other changes then leave the script alone.
#[track_caller]
fn assert_settles_on(project: &Project, value: &str) {
    assert_contains(project.cargo("run").success().stdout, value);
    project.write("src/main.rs", PRINTS_PTX);
    project.write(format!("notes-{value}.txt"), "");
    assert_eq!(project.cargo("build").success().scripts_run(), [""; 0]);
}

#[test]
fn an_optional_header_is_noticed_wherever_it_appears() {
    let optional = |name| format!("#if __has_include({name})\n#include {name}\n#endif");
    for (plan, source, start, header) in [
        ("include :: gen", "k/a.cu", optional("<v.h>"), "gen/v.h"),
        ("include :: .", "k/a.cu", optional("<sub/v.h>"), "sub/v.h"),
        ("no_split", "a.cu", optional("\"v.h\""), "v.h"),
        ("no_split", "src/a.cu", optional("\"../v.h\""), "v.h"),
        ("define :: NAME :: \"v.h\"", "k/a.cu", optional("NAME"), "k/v.h"),
    ] {
        let project = with_source(plan, source, &start);
        assert_settles_on(&project, "7001");
        project.write(header, "#define VALUE 7002");
        assert_settles_on(&project, "7002");
    }
}

#[test]
fn a_header_that_hides_another_is_noticed() {
    let plan = "include :: gen | include :: . | include :: last";
    let project = with_source(plan, "k/a.cu", "#include \"v.h\"");
    for (header, value) in
        [("last/v.h", "7002"), ("v.h", "7003"), ("gen/v.h", "7004"), ("k/v.h", "7005")]
    {
        project.write(header, format!("#define VALUE {value}"));
        assert_settles_on(&project, value);
    }
}

#[test]
fn a_link_that_moves_to_older_files_is_noticed() {
    for searched in ["current", "current/include"] {
        let project = with_source("no_split", "k/a.cu", "#include <v.h>");
        let dir = project.path(searched);
        let plan = format!("file :: k/a.cu | flag :: -isystem | flag :: {} | ptx", dir.display());
        project.write("plan.txt", plan);
        for value in ["7002", "7003"] {
            let header = project.path(searched.replace("current", value)).join("v.h");
            write(&header, format!("#define VALUE {value}"));
        }
        for value in ["7002", "7003"] {
            symlink(&project.path(value), &project.path("current")).unwrap();
            assert_settles_on(&project, value);
        }
    }
}

#[test]
fn cargos_directories_inside_a_kernel_folder_do_not_rerun_the_script() {
    let mut project = project("dir :: . | ptx");
    project.write("a.cu", storing("7001"));
    // This target directory has no `CACHEDIR.TAG`, since cargo did not create it.
    let (build_dir, target_dir) = (project.target().to_owned(), project.dir().join("out/rust"));
    std::fs::create_dir_all(&target_dir).unwrap();
    project.set("CARGO_BUILD_BUILD_DIR", build_dir).set("CARGO_TARGET_DIR", target_dir);
    project.write("src/main.rs", PRINTS_PTX);
    assert_settles_on(&project, "7001");
}
