//! Typed kernels in builds without CUDA, and the signature file that serves those.

use std::fs;

use cuda_platform_tests::{Machine, Project, assert_contains, typed};

use crate::{calling, check};

#[test]
fn docs_rs_shows_the_gpu_api_with_no_toolkit_and_no_download() {
    let mut project = typed::example(Machine::bare());
    let home = project.own_home();
    project.set("DOCS_RS", "1").set("RUSTDOCFLAGS", "-D warnings");
    project.cargo("doc --no-deps --all-features").success();
    assert!(!home.exists());
    let page = |path: &str| fs::read_to_string(project.target().join("doc/scale/gpu").join(path));
    assert_contains(page("kernels/ops/struct.Module.html").unwrap(), "id=\"method.scale\"");
    assert_contains(page("kernels/ops/struct.Params.html").unwrap(), "factor");
    assert_contains(page("kernels/ops/constant.BLOCK.html").unwrap(), "128");
    assert_contains(page("kernels/sum/fn.launch_sum.html").unwrap(), "total");

    let call = "use std::ptr::*; fn main() { let _ = unsafe {
        scale::gpu::kernels::sum::launch_sum(Default::default(), null(), 0, null_mut(), null_mut()) }; }";
    project.write("src/bin/call.rs", call);
    let called = project.cargo("run --all-features");
    assert_contains(&called, "panicked at src/bin/call.rs");
    assert_contains(
        called,
        "`launch_sum` cannot be called: the program was built without CUDA, since DOCS_RS asks",
    );
}

#[test]
fn docs_rs_shows_an_api_that_has_the_runtime_crates_handles() {
    let mut project = typed::project(Machine::bare());
    let home = project.own_home();
    project.set("DOCS_RS", "1").set("RUSTDOCFLAGS", "-D warnings");
    project.write("kernels/ops.cu", "__global__ void k() {}");
    project.write(
        "src/lib.rs",
        "use cuda_platform::sys::{cublas::*, driver::*};
         pub fn sum(handle: cublasHandle_t, stream: CUstream) { unsafe { cublasDestroy(handle) }; }",
    );
    project.cargo("doc --no-deps --features cuda-platform/cublas,cuda-platform/driver").success();
    assert!(!home.exists());
    let page = fs::read_to_string(project.target().join("doc/typed/fn.sum.html")).unwrap();
    ["cublasHandle_t", "CUstream"].iter().for_each(|name| assert_contains(&page, name));
}

#[test]
fn a_real_build_notices_a_signature_file_that_is_out_of_date() {
    let mut project = typed::example(Machine::bare());
    project.set("CUDA_PLATFORM_PREBUILT", "false");
    let build = |project: &Project| project.cargo("build --all-features");
    let fresh = build(&project).success();
    assert!(!fresh.stderr.contains("warning"), "{fresh}");

    let header = fs::read_to_string(project.dir().join("kernels/params.cuh")).unwrap();
    project.write("kernels/params.cuh", header.replace("float offset", "double offset"));
    let stale = build(&project).success();
    assert_contains(
        &stale,
        "kernels/signatures.json is out of date: in kernels/ops.cu, these differ: scale<",
    );
    assert_contains(
        &stale,
        "host/signatures.json is out of date: in host/sum.cu, these differ: launch_sum",
    );

    project.write("kernels/signatures.json", "<<<<<<< ours");
    assert_contains(build(&project).success(), "cannot read the signature file");
    project.set("CUDA_PLATFORM_SOURCE", "none");
    assert_contains(build(&project).failure(), "hint: run `cargo cuda-platform kernels --save`");
}

#[test]
fn a_signature_file_of_version_1_is_fresh_and_serves_a_build_without_cuda() {
    let mut project = typed::project(Machine::bare());
    let source = "struct Params { float factor, offset; };
                  __global__ void scale(Params params, float *values, size_t n) {}";
    project.write("kernels/ops.cu", source);
    let script = fs::read_to_string(project.dir().join("build.rs")).unwrap();
    project.write("build.rs", script.replace("typed()", "signatures(\"cases/signatures-1.json\")"));
    let program = calling("m.scale(l, Params { factor: 1.0, offset: 0.0 }, null_mut::<f32>(), 1);");
    for source in ["auto", "none"] {
        project.set("CUDA_PLATFORM_SOURCE", source);
        let outcome = check(&project, &program).success();
        assert!(!outcome.stderr.contains("warning"), "{outcome}");
    }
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
        ["gimli", "cpp_demangle", "object"].map(|name| tree.contains(name))
    };
    assert_eq!(crates(""), [false; 3]);
    assert_eq!(crates("--features cuda-platform-build/typed"), [true; 3]);
}
