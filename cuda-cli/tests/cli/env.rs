//! `env` and `exec`, with other people's tools on a machine that has no CUDA.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::Stdio;

use cuda_platform_tests::{Driver, Machine, Outcome, Project, assert_contains, kept, write};

use crate::{PROGRAM, command, inside, json, link_home, outside};

#[test]
fn a_shell_gets_the_values_whole() {
    let mut machine = Machine::bare();
    machine.resolve(&["kernels"]).unwrap();
    let home = link_home(&mut machine, "it's a home");
    let odd = "/a'b\"c $(touch stolen) `touch stolen`\n-d";
    machine.set("LD_LIBRARY_PATH", odd);
    let dir = tempfile::tempdir().unwrap();
    let script =
        r#"eval "$("$0" env)" && printf '%s|' "$CUDA_HOME" "$LD_LIBRARY_PATH" && nvcc --version"#;
    let printed =
        Outcome::of(machine.command("sh").current_dir(dir.path()).args(["-c", script, PROGRAM]))
            .success();
    let parts: Vec<&str> = printed.stdout.split('|').collect();
    assert!(parts[0].starts_with(home.to_str().unwrap()), "{printed}");
    assert!(parts[1].starts_with(home.to_str().unwrap()), "{printed}");
    assert!(parts[1].ends_with(&format!(":{odd}")), "{printed}");
    assert_contains(parts[2], "release 13.0");
    assert!(!dir.path().join("stolen").exists());
}

#[test]
fn other_tools_get_the_architectures_and_our_own_builds_keep_theirs() {
    let mut machine = Machine::bare();
    machine.install(&Driver::new("13.0", &[90, 80]));
    for list in [None, Some("8.6 9.0+PTX")] {
        list.map(|list| machine.set("TORCH_CUDA_ARCH_LIST", list));
        let variables = json(&outside(&machine, "env --json").success());
        assert_eq!(variables["CUDA_COMPUTE_CAP"], if list.is_some() { "86" } else { "80" });
        assert_contains(&variables["CUDAARCHS"], "90-real");
        let dir = tempfile::tempdir().unwrap();
        let nested = Outcome::of(
            command(&machine, dir.path(), "exec --").args([PROGRAM, "explain", "--json"]),
        );
        let (nested, alone) = (json(&nested), json(&outside(&machine, "explain --json")));
        assert_eq!((&nested["archs"], &nested["root"]), (&alone["archs"], &alone["root"]));
    }
}

#[test]
fn exec_passes_on_arguments_the_status_and_a_signal() {
    let machine = Machine::bare();
    let dir = tempfile::tempdir().unwrap();
    let sh = |script: &str| {
        let mut exec = command(&machine, dir.path(), "exec sh -c");
        exec.args([script, "sh", "--offline", "a b"]);
        exec
    };
    let ended = Outcome::of(&mut sh("printf '%s|' \"$@\"; exit 7"));
    assert_eq!((ended.status.code(), ended.stdout.as_str()), (Some(7), "--offline|a b|"));

    // The program says that it is ready only once `exec` has had time to set its handlers.
    let mut waiting = sh("sleep 1; echo ready; exec sleep 60")
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    BufReader::new(waiting.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    Outcome::of(machine.command("sh").arg("-c").arg(format!("kill {}", waiting.id()))).success();
    assert_eq!(waiting.wait().unwrap().code(), Some(128 + 15));
}

#[test]
fn only_a_compiler_that_exec_runs_itself_has_its_searches_changed() {
    let (machine, dir) = (Machine::bare(), tempfile::tempdir().unwrap());
    write(&dir.path().join("main.c"), PRINTS_VERSION);
    let exec =
        |args: &str| Outcome::of(&mut command(&machine, dir.path(), &format!("exec -- {args}")));
    exec("c++ main.c -lcudart_static").success();
    assert_eq!(exec("./a.out").success().stdout, "13000");
    assert_eq!(exec("printenv CPATH LIBRARY_PATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH").stdout, "");
}

/// The folder of CMake's program, installed from its wheel.
fn cmake(machine: &Machine) -> PathBuf {
    let site = kept("cmake");
    let bin = site.join("cmake/data/bin");
    if !bin.join("cmake").exists() {
        let mut pip = machine.command("pip");
        pip.args([
            "install",
            "--quiet",
            "--upgrade",
            "--no-compile",
            "--only-binary=:all:",
            "cmake<4",
            "--target",
        ]);
        Outcome::of(pip.arg(&site)).success();
    }
    bin
}

fn build_with_cmake(version: &str, lists: &str, source: (&str, &str)) -> String {
    build_with_cmake_on(Machine::bare(), version, lists, source)
}

fn build_with_cmake_on(
    mut machine: Machine,
    version: &str,
    lists: &str,
    source: (&str, &str),
) -> String {
    machine.prepend("PATH", &cmake(&machine));
    machine.set("CUDA_PLATFORM_VERSION", version).set("CUDA_PLATFORM_ARCHS", "80");
    let dir = tempfile::tempdir().unwrap();
    write(
        &dir.path().join("CMakeLists.txt"),
        format!("cmake_minimum_required(VERSION 3.24)\n{lists}"),
    );
    write(&dir.path().join(source.0), source.1);
    for args in ["cmake -B out", "cmake --build out"] {
        let with = if lists.contains("nvml") { "--with nvml" } else { "" };
        Outcome::of(&mut command(&machine, dir.path(), &format!("exec {with} -- {args}")))
            .success();
    }
    // CMake gives the program a run path, as it does with an installed toolkit.
    Outcome::of(&mut machine.command(dir.path().join("out/app"))).success().stdout
}

const PRINTS_VERSION: &str = "#include <cuda_runtime_api.h>\n\
                              #include <stdio.h>\n\
                              int main() { int version = 0; cudaRuntimeGetVersion(&version); \
                              printf(\"%d\", version); }\n";

#[test]
#[ignore = "needs make and micromamba"]
fn tools_cmake_finds_the_toolkit() {
    let lists = "project(app C)\n\
                 find_package(CUDAToolkit REQUIRED)\n\
                 add_executable(app main.c)\n\
                 target_link_libraries(app CUDA::cudart)\n";
    assert_eq!(build_with_cmake("13.0", lists, ("main.c", PRINTS_VERSION)), "13000");
    assert_eq!(build_with_cmake("12.9", lists, ("main.c", PRINTS_VERSION)), "12090");
    let with_nvml = format!("{lists}target_link_libraries(app CUDA::nvml CUDA::cuda_driver)\n");
    assert_eq!(build_with_cmake("13.0", &with_nvml, ("main.c", PRINTS_VERSION)), "13000");
}

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "slow: CMake tests two compilers; needs make and micromamba"]
fn full_cmake_links_the_managed_compilers_objects_with_the_machines_libraries() {
    let lists = "project(app CXX CUDA)\n\
                 file(WRITE main.cpp \"void run(); int main() { run(); }\")\n\
                 add_library(kernels STATIC run.cu)\n\
                 add_executable(app main.cpp)\n\
                 target_link_libraries(app kernels)\n";
    let source = "#include <iostream>\nvoid run() { std::cout << __VERSION__; }\n";
    let mut machine = Machine::bare();
    machine.set("CUDA_PLATFORM_HOST_COMPILER", "managed");
    assert_eq!(build_with_cmake_on(machine, "13.0", lists, ("run.cu", source)), "11.4.0");
}

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "needs micromamba"]
fn tools_other_tools_nvcc_gets_the_flags_that_the_managed_compiler_needs() {
    let mut machine = Machine::bare();
    machine.set("CUDA_PLATFORM_HOST_COMPILER", "managed").set("CUDA_PLATFORM_VERSION", "13.0");
    let dir = tempfile::tempdir().unwrap();
    write(&dir.path().join("a.cu"), "double grow(double x) { return exp(x); }\n");
    let compile = "exec -- nvcc -c -Xcompiler=-O2,-ffast-math a.cu";
    Outcome::of(&mut command(&machine, dir.path(), compile)).success();
    // Without them it calls `__exp_finite`, which the machine's glibc no longer lets programs link.
    let symbols = Outcome::of(machine.command("nm").arg("-u").arg(dir.path().join("a.o")));
    assert_contains(symbols.success().stdout, " U exp\n");
}

#[test]
#[ignore = "slow: CMake tests the compiler several times"]
fn full_cmake_compiles_cuda() {
    let lists = "project(app CUDA)\nadd_executable(app main.cu)\n";
    let source = format!("__global__ void kernel() {{}}\n{PRINTS_VERSION}");
    assert_eq!(build_with_cmake("13.0", lists, ("main.cu", &source)), "13000");
    assert_eq!(build_with_cmake("12.9", lists, ("main.cu", &source)), "12090");
}

#[test]
#[ignore = "slow: builds cudarc, cudaforge and their dependencies"]
fn full_crates_that_know_nothing_of_us_build() {
    let mut project = Project::empty_on(Machine::bare());
    project.write(
        "Cargo.toml",
        r#"[package]
name = "stranger"
edition = "2024"
[dependencies]
cudarc = { version = "0.19", default-features = false, features = ["std", "nvrtc", "dynamic-loading", "cuda-version-from-build-system"] }
[build-dependencies]
cudaforge = "0.1"
cc = "1"
"#,
    );
    project.write(
        "build.rs",
        r#"fn main() {
    cudaforge::KernelBuilder::new().source_files(vec!["src/fill.cu"]).build_ptx().unwrap();
    cc::Build::new().cuda(true).file("src/host.cu").compile("host");
}"#,
    );
    project.write("src/fill.cu", "extern \"C\" __global__ void fill(int *x) { *x = 1; }");
    project.write(
        "src/host.cu",
        "extern \"C\" int version() { int v = 0; cudaRuntimeGetVersion(&v); return v; }",
    );
    project.write(
        "src/main.rs",
        r#"unsafe extern "C" { safe fn version() -> i32; }
fn main() {
    let ptx = cudarc::nvrtc::compile_ptx("extern \"C\" __global__ void late() {}").unwrap();
    println!("{}{}cudart {}", include_str!(concat!(env!("OUT_DIR"), "/fill.ptx")), ptx.to_src(), version());
}"#,
    );
    assert!(!project.cargo("build").status.success(), "it builds without our help");
    project.prepend("PATH", std::path::Path::new(env!("CARGO")).parent().unwrap());
    let ran = inside(&project, "exec --with nvrtc -- cargo run").success();
    for part in [".entry fill", ".entry late", "cudart 13000"] {
        assert_contains(&ran.stdout, part);
    }
}

#[test]
fn the_sanitizer_comes_with_a_managed_toolkit_and_is_whole() {
    let outcome = outside(&Machine::bare(), "exec --with sanitizer -- compute-sanitizer --version");
    assert_contains(outcome.success(), "Compute Sanitizer");
    let toolkit = Machine::bare().resolve(&["kernels", "sanitizer"]).unwrap().toolkit.unwrap();
    assert_eq!(toolkit.version().release.to_string(), "13.0");
    assert!(toolkit.root().join("compute-sanitizer/TreeLauncherSubreaper").is_file());
}

#[test]
fn nvcc_under_exec_has_the_headers_that_are_asked_for_and_says_how_to_get_others() {
    let machine = Machine::bare();
    let source = machine.path("k.cu");
    cuda_platform_tests::write(
        &source,
        "#include <nvml.h>\n#include <cutlass/util/command_line.h>\n",
    );
    let compile = |with: &str| {
        let output = machine.path("k.ptx");
        let nvcc = format!("nvcc -ptx {} -o {}", source.display(), output.display());
        outside(&machine, &format!("exec --with {with} -- {nvcc}"))
    };
    assert_contains(compile("nvml").failure(), "hint: give `--with cutlass` to");
    compile("nvml,cutlass").success();
    cuda_platform_tests::write(&source, "#include <nvToolsExt.h>\n");
    assert_contains(compile("nvml").failure(), "the header is <nvtx3/nvToolsExt.h>");
    let named = outside(&machine, "exec --with cutlass -- printenv CUTLASS_DIR").success().stdout;
    assert!(std::path::Path::new(named.trim()).join("include/cute/tensor.hpp").is_file());
}
