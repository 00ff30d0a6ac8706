//! compute-sanitizer from a managed toolkit, on a GPU.

use cuda_platform_tests::{Machine, Outcome, assert_contains, typed};

#[test]
#[ignore = "needs a GPU of compute capability 9.0, and pip"]
fn the_sanitizer_finds_a_planted_fault_with_its_source_line() {
    let mut project = typed::project(Machine::real());
    let script = std::fs::read_to_string(project.dir().join("build.rs")).unwrap();
    project.write("build.rs", script.replace(".typed()", ".typed().flag(\"-lineinfo\")"));
    project
        .write("kernels/ops.cu", "__global__ void fill(int *x) {\n\n    x[threadIdx.x] = 1;\n}\n");
    project.write(
        "src/main.rs",
        "fn main() {
             let context = cudarc::driver::CudaContext::new(0).unwrap();
             let (ops, stream) = (typed::theirs::ops::Module::load(&context), context.default_stream());
             let mut x = stream.alloc_zeros::<i32>(31).unwrap();
             unsafe { ops.as_ref().unwrap().fill(&stream, typed::theirs::Launch::new(1, 32), &mut x) }.unwrap();
             let _ = stream.synchronize();
         }",
    );
    project.cargo("build").success();

    project.set("CUDA_PLATFORM_SOURCE", "managed");
    let exec = |args: &[&str]| {
        let mut exec = project.command(env!("CARGO_BIN_EXE_cargo-cuda-platform"));
        exec.current_dir(project.dir()).env("CARGO", env!("CARGO"));
        Outcome::of(exec.args(["exec", "--with", "sanitizer", "--"]).args(args))
    };
    assert_contains(
        exec(&["sh", "-c", "realpath $(command -v compute-sanitizer)"]).success(),
        "store-v1",
    );
    let outcome = exec(&["compute-sanitizer", project.binary("typed").to_str().unwrap()]);
    assert_contains(&outcome, "Invalid __global__ write of size 4");
    assert_contains(&outcome, "ops.cu:3");
}
