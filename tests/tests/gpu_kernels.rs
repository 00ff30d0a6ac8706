//! Kernels that we built give right results on a GPU.

use std::path::PathBuf;

use cuda_platform_tests::{
    Machine, Outcome, Project, assert_contains, candle, kept, prebuilt, repo,
};

fn run_example(name: &str, archs: &str) -> Outcome {
    let mut cargo = Machine::real().set("CUDA_PLATFORM_ARCHS", archs).command(env!("CARGO"));
    cargo.current_dir(repo()).args(["run", "--locked", "--package", name]);
    Outcome::of(cargo.env("CARGO_TARGET_DIR", kept("target-kernel-examples"))).success()
}

#[test]
#[ignore = "needs a GPU"]
fn the_examples_run() {
    assert_contains(run_example("cub-sum", "native"), "the sum is 500000500000");
    // The last leaves the driver only the fatbin's PTX.
    for archs in ["native", "portable", "compute_75"] {
        assert_contains(run_example("cudarc-saxpy", archs), "saxpy is right for 1000 values");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn relocatable_code_calls_across_files_and_launches_kernels() {
    let mut project = Project::fixture_on(Machine::real(), "kernels");
    project.write("plan.txt", "dir :: lib | relocatable | static_lib :: mixed");
    project.write("lib/twice.cu", "__device__ int twice(int x) { return 2 * x; }");
    project.write(
        "lib/launch.cu",
        "__device__ int twice(int);
         __device__ int value = 21;
         __global__ void child() { value = twice(value); }
         __global__ void parent() { child<<<1, 1>>>(); }
         extern \"C\" int launch() {
             int result = 0;
             parent<<<1, 1>>>();
             cudaError_t status = cudaMemcpyFromSymbol(&result, value, sizeof result);
             return status ? -status : result;
         }",
    );
    project.write(
        "src/main.rs",
        "unsafe extern \"C\" { safe fn launch() -> i32; }\nfn main() { print!(\"{}\", launch()) }",
    );
    for cudart in ["static", "shared"] {
        project.set("CUDA_PLATFORM_CUDART", cudart);
        assert_eq!(project.cargo("run").success().stdout, "42", "{cudart} cudart");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn candle_agrees_with_the_cpu() {
    let outcome = candle(&Machine::real(), &["check"]).success();
    // Five kernels from fatbins, the same from PTX, and one from the static library.
    assert_eq!(outcome.stdout.matches(" is right").count(), 11, "{outcome}");
}

#[test]
#[ignore = "needs a GPU"]
fn a_device_linked_image_loads_and_runs() {
    let mut project = Project::fixture_on(Machine::real(), "runtime");
    project.write("k/twice.cu", "__device__ int twice(int x) { return 2 * x; }");
    project.write(
        "k/launch.cu",
        "__device__ int twice(int);
         __global__ void child(int *out) { out[threadIdx.x] = twice(threadIdx.x); }
         extern \"C\" __global__ void fill(int *out) { if (!threadIdx.x) child<<<1, 4>>>(out); }",
    );
    project.set("CUDA_PLATFORM_ARCHS", "native");
    for format in ["fatbin", "cubin"] {
        let call = format!("configure()?.kernels().dir(\"k\").relocatable(true).{format}()");
        project.write(
            "build.rs",
            format!("use cuda_platform_build::*;\nfn main() -> Result<()> {{ {call}.map(drop) }}"),
        );
        let steps = "context=0 load=launch function=fill launch";
        let run = project.cargo(&format!("run --no-default-features -- {steps}")).success();
        assert_contains(run, "result [0, 2, 4, 6]");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn relocatable_code_runs_in_a_program_of_several_crates() {
    let project = Project::fixture_on(Machine::real(), "relocatable");
    assert_eq!(project.cargo("run").success().stdout, "left 11, right 22, own 111");
}

/// A program with a fatbin and a Thrust library, from CUDA 12.9 and the managed compiler.
fn managed_program() -> PathBuf {
    prebuilt("managed-12.9", || {
        let mut project = Project::fixture("thrust");
        project.set("CUDA_PLATFORM_HOST_COMPILER", "managed").set("CUDA_PLATFORM_VERSION", "12.9");
        project.set("CUDA_PLATFORM_ARCHS", "80,90");
        project.cargo("build").success();
        project.keep("thrust", "managed-12.9")
    })
}

#[test]
#[ignore = "builds a program for a GPU test, with micromamba"]
fn prebuild_with_the_managed_compiler() {
    let said = Outcome::of(&mut Machine::bare().command(managed_program())).success();
    assert_contains(said, "CUDA 12.9, gcc 11.4.0");
}

#[test]
#[ignore = "needs a GPU"]
fn code_from_the_managed_compiler_gives_right_results() {
    let said = Outcome::of(&mut Machine::real().command(managed_program())).success();
    assert_contains(said, "CUDA 12.9, gcc 11.4.0\non the host: 1 2 3\non the GPU: 2 4 6\n");
}
