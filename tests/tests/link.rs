//! `link`, `link_static` and `emit_rpath`, for C++ that calls the libraries itself.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use cuda_platform_core::{Component, Linkage};
use cuda_platform_tests::installs::{CONDA_CREATE, installed};
use cuda_platform_tests::{
    Driver, HOST, Machine, Outcome, Project, archive, assert_contains, shared_library, write,
};

/// Unlike the linker that rustc may default to, it cares about the order of libraries.
const GNU_LD: &str = "arg:-fuse-ld=bfd";

/// Writes the C++ that defines `answer`, and returns the step that compiles it.
fn compile(project: &Project, name: &str, declarations: &str, body: &str) -> String {
    project.write(name, format!("{declarations}\nextern \"C\" int answer() {{ {body} }}\n"));
    format!("compile:{}", project.dir().join(name).display())
}

fn steps(project: &mut Project, wrapper: &str, program: &str) {
    project.set("STEPS_wrapper", wrapper).set("STEPS_linking", program);
}

fn run_alone(project: &Project) -> Outcome {
    Outcome::of(Command::new(project.binary("linking")).env_clear())
}

fn dynamic_section(project: &Project) -> String {
    Outcome::of(Command::new("readelf").arg("-d").arg(project.binary("linking"))).success().stdout
}

#[test]
fn cpp_calls_real_libraries_from_wheels() {
    let mut project = Project::fixture("linking");
    project.set("CUDA_PLATFORM_VERSION", "13.0");
    let toolkit = project.resolve(&["_bindings", "curand", "nvrtc"]).unwrap().toolkit.unwrap();
    project.set("CUDA_PLATFORM_ROOT", toolkit.root());
    // NVRTC opens its builtins by name when it compiles.
    let caller = compile(
        &project,
        "real.cpp",
        "#include <curand.h>\n#include <nvrtc.h>",
        r#"nvrtcProgram program; int curand = 0, runtime = 0;
        if (nvrtcCreateProgram(&program, "__global__ void k() {}", 0, 0, 0, 0)) return -1;
        if (nvrtcCompileProgram(program, 0, 0)) return -2;
        if (curandGetVersion(&curand) || curand != CURAND_VERSION) return -3;
        return cudaRuntimeGetVersion(&runtime) ? -4 : runtime;"#,
    );

    // A dependency links them. Another crate's folder, searched first, has files of the same names.
    let decoys = project.path("decoys");
    for name in ["libcurand.so", "libcurand.so.10", "libcudart_static.a"] {
        write(&decoys.join(name), "not a library");
    }
    let wrapper = format!("search:{} {caller} link:curand link:nvrtc rpath", decoys.display());
    steps(&mut project, &wrapper, "");
    assert_eq!(project.cargo("run").success().stdout, "13000\n");
    assert!(!dynamic_section(&project).contains("PATH"), "cargo passed a run path on");

    steps(&mut project, &wrapper, "rpath");
    project.cargo("build").success();
    assert_eq!(run_alone(&project).success().stdout, "13000\n");

    // The program's own script may link before it compiles.
    steps(&mut project, "", &format!("{GNU_LD} link:curand link:nvrtc {caller} rpath"));
    project.cargo("build").success();
    assert_eq!(run_alone(&project).success().stdout, "13000\n");

    steps(&mut project, "", "static:curand");
    assert_contains(project.cargo("build").failure(), "has no libcurand_static.a");
    steps(&mut project, "", "link:cufft");
    assert_contains(project.cargo("build").failure(), "hint: turn on the `cufft` feature");
    steps(&mut project, "", "link:cuda");
    assert_contains(project.cargo("build").failure(), "wheels have no stub");
    for name in ["cubals", "nvcc"] {
        steps(&mut project, "", &format!("link:{name}"));
        assert_contains(project.cargo("build").failure(), "cannot link");
    }
}

/// A toolkit whose cuBLAS answers 100 in its shared form. Its archives each call the next and add
/// a digit of their own.
fn made_up_toolkit(project: &mut Project, has_culibos: bool) -> PathBuf {
    let root = project.path(format!("cuda, {has_culibos}"));
    write(&root.join("include/cuda.h"), "#define CUDA_VERSION 12040\n");
    let lib = root.join("lib64");
    shared_library(&lib.join("libcudart.so.12"), "", &[]);
    let lt = lib.join("libcublasLt.so.12");
    shared_library(&lt, "int lt(void) { return 100; }", &[]);
    shared_library(
        &lib.join("libcublas.so.12"),
        "int lt(void); int blas(void) { return lt(); }",
        &[&lt],
    );

    let chained = |file: &str, name: &str, digit: u32, next: &str| {
        let source =
            format!("int {next}(void); int {name}(void) {{ return {next}() * 10 + {digit}; }}");
        archive(&lib.join(file), &source);
    };
    chained("libcublas_static.a", "blas", 1, "lt");
    chained("libcublasLt_static.a", "lt", 2, if has_culibos { "os" } else { "rt" });
    if has_culibos {
        chained("libculibos.a", "os", 3, "rt");
    }
    archive(&lib.join("libcudart_static.a"), "int rt(void) { return 4; }");
    project.set("CUDA_PLATFORM_ROOT", &root);
    lib
}

#[test]
fn npp_is_linked_with_its_parts_and_nvml_from_beside_the_driver() {
    let mut project = Project::fixture("linking");
    let lib = made_up_toolkit(&mut project, true);
    write(&lib.with_file_name("include/npp.h"), "");
    let library = Component::Npp.row().library.as_ref().unwrap();
    for stem in library.parts.iter().chain([&library.stem]) {
        let source = format!("int {stem}(void) {{ return {}; }}", stem.len());
        shared_library(&lib.join(format!("lib{stem}.so.12")), &source, &[]);
    }
    let declarations = "extern \"C\" int nppc(), nppial(), nvmlInit_v2();";
    let caller =
        compile(&project, "npp.cpp", declarations, "return nppc() + nppial() + nvmlInit_v2();");
    steps(&mut project, &format!("{caller} link:npp link:nvml"), "");
    assert_contains(project.cargo("build").failure(), "has no stub of NVML");

    let nvml = project.install(&Driver::new("12.4", &[90])).with_file_name("libnvidia-ml.so.1");
    shared_library(&nvml, "int nvmlInit_v2(void) { return 100; }", &[]);
    assert_eq!(project.cargo("run").success().stdout, "110\n");
}

#[test]
fn archives_are_linked_in_order_with_and_without_culibos() {
    let mut project = Project::fixture("linking");
    let caller = compile(&project, "blas.cpp", "extern \"C\" int blas();", "return blas();");
    // A library that was asked for earlier must still follow its user.
    steps(&mut project, &format!("{caller} static:cublaslt static:cublas"), GNU_LD);
    for (has_culibos, expected) in [(true, "4321\n"), (false, "421\n")] {
        let lib = made_up_toolkit(&mut project, has_culibos);
        project.cargo("build").success();
        assert_eq!(run_alone(&project).success().stdout, expected);
        assert!(!dynamic_section(&project).contains("libcu"));
        fs::remove_file(lib.join("libcublasLt_static.a")).unwrap();
    }
    steps(&mut project, "", "static:cublas");
    assert_contains(project.cargo("build").failure(), "has no libcublasLt_static.a");
}

#[test]
fn static_cudnn_is_refused_without_sending_the_user_to_another_channel() {
    let mut project = Project::fixture("linking");
    let lib = made_up_toolkit(&mut project, true);
    let version = "#define CUDNN_MAJOR 9\n#define CUDNN_MINOR 1\n#define CUDNN_PATCHLEVEL 0\n";
    for header in ["cudnn.h", "cudnn_version.h"] {
        write(&lib.with_file_name("include").join(header), version);
    }
    for name in ["libcudnn.so.9", "libnvrtc.so.12"] {
        shared_library(&lib.join(name), "", &[]);
    }
    steps(&mut project, "", "static:cudnn");
    assert_contains(project.cargo("build").failure(), "hint: use `link`: from 8.3 on, cuDNN is");
}

#[test]
fn stubs_serve_linking_and_never_running() {
    let mut project = Project::fixture("linking");
    let lib = made_up_toolkit(&mut project, true);
    let stubs = lib.join("stubs");
    let stub = Driver::stub().write_to(&project.path("stub"));
    shared_library(&stubs.join("libcublas.so"), "int blas(void) { return -1; }", &[]);
    fs::copy(stub, stubs.join("libcuda.so")).unwrap();
    let caller = compile(
        &project,
        "driver.cpp",
        "extern \"C\" int blas(), cuDriverGetVersion(int *);",
        "int version; return cuDriverGetVersion(&version) ? -1 : version + blas();",
    );
    steps(&mut project, "", &format!("{caller} link:cuda link:cublas rpath"));
    project.cargo("build").success();
    let dynamic = dynamic_section(&project);
    assert_contains(&dynamic, "[libcuda.so.1]");
    assert_contains(&dynamic, &format!("{}]", lib.display()));
    assert!(!dynamic.contains("stubs"), "{dynamic}");

    // The machine that runs it has a driver. Cargo's own folders come before it on the path.
    let driver = project.install(&Driver::new("12.4", &[90]));
    assert_eq!(project.cargo("run").success().stdout, "12140\n");
    let mut alone = Command::new(project.binary("linking"));
    alone.env_clear().env("LD_LIBRARY_PATH", driver.parent().unwrap());
    assert_eq!(Outcome::of(&mut alone).success().stdout, "12140\n");
}

#[test]
fn cargo_run_finds_a_dependencys_libraries_with_a_build_directory() {
    let mut project = Project::fixture("linking");
    made_up_toolkit(&mut project, true);
    let caller = compile(&project, "blas.cpp", "extern \"C\" int blas();", "return blas();");
    steps(&mut project, &format!("{caller} link:cublas"), "");
    let (build_dir, target_dir) = (project.target().to_owned(), project.path("target"));
    project.set("CARGO_BUILD_BUILD_DIR", &build_dir).set("CARGO_TARGET_DIR", target_dir);
    let ran = project.cargo("run");
    // Other tests build in this directory, and must not find made-up libraries there.
    for name in ["libcublas.so.12", "libcublasLt.so.12"] {
        let _ = fs::remove_file(build_dir.join("debug/deps").join(name));
    }
    assert_eq!(ran.success().stdout, "100\n");
}

#[test]
fn a_c_program_links_a_staticlib_with_the_libraries_that_rustc_lists_less_our_prefix() {
    let mut project = Project::fixture("linking");
    project.set("CUDA_PLATFORM_VERSION", "13.0");
    let toolkit = project.resolve(&[]).unwrap().toolkit.unwrap();
    let body = "int version = 0; cudaRuntimeGetVersion(&version); return version;";
    let caller = compile(&project, "version.cpp", "#include <cuda_runtime_api.h>", body);
    steps(&mut project, &format!("{caller} link:runtime"), "");
    let built =
        project.cargo("rustc -p wrapper --crate-type staticlib -- --print native-static-libs");
    let built = built.success().stderr.replace("-lcuda_platform_", "-l");
    let libraries = built.lines().find_map(|line| line.split_once("native-static-libs: "));

    project.write("main.c", "int answer(void); int main(void) { return answer() != 13000; }");
    let mut cc = Command::new("cc");
    cc.current_dir(project.dir()).arg("main.c").arg(project.binary("libwrapper.a"));
    cc.args(toolkit.lib_dirs().iter().map(|dir| format!("-L{}", dir.display())));
    Outcome::of(cc.args(libraries.unwrap().1.split_whitespace())).success();
    Outcome::of(&mut Command::new(project.dir().join("a.out"))).success();
}

#[test]
fn a_static_program_is_not_given_the_static_cudart_unasked() {
    let mut machine = Machine::bare();
    assert_eq!(machine.resolve(&[]).unwrap().cudart, Some(Linkage::Static));
    machine.set("CARGO_CFG_TARGET_FEATURE", "crt-static,sse2");
    assert_eq!(machine.resolve(&[]).unwrap().cudart, Some(Linkage::Shared));
}

#[test]
fn a_static_program_is_refused() {
    let mut project = Project::fixture("linking");
    made_up_toolkit(&mut project, true);
    // With `--target`, the flag leaves build scripts as they are.
    project.set("RUSTFLAGS", "-Ctarget-feature=+crt-static");
    for step in ["link:cublas", "static:cublas"] {
        steps(&mut project, step, "");
        let refused = project.cargo(&format!("build --target {HOST}")).failure();
        assert_contains(refused, "hint: remove `-C target-feature=+crt-static`");
    }
}

#[test]
#[ignore = "slow: downloads zig, which then compiles its C++ library"]
fn full_zigbuild_links_archives_and_kernels_for_an_older_glibc() {
    let zig = installed(
        "zigbuild",
        "pip install --no-compile --target \"$DIR\" cargo-zigbuild==0.24.1 ziglang==0.17.1",
    );
    let mut project = Project::fixture("kernels");
    project.set("CUDA_PLATFORM_VERSION", "13.0").set("CUDA_PLATFORM_ARCHS", "80");
    project.prepend("PATH", &zig.join("bin")).set("PYTHONPATH", &zig);
    project.set("CARGO_ZIGBUILD_CACHE_DIR", zig.join("cache"));
    project.set("ZIG_GLOBAL_CACHE_DIR", zig.join("cache"));
    // Each library names cudart.
    project.write("plan.txt", "file :: a.cu | static_lib :: a | file :: b.cu | static_lib :: b");
    for name in ["a", "b"] {
        let source = "static __global__ void k() {}
            extern \"C\" int NAME() { k<<<1, 1>>>(); return cudaGetLastError() != cudaSuccess; }";
        project.write(format!("{name}.cu"), source.replace("NAME", name));
    }
    project.write(
        "src/main.rs",
        r#"unsafe extern "C" { safe fn a() -> i32; safe fn b() -> i32; }
        fn main() { print!("{}", a() + b()) }"#,
    );
    let mut build = project.command(zig.join("bin/cargo-zigbuild"));
    build.current_dir(project.dir()).args(["zigbuild", "--target", &format!("{HOST}.2.28")]);
    Outcome::of(&mut build).success();
    let program = project.target().join(HOST).join("debug/kernels");
    let ran = Outcome::of(Command::new(&program).env_clear().env("CUDA_VISIBLE_DEVICES", ""));
    assert_eq!(ran.success().stdout, "2");
    let versions = Outcome::of(Command::new("readelf").arg("-V").arg(program)).success().stdout;
    assert!(versions.contains("GLIBC_2.2") && !versions.contains("GLIBC_2.34"), "{versions}");
}

#[test]
#[ignore = "slow: needs micromamba, and downloads 600 MB"]
fn full_static_cufft_gets_its_device_link_and_needs_no_nvjitlink() {
    let script = format!(
        "{CONDA_CREATE} cuda-version=13.1 cuda-nvcc-tools cuda-nvcc-dev_linux-64 cuda-cudart-dev \
         cuda-cudart-static libcufft-dev libcufft-static
        pip install --no-deps --target \"$DIR/wheel\" 'nvidia-cuda-culibos==13.1.*'
        cp \"$DIR\"/wheel/nvidia/cu13/lib/* \"$DIR/lib\""
    );
    let prefix = installed("static-cufft-13.1", &script);
    let mut project = Project::fixture("linking");
    project.set("CUDA_PLATFORM_ROOT", prefix);
    let caller = compile(
        &project,
        "fft.cpp",
        "#include <cufft.h>",
        "cufftHandle plan; int version = 0;
        if (!cufftPlan1d(&plan, 8, CUFFT_C2C, 1)) cufftDestroy(plan);
        return !cufftGetVersion(&version) && version == CUFFT_VERSION;",
    );
    for (archs, linker) in [("80,90", GNU_LD), ("compute_90", "")] {
        project.set("CUDA_PLATFORM_ARCHS", archs);
        steps(&mut project, &format!("{caller} static:cufft"), linker);
        project.cargo("build").success();
        assert_eq!(run_alone(&project).success().stdout, "1\n");
    }
}
