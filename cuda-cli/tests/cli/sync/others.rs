//! What a sync leaves alone: other crates, other targets, other projects and other tools.

use std::fs;
use std::process::Command;

use cuda_platform_tests::installs::{installed, use_oldest_rust};
use cuda_platform_tests::{HOST, Machine, Outcome, Project, assert_contains, write, write_script};

use super::{BUILD_SCRIPT, COMPILER_VERSION, MANIFEST, build_and_run, call_nvrtc, stranger};
use crate::{command, inside, read};

fn append(project: &Project, file: &str, text: &str) {
    project.write(file, read(project.dir().join(file)) + text);
}

fn hello() -> Project {
    let project = Project::empty_on(Machine::bare());
    project.write("Cargo.toml", MANIFEST);
    project.write("src/main.rs", r#"fn main() { print!("{:?}", std::env::var("PATH")) }"#);
    project
}

#[test]
fn a_program_without_cuda_is_the_same_file_with_a_sync_as_without() {
    let mut project = hello();
    for flags in ["", "-Ctarget-feature=+crt-static"] {
        project.set("RUSTFLAGS", flags);
        let build = || {
            project.cargo("build").success();
            Outcome::of(&mut Command::new(project.binary("stranger"))).success();
            fs::read(project.binary("stranger")).unwrap()
        };
        let before = build();
        inside(&project, "sync").success();
        assert!(build() == before, "{flags}");
        inside(&project, "sync --remove").success();
    }
}

#[test]
fn no_flags_are_written_and_nothing_for_another_target() {
    let project = stranger();
    project.write(".cargo/config.toml", "build.rustflags = ['--cfg=mine']\n");
    inside(&project, "sync").success();
    let config = read(project.dir().join(".cargo/cuda-platform/config.toml"));
    let tables = Vec::from_iter(config.lines().filter(|line| line.starts_with('[')));
    assert_eq!(tables, [format!("[target.{HOST}]")]);
    assert!(!config.contains("flags"), "{config}");
}

#[test]
fn tests_doctests_and_build_scripts_start_whatever_the_flags_and_the_target() {
    let mut project = stranger();
    call_nvrtc(&project);
    let call = "#[link(name = \"nvrtc\")] unsafe extern \"C\" { fn nvrtcVersion(a: *mut i32, b: *mut \
                i32) -> i32; } assert_eq!(unsafe { nvrtcVersion(&mut 0, &mut 0) }, 0);";
    project
        .write("src/lib.rs", format!("//! ```\n//! {call}\n//! ```\n#[test] fn t() {{ {call} }}"));
    project.write("build.rs", BUILD_SCRIPT.replacen('{', &format!("{{ {call}"), 1));
    inside(&project, "sync").success();
    project.set("RUSTFLAGS", "-Dunused");
    for args in ["test".to_owned(), format!("test --target {HOST}")] {
        assert_eq!(project.cargo(&args).success().stdout.matches("ok. 1 passed").count(), 2);
    }
}

#[test]
fn the_path_is_frozen_only_for_a_script_that_may_need_it_and_never_under_exec() {
    let mut project = hello();
    let later = project.path("later");
    let has_later = |ran: Outcome| ran.success().stdout.contains(later.to_str().unwrap());
    inside(&project, "sync").success();
    let path = project.env().unwatched("PATH").unwrap().to_owned();
    project.prepend("PATH", &later);
    assert!(has_later(project.cargo("run")));
    assert_eq!(inside(&project, "sync --check").success().stdout, "In sync\n");

    project.write("build.rs", BUILD_SCRIPT);
    project.set("PATH", path);
    inside(&project, "sync").success();
    project.prepend("PATH", &later);
    assert!(!has_later(project.cargo("run")));
    let mut exec = command(&project, &project.dir(), "exec --");
    assert!(has_later(Outcome::of(exec.args([env!("CARGO"), "run"]))));
    for check in ["sync --check", "doctor"] {
        assert_contains(inside(&project, check), &format!("which lacks {}", later.display()));
    }
}

#[test]
fn a_script_finds_cudas_headers_after_its_own_and_keeps_the_shells_lists() {
    let mut project = stranger();
    project.write("own/thrust/version.h", "#define OWN_THRUST\n");
    write(&project.path("shell/shell.h"), "");
    let source = "#include <cuda.h>\n#include <shell.h>\n#include <thrust/version.h>\n\
                  #ifndef OWN_THRUST\n#error\n#endif\n";
    project.write("host.cpp", source);
    let compile = r#"{ let mut cxx = std::process::Command::new("c++");
        assert!(cxx.args(["-isystem", "own", "-fsyntax-only", "host.cpp"]).status().unwrap().success());"#;
    project.write("build.rs", BUILD_SCRIPT.replacen('{', compile, 1));
    inside(&project, "sync").success();
    let shell = project.path("shell");
    project.set("CPATH", shell);
    assert_eq!(build_and_run(&project), "13000 100 false None");
}

#[test]
fn a_project_inside_a_synced_one_never_gets_its_cuda() {
    let project = stranger();
    call_nvrtc(&project);
    inside(&project, "sync").success();
    for file in ["Cargo.toml", "build.rs", "src/main.rs"] {
        project.write(format!("inner/{file}"), read(project.dir().join(file)));
    }
    project.write("inner/cuda-platform.toml", "version = '13.1'\n");
    let inner = project.dir().join("inner");
    let run = || Outcome::of(project.cargo_command().current_dir(&inner).arg("run"));
    assert_contains(run().failure(), "cargo cuda-platform sync");
    Outcome::of(&mut command(&project, &inner, "sync")).success();
    assert_eq!(run().success().stdout, format!("13010 100 false None{COMPILER_VERSION}"));
}

#[test]
fn a_copy_uses_its_own_files_and_settings() {
    let project = stranger();
    project.write("cuda-platform.toml", "archs = '80'\n");
    inside(&project, "sync").success();
    let copy = project.path("copy");
    Outcome::of(project.command("cp").arg("-a").arg(project.dir()).arg(&copy)).success();
    fs::remove_dir_all(project.dir()).unwrap();
    let run = || Outcome::of(project.cargo_command().current_dir(&copy).arg("run"));
    assert_eq!(run().success().stdout, "13000 100 false None");
    write(&copy.join("cuda-platform.toml"), "archs = '90'\n");
    write(&copy.join("src/main.rs"), "fn main() {}");
    assert_contains(run().failure(), "cargo cuda-platform sync");
    assert!(!project.dir().exists());
}

#[test]
fn an_entry_that_cargo_cannot_merge_with_ours_leaves_a_way_out() {
    for way_out in ["sync", "sync --remove"] {
        let project = stranger();
        inside(&project, "sync").success();
        append(&project, ".cargo/config.toml", "build.rustflags = '--cfg mine'\n");
        append(&project, ".cargo/config.toml", "[env]\nCUDA_COMPUTE_CAP = '89'\n");
        project.cargo("tree").success();
        append(&project, ".cargo/config.toml", "CUDA_PATH = ''\n");
        assert_contains(project.cargo("tree").failure(), "cargo-cuda-platform-sync");
        inside(&project, way_out).success();
        project.cargo("tree").success();
    }
}

#[test]
fn a_package_leaves_this_machines_files_out() {
    let project = stranger();
    let include = "include = ['**/*.toml', '**/*.json', '**/*.rs']\n\n[features]";
    project.write("Cargo.toml", MANIFEST.replace("[features]", include));
    inside(&project, "sync").success();
    let listed = project.cargo("package --list --allow-dirty").success().stdout;
    assert!(listed.contains("src/main.rs") && !listed.contains("cuda-platform/"), "{listed}");
}

#[test]
#[ignore = "needs micromamba"]
fn tools_what_is_committed_suits_the_projects_oldest_cargo() {
    let mut project = hello();
    project
        .write("Cargo.toml", MANIFEST.replace("[features]", "rust-version = '1.85'\n[features]"));
    inside(&project, "sync").success();
    assert_eq!(inside(&project, "sync --check").success().stdout, "In sync\n");
    let cargo = use_oldest_rust(&mut project);
    Outcome::of(project.command(cargo).current_dir(project.dir()).arg("run")).success();
}

#[test]
#[ignore = "needs clang and mold"]
fn tools_the_users_linker_links_wherever_it_is_named() {
    let triple = HOST.to_uppercase().replace('-', "_");
    let variable = format!("CARGO_TARGET_{triple}_LINKER");
    let rust_lld = if cfg!(target_arch = "x86_64") { "LLD" } else { "GCC" };
    let mold = "linker = 'clang'\nrustflags = ['-Clink-arg=-fuse-ld=mold']";
    for (config, variable, comment) in [
        (String::new(), None, rust_lld),
        (format!("[target.{HOST}]\n{mold}"), None, "mold"),
        (format!("[target.'cfg(unix)']\n{mold}"), None, "mold"),
        (String::new(), Some((&*variable, "mold-cc")), "mold"),
        (String::new(), Some(("RUSTFLAGS", "-Clinker=mold-cc")), "mold"),
    ] {
        let mut project = stranger();
        call_nvrtc(&project);
        let bin = project.path("bin");
        write_script(&bin.join("mold-cc"), "exec cc \"$@\" -fuse-ld=mold");
        project.prepend("PATH", &bin);
        project.write(".cargo/config.toml", &config);
        variable.map(|(name, value)| project.set(name, value));
        inside(&project, "sync").success();
        assert_eq!(build_and_run(&project), format!("13000 100 false None{COMPILER_VERSION}"));
        let mut readelf = project.command("readelf");
        let read = Outcome::of(readelf.args(["-p", ".comment"]).arg(project.binary("stranger")));
        assert_contains(read.success(), comment);
    }
}

#[test]
#[ignore = "slow: downloads zig"]
fn full_cargo_zigbuild_links_through_the_front() {
    let zig = installed(
        "zigbuild",
        "pip install --no-compile --target \"$DIR\" cargo-zigbuild==0.24.1 ziglang==0.17.1",
    );
    let mut project = stranger();
    call_nvrtc(&project);
    project.set("PYTHONPATH", &zig).set("CARGO_ZIGBUILD_CACHE_DIR", zig.join("cache"));
    project.set("ZIG_GLOBAL_CACHE_DIR", zig.join("cache"));
    project.prepend("PATH", &zig.join("bin"));
    inside(&project, "sync --with nvrtc").success();
    let mut build = project.command(zig.join("bin/cargo-zigbuild"));
    Outcome::of(build.current_dir(project.dir()).args([
        "zigbuild",
        "--target",
        &format!("{HOST}.2.28"),
    ]))
    .success();
    let mut program = Command::new(project.target().join(HOST).join("debug/stranger"));
    let printed = Outcome::of(program.env_clear()).success().stdout;
    assert_eq!(printed, format!("13000 100 false None{COMPILER_VERSION}"));
}
