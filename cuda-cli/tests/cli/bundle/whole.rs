//! Bundles of crates that know nothing of us: what is in them is checked, and all of it is there.

use std::fs;

use cuda_platform_tests::{Driver, Outcome, Project, assert_contains, write};

use super::{names, start_elsewhere};
use crate::sync::{COMPILER_VERSION, call_nvrtc, stranger};
use crate::{inside, json, read};

fn bundle(project: &Project, options: &str) -> Outcome {
    inside(project, &format!("bundle dist --profile dev {options}"))
}

#[test]
fn it_has_its_libraries_with_or_without_a_sync() {
    let mut project = stranger();
    call_nvrtc(&project);
    for is_synced in [false, true] {
        if is_synced {
            inside(&project, "sync").success();
            project.set(
                "RUSTFLAGS",
                if cfg!(target_arch = "x86_64") {
                    "-Ctarget-feature=+aes"
                } else {
                    "-Ctarget-feature=+aes,+crc"
                },
            );
        }
        let said = bundle(&project, "").success().stdout;
        assert_eq!(said.contains("instructions  aes"), is_synced, "{said}");
        assert_contains(&said, &format!("{} Linux", std::env::consts::ARCH));
        assert_contains(&said, "glibc");
        let ran = start_elsewhere(&project, "stranger").success();
        assert_eq!(ran.stdout, format!("13000 100 false None{COMPILER_VERSION}"));
    }
}

#[test]
fn cudarc_starts_from_one_in_both_of_its_modes() {
    for name in ["cudarc-loading", "cudarc-linking"] {
        let project = Project::fixture(&format!("crates/{name}"));
        bundle(&project, "").success();
        assert_contains(
            start_elsewhere(&project, &format!("uses-{name}")).success(),
            "compiled: true",
        );
    }
}

#[test]
#[ignore = "slow: cubecl has hundreds of dependencies"]
fn full_cubecl_finds_its_headers_in_one() {
    let project = Project::fixture("crates/cubecl");
    assert_contains(bundle(&project, "").success(), "a toolkit in CUDA_PATH");
    bundle(&project, "--all-headers").success();
    assert_contains(start_elsewhere(&project, "uses-cubecl").success(), "compiled: true");
}

#[test]
fn a_program_that_reads_a_variable_for_the_headers_finds_them() {
    let project = stranger();
    project.write(
        "cuda-platform.toml",
        "[crates.stranger]\nneeds = 'nvrtc'\nroot_variables = 'MY_CUDA'",
    );
    project
        .write("src/main.rs", r#"fn main() { print!("{}", std::env::var("MY_CUDA").unwrap()) }"#);
    inside(&project, "sync").success();
    let root = crate::sync::build_and_run(&project);
    assert!(std::path::Path::new(&root).join("include/cuda_runtime.h").exists(), "{root}");
    let mut program = project.command(project.binary("stranger"));
    assert_eq!(Outcome::of(program.env("MY_CUDA", "mine")).stdout, "mine");
    assert_contains(bundle(&project, "").success(), "a toolkit in MY_CUDA");
    bundle(&project, "--all-headers").success();
    assert!(start_elsewhere(&project, "stranger").success().stdout.ends_with("/elsewhere"));
}

/// `libbackend.so` needs `libinner.so`, which needs the shared cudart and the system's libm.
const MAKES_LIBRARIES: &str = r#"fn main() {
    let [nvcc, out, cuda] = ["NVCC", "OUT_DIR", "CUDA_HOME"].map(|it| std::env::var(it).unwrap());
    for (name, needs) in [("inner", "-Xlinker=--no-as-needed,-lm"), ("backend", "-linner")] {
        let mut nvcc = std::process::Command::new(&nvcc);
        nvcc.args(["-shared", "-Xcompiler=-fPIC", "-cudart=shared", "-L", &out, needs]);
        nvcc.arg(format!("-Xlinker=-rpath,{out}:{cuda}/lib64")).arg(format!("{name}.c"));
        assert!(nvcc.arg("-o").arg(format!("{out}/lib{name}.so")).status().unwrap().success());
    }
    println!("cargo::rustc-link-search={out}\ncargo::rustc-link-lib=backend");
    println!("cargo::rustc-link-arg=-Wl,-rpath,{out}");
}"#;

#[test]
fn the_builds_own_libraries_are_followed_to_the_end_and_tests_come_too() {
    let project = stranger();
    project.write("build.rs", MAKES_LIBRARIES);
    let inner = "int cudaRuntimeGetVersion(int *); int inner() { int v; cudaRuntimeGetVersion(&v); return v; }";
    project.write("inner.c", inner);
    project.write("backend.c", "int inner(); int backend() { return inner(); }");
    let main = r#"unsafe extern "C" { safe fn backend() -> i32; }
        fn main() { print!("{}", backend()) }
        #[test] fn it() { assert_eq!(backend(), 13000) }"#;
    project.write("src/main.rs", main);
    assert_contains(bundle(&project, "--tests").success(), "libm.so.6");
    let dist = project.dir().join("dist");
    assert_eq!(
        names(&dist.join("lib")),
        ["libbackend.so", "libcudart.so", "libcudart.so.13", "libinner.so"]
    );
    assert_eq!(start_elsewhere(&project, "stranger").success().stdout, "13000");
    let test = names(&dist).into_iter().find(|name| name.starts_with("stranger-")).unwrap();
    assert_contains(start_elsewhere(&project, &test).success(), "1 passed");
    let found = json(&inside(&project, "inspect --json dist").success());
    let run_paths =
        found["files"].as_array().unwrap().iter().flat_map(|it| it["run_path"].as_array().unwrap());
    assert!(run_paths.clone().count() >= 4);
    assert!(
        run_paths.into_iter().all(|dir| dir.as_str().unwrap().starts_with("$ORIGIN")),
        "{found}"
    );
}

/// It compiles one file for each word of `archs.txt`, and nothing that is there already.
const COMPILES_EACH: &str = r#"fn main() {
    let [nvcc, out, told] = ["NVCC", "OUT_DIR", "CUDA_COMPUTE_CAP"].map(|it| std::env::var(it).unwrap());
    let mut code = String::new();
    for word in std::fs::read_to_string("archs.txt").unwrap().split(' ') {
        let (arch, file) = (word.replace("told", &told), format!("{out}/{word}.fatbin"));
        let args = ["-fatbin", &format!("-gencode=arch=compute_{arch},code=sm_{arch}"), "k.cu", "-o", &file];
        assert!(std::fs::exists(&file).unwrap() || std::process::Command::new(&nvcc).args(args).status().unwrap().success());
        code += &format!("std::hint::black_box(include_bytes!({file:?}));");
    }
    std::fs::write(out + "/code.rs", format!("fn main() {{ {code} }}")).unwrap();
}"#;

#[test]
fn it_reports_the_code_that_is_there_and_fails_where_a_gpu_would_have_none() {
    let mut project = stranger();
    project.install(&Driver::new("13.0", &[80]));
    project.write("build.rs", COMPILES_EACH);
    project.write("k.cu", "__global__ void k() {}");
    project.write("src/main.rs", r#"include!(concat!(env!("OUT_DIR"), "/code.rs"));"#);
    project.write("cuda-platform.toml", "crates.stranger.single_arch = true");
    project.write("archs.txt", "told");
    inside(&project, "sync").success();
    project.cargo("build").success();
    let said = bundle(&project, "").success().stdout;
    assert!(said.contains("sm_120") && !said.contains("sm_75"), "{said}");
    start_elsewhere(&project, "stranger").success();

    project.set("CUDA_PLATFORM_ARCHS", "80,90");
    project.write("archs.txt", "told 90a");
    assert_contains(bundle(&project, "").success().stderr, "stranger has code for sm_90a alone");
    let good = fs::read(project.dir().join("dist/stranger")).unwrap();

    project.write("cuda-platform.toml", "");
    let refused = bundle(&project, "").failure();
    assert_contains(refused, "stranger has code for sm_80 alone, which does not load on sm_90");
    assert!(fs::read(project.dir().join("dist/stranger")).unwrap() == good);
}

#[test]
fn a_file_that_it_did_not_write_is_never_deleted_or_replaced() {
    let project = stranger();
    let dist = project.dir().join("dist");
    for name in ["a", "b", "c"] {
        project.write(format!("src/bin/{name}.rs"), "fn main() {}");
    }
    for is_of_last_release in [false, true] {
        bundle(&project, "--bin a --bin c").success();
        if is_of_last_release {
            write(&dist.join(".cuda-platform-bundle"), "bundle-1\na\nc\n");
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
        write(&dist.join("a"), "mine");
        assert_contains(bundle(&project, "--bin a").failure(), "is not from an earlier bundle");
        bundle(&project, "--bin b").success();
        assert_eq!(read(dist.join("a")), "mine");
        assert!(dist.join("b").exists() && !dist.join("c").exists());
        start_elsewhere(&project, "b").success();
        fs::remove_file(dist.join("a")).unwrap();
    }
}
