//! Other people's build tools work through the front, and find their second build in the cache.

use std::fs;
use std::path::{Path, PathBuf};

use cuda_platform_core::files::walk;
use cuda_platform_nvcc::Cache;
use cuda_platform_tests::installs::installed;
use cuda_platform_tests::{Machine, Outcome, Project, assert_contains};

use super::{KERNEL, Site, images, own_cache};
use crate::{command, read};

/// A kernel, and a host function that uses the CUDA runtime.
fn library(function: &str) -> String {
    format!(
        "__global__ void {function}_kernel(int *x) {{ *x = 1; }}\n\
         extern \"C\" int {function}() {{ int v = 0; cudaRuntimeGetVersion(&v); return v; }}\n"
    )
}

fn pip_installed(name: &str, packages: &str) -> PathBuf {
    installed(
        name,
        &format!("pip install --no-compile --only-binary=:all: --target \"$DIR\" {packages}"),
    )
}

/// Puts CMake and Ninja on `PATH`, from their wheels.
fn use_cmake_and_ninja(machine: &mut Machine) {
    let site = pip_installed("cmake-ninja", "'cmake<4' ninja");
    machine.prepend("PATH", &site.join("bin")).prepend("PATH", &site.join("cmake/data/bin"));
}

/// Runs `build` twice, and asserts that the second run's `commands` compiles were all hits.
#[track_caller]
fn assert_cached_the_second_time(home: &Path, commands: u64, build: impl Fn()) {
    let counts = || {
        build();
        let stats = Cache::at(home).stats();
        (stats.hits, stats.misses)
    };
    let (hits, misses) = counts();
    assert!(misses >= commands, "only {misses} commands went through the cache");
    let again = counts();
    assert!(again.0 >= hits + commands && again.1 == misses, "{:#?}", Cache::at(home).stats());
}

const BUILD_SCRIPT: &str = r#"fn main() {
    let out = std::path::PathBuf::from(std::env::var("OUT_DIR").unwrap());
    let forge = |file: &str| cudaforge::KernelBuilder::new().source_files(vec![file]);
    forge("src/forge_ptx.cu").build_ptx().unwrap();
    forge("src/forge.cu").build_lib(out.join("libforge.a")).unwrap();
    let bindgen = |file: &str| bindgen_cuda::Builder::default().kernel_paths(vec![file]);
    bindgen("src/bindgen_ptx.cu").build_ptx().unwrap();
    bindgen("src/bindgen.cu").arg("-Xcompiler=-fPIC").build_lib(out.join("libbindgen.a"));
    println!("cargo::rustc-link-lib=forge\ncargo::rustc-link-lib=bindgen");
    cc::Build::new().cuda(true).debug(false).file("src/cc.cu").compile("cc");
}"#;

#[test]
fn cudaforge_bindgen_cuda_and_cc() {
    let mut project = Project::empty_on(Machine::bare());
    let home = own_cache(&mut project, "home");
    project.set("CUDA_PLATFORM_ARCHS", "80,90");
    project.write(
        "Cargo.toml",
        "[package]\nname = \"stranger\"\nedition = \"2024\"\n\
         [build-dependencies]\nbindgen_cuda = \"=0.1.6\"\ncc = \"1\"\ncudaforge = \"=0.1.6\"\n",
    );
    project.write("build.rs", BUILD_SCRIPT);
    for name in ["forge", "bindgen", "cc"] {
        project.write(format!("src/{name}.cu"), library(name));
        project.write(format!("src/{name}_ptx.cu"), KERNEL.replace("fill", name));
    }
    project.write(
        "src/main.rs",
        r#"unsafe extern "C" { safe fn forge() -> i32; safe fn bindgen() -> i32; safe fn cc() -> i32; }
        fn main() { print!("{} {} {} {}", forge(), bindgen(), cc(), env!("OUT_DIR")); }"#,
    );
    let run = || {
        let mut exec = command(&project, &project.dir(), "exec --");
        let printed = Outcome::of(exec.args([env!("CARGO"), "run"])).success().stdout;
        PathBuf::from(printed.strip_prefix("13000 13000 13000 ").expect(&printed))
    };
    assert_cached_the_second_time(&home, 5, || {
        project.cargo("clean --package stranger").success();
        run();
    });

    let out = run();
    for name in ["forge", "bindgen"] {
        assert_contains(read(out.join(format!("{name}_ptx.ptx"))), ".target sm_80");
        let code = images(&out.join(format!("lib{name}.a")));
        assert!(["sm_80", "sm_90"].iter().all(|arch| code.contains(&arch.to_string())), "{code:?}");
    }
}

fn cmake(generator: &str) {
    let mut site = Site::new();
    use_cmake_and_ninja(&mut site.machine);
    site.machine.set("CMAKE_GENERATOR", generator);
    site.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.24)\nproject(app CUDA)\n\
         find_package(CUDAToolkit REQUIRED)\nadd_executable(app main.cu \"a part.cu\")\n\
         target_include_directories(app PRIVATE inc)\n",
    );
    site.write("a part.cu", library("version"));
    site.write("inc/value.h", "#define VALUE 1\n");
    site.write(
        "main.cu",
        "#include <cstdio>\n#include <value.h>\nextern \"C\" int version();\n\
         int main() { printf(\"%d %d\", version(), VALUE); }\n",
    );
    let exec = |args: &str| Outcome::of(&mut site.exec(args)).success();
    assert_contains(exec("cmake -B out"), "The CUDA compiler identification is NVIDIA 13.0");
    assert_contains(read(site.path("out/CMakeCache.txt")), site.front().to_str().unwrap());
    assert_cached_the_second_time(&site.home, 2, || {
        exec("cmake --build out --clean-first --parallel 2");
        assert_eq!(exec("out/app").stdout, "13000 1");
    });

    // Only the depfile that the hit wrote can tell the build tool of this header.
    site.write("inc/value.h", "#define VALUE 2\n");
    let rebuilt = exec("cmake --build out").stdout;
    assert!(rebuilt.contains("main.cu") && !rebuilt.contains("part.cu"), "{rebuilt}");
    assert_eq!(exec("out/app").stdout, "13000 2");
}

#[test]
fn cmake_with_ninja() {
    cmake("Ninja");
}

#[test]
#[ignore = "needs make"]
fn tools_cmake_with_make() {
    cmake("Unix Makefiles");
}

#[test]
#[ignore = "slow: downloads PyTorch, 3 GB, and needs Python's headers"]
fn full_pytorchs_extension_builder() {
    let mut site = Site::new();
    use_cmake_and_ninja(&mut site.machine);
    site.machine.set("PYTHONPATH", pip_installed("torch", "torch==2.11.0 setuptools"));
    let out = site.path("out");
    site.machine.set("TORCH_CUDA_ARCH_LIST", "8.0").set("TORCH_EXTENSIONS_DIR", out);
    site.write(
        "extension.cu",
        library("version")
            + "#include <torch/library.h>\n\
               TORCH_LIBRARY(extension, m) { m.def(\"version\", [] { return int64_t(version()); }); }\n",
    );
    site.write(
        "build.py",
        "import torch.utils.cpp_extension as builder, torch\n\
         builder.load('extension', ['extension.cu'], is_python_module=False)\n\
         print(torch.ops.extension.version())\n",
    );
    assert_cached_the_second_time(&site.home, 1, || {
        let _ = fs::remove_dir_all(site.path("out"));
        assert_eq!(Outcome::of(&mut site.exec("python3 build.py")).success().stdout, "13000\n");
    });
    let built = walk(&site.path("out")).unwrap();
    let object = built.iter().find(|file| file.ends_with("extension.cuda.o")).unwrap();
    assert_eq!(images(&site.path("out").join(object)), ["sm_80"]);
}
