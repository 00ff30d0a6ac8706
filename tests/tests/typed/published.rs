//! Typed kernels in builds without CUDA, and the signature file that serves those.

use std::fs;

use cuda_platform_tests::{Machine, Project, assert_contains, repo, typed};

use crate::{calling, check};

/// The example library as a crate of its own.
fn library() -> Project {
    let mut project = Project::empty_on(Machine::bare());
    let example = repo().join("examples/scale");
    for file in cuda_platform_core::files::walk(&example).unwrap() {
        project.write(&file, fs::read(example.join(&file)).unwrap());
    }
    let manifest = fs::read_to_string(example.join("Cargo.toml")).unwrap();
    let own = manifest.lines().filter(|line| !line.contains("workspace") && *line != "[lints]");
    let manifest = Vec::from_iter(own).join("\n").replace("../..", "@REPO@");
    project.write("Cargo.toml", manifest.replace("[package]", "[package]\nedition = \"2024\""));
    project.set("CUDA_PLATFORM_ARCHS", "90");
    project
}

#[test]
fn docs_rs_shows_the_gpu_api_with_no_toolkit_and_no_download() {
    let mut project = library();
    let home = project.own_home();
    project.set("DOCS_RS", "1").set("RUSTDOCFLAGS", "-D warnings");
    let gpu = fs::read_to_string(project.dir().join("src/gpu.rs")).unwrap();
    let with_cublas = "/// Sums.\n\
        pub fn sum(handle: cuda_platform::sys::cublas::cublasHandle_t) {\n\
            unsafe { cuda_platform::sys::cublas::cublasDestroy(handle) };\n}";
    project.write("src/gpu.rs", gpu + with_cublas);
    project.cargo("doc --no-deps --features cuda,cuda-platform/cublas").success();
    assert!(!home.exists());
    let page = |path: &str| fs::read_to_string(project.target().join("doc/scale/gpu").join(path));
    assert_contains(page("struct.Scaler.html").unwrap(), "CUstream");
    assert_contains(page("fn.sum.html").unwrap(), "cublasHandle_t");
    assert_contains(page("kernels/ops/struct.Module.html").unwrap(), "id=\"method.scale\"");
    assert_contains(page("kernels/ops/struct.Params.html").unwrap(), "factor");
}

#[test]
fn a_real_build_notices_a_signature_file_that_is_out_of_date() {
    let mut project = library();
    let build = |project: &Project| project.cargo("build --features cuda");
    let fresh = build(&project).success();
    assert!(!fresh.stderr.contains("warning"), "{fresh}");

    let source = fs::read_to_string(project.dir().join("kernels/ops.cu")).unwrap();
    project.write("kernels/ops.cu", source.replace("float offset", "double offset"));
    let stale = "kernels/signatures.json is out of date: in kernels/ops.cu, these differ: scale";
    assert_contains(build(&project).success(), stale);

    project.write("kernels/signatures.json", "<<<<<<< ours");
    assert_contains(build(&project).success(), "cannot read the signature file");
    project.set("CUDA_PLATFORM_SOURCE", "none");
    assert_contains(build(&project).failure(), "hint: run `cargo cuda-platform kernels --save`");
}

#[test]
fn a_source_that_limits_leave_out_keeps_its_methods_and_a_cached_build_compiles_nothing() {
    let project = typed::project(Machine::bare());
    project.write("kernels/ops.cu", "struct P { WIDE n; };\n__global__ void k(P p) {}");
    project.write("kernels/more.cu", "struct Q { int n; };\n__global__ void k(Q q) {}");
    project.write(
        "build.rs",
        r#"fn main() -> cuda_platform_build::Result<()> {
            let cuda = cuda_platform_build::configure()?;
            let mut kernels = cuda.kernels();
            kernels.dir("kernels").min_arch("ops.cu", "100").define_for(">=100", "WIDE", "double");
            kernels.flags(["-Xptxas", "-O3", "-dopt=on", "-lineinfo"]);
            println!("cargo::warning=compiled {}.", kernels.typed().fatbin()?.compiled);
            Ok(())
        }"#,
    );
    check(&project, &calling("m.k(l, P { n: 1_f64 });")).success();
    project.cargo("clean --package typed").success();
    assert_contains(project.cargo("build").success(), "compiled 0.");
}

#[test]
fn without_the_feature_nothing_joins_the_build_graph() {
    let project = Project::fixture("bare");
    let crates = |features: &str| {
        let tree = project.cargo(&format!("tree --prefix none {features}")).success().stdout;
        ["gimli", "cpp_demangle"].map(|name| tree.contains(name))
    };
    assert_eq!(crates(""), [false; 2]);
    assert_eq!(crates("--features cuda-platform-build/typed"), [true; 2]);
}
