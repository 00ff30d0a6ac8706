//! What is built for which architectures, and whether it will load.

use cuda_platform_build::Tool;
use cuda_platform_build::internal::compile_fatbin;
use cuda_platform_tests::{Driver, Machine, Outcome, assert_contains};

use crate::script::{KERNEL, Script, toolkit};

/// The kind (1 for PTX, 2 for a cubin) and the architecture of each image in a fatbin.
pub fn images(fatbin: &[u8]) -> Vec<(usize, usize)> {
    let number = |at: usize, size: usize| {
        fatbin[at..at + size].iter().rev().fold(0, |number, byte| number << 8 | usize::from(*byte))
    };
    assert_eq!(number(0, 4), 0xBA55_ED50);
    let (mut at, mut found) = (number(6, 2), Vec::new());
    while at < fatbin.len() {
        found.push((number(at, 2), number(at + 28, 4)));
        at += number(at + 4, 4) + number(at + 8, 8);
    }
    found
}

/// Many kernels that share functions, so that there is something to split.
pub fn many_kernels() -> String {
    let kernel = |n| {
        format!(
            "extern \"C\" __global__ void k{n}(float *x, int n) {{ for (int i = 0; i < n; i++) \
             x[i] = f(x[i + {n}]); }}\n"
        )
    };
    (0..24).map(kernel).fold(
        "__device__ float f(float x) { return sinf(x) / (x + 1); }\n".to_owned(),
        |code, kernel| code + &kernel,
    )
}

#[test]
fn suffixes_are_kept_and_limits_apply_to_each_file() {
    let mut script = Script::new();
    script.write("k/any.cu", KERNEL);
    script.write("k/bf16.cu", format!("#if __CUDA_ARCH__ < 800\n#error too old\n#endif\n{KERNEL}"));
    script.set("CUDA_PLATFORM_ARCHS", "7.5;90a-real;100f-real;12.0+PTX;86(80)");
    let outcome = script
        .run(
            "dir :: k | min_arch :: bf16.cu :: 80 | min_arch :: typo.cu :: 80 | exclude_archs :: \
             86 | fatbin",
        )
        .success();
    assert_contains(
        &outcome,
        "built any: sm_75 sm_90a sm_100f sm_120 compute_120\n\
         built bf16: sm_90a sm_100f sm_120 compute_120\n",
    );
    assert_contains(
        &outcome,
        "warning=the pattern \"typo.cu\" of `min_arch` matches no kernel source",
    );
    assert_eq!(
        images(&script.output("any.fatbin")),
        [(2, 75), (2, 90), (2, 100), (2, 120), (1, 120)]
    );

    script.run("dir :: k | min_arch :: bf16.cu :: 80 | ptx | file :: k/any.cu | cubin").success();
    assert_contains(script.text("any.ptx"), ".target sm_75");
    assert_contains(script.text("bf16.ptx"), ".target sm_80");
    ["86", "90a", "100f"].iter().for_each(|arch| {
        assert_contains(script.text(&format!("any.sm_{arch}.cubin")), &format!("-arch sm_{arch} "))
    });
}

#[test]
fn a_fatbin_is_what_nvcc_would_make_from_the_same_flags() {
    let mut script = Script::new();
    script.write("a.cu", many_kernels());
    script.set("CUDA_PLATFORM_ARCHS", "90a-real");
    let nvcc = script.resolve(&["kernels"]).unwrap().toolkit.unwrap().tool(Tool::Nvcc).unwrap();
    // With a `split-compile` of the user's we add none, which a cubin would record.
    let flags = [
        "--split-compile=1",
        "--use_fast_math",
        "-maxrregcount=24",
        "-Xptxas=-O1",
        "-Xfatbin=-compress-all",
    ];
    script.run(&format!("file :: a.cu | flag :: {} | fatbin", flags.join(" | flag :: "))).success();
    let mut direct = Machine::command(&script, nvcc);
    Outcome::of(direct.current_dir(&script.dir).args(flags).args([
        "-fatbin",
        "-gencode=arch=compute_90a,code=sm_90a",
        "a.cu",
    ]))
    .success();
    assert!(script.output("a.fatbin") == std::fs::read(script.dir.join("a.fatbin")).unwrap());
}

#[test]
fn device_code_is_for_debugging_only_on_request() {
    let mut script = Script::new();
    script.set("PROFILE", "debug").set("DEBUG", "true");
    script.write(
        "a.cu",
        "constexpr int one(int x) { return x; }\n__global__ void k(int *x) { *x = one(*x); }",
    );
    script.run("file :: a.cu | cubin").success();
    assert!(!script.text("a.sm_80.cubin").contains(".debug_info"));
    script.run("file :: a.cu | device_debug | cubin").success();
    assert!(script.text("a.sm_80.cubin").contains(".debug_info"));
    assert_contains(
        script.run("file :: a.cu | strict_constexpr | cubin").failure(),
        "calling a constexpr __host__ function",
    );
}

#[test]
#[ignore = "needs micromamba, for the nvcc of CUDA 12"]
fn tools_code_that_would_not_load_stops_the_build() {
    let mut script = Script::new();
    script.write("a.cu", KERNEL);
    script.install(&Driver::new("12.4", &[86]));
    script.set("CUDA_PLATFORM_ROOT", toolkit("12.9")).unset("CUDA_PLATFORM_ARCHS");
    assert_contains(script.run("file :: a.cu | fatbin").success(), "built a: sm_86 compute_86");
    let message = "kernels built as compute_86 would not load on sm_86: driver 12.4 cannot read \
                   the PTX of CUDA 12.9";
    let outcome = script.run("file :: a.cu | ptx").failure();
    assert_contains(&outcome, message);
    assert_contains(&outcome, "hint: call `fatbin()` in place of `ptx()`");

    script.set("CUDA_PLATFORM_VERSION", "12.9");
    assert_contains(
        script.run("file :: a.cu | ptx").success(),
        &format!("cargo:warning={message}"),
    );
    script
        .set("CUDA_PLATFORM_DRIVER", "12.4")
        .set("CUDA_PLATFORM_ARCHS", "portable")
        .unset("LD_LIBRARY_PATH");
    assert_contains(
        script.run("file :: a.cu | ptx").failure(),
        "driver 12.4 cannot read the PTX of CUDA 12.9",
    );
    script.set("CUDA_PLATFORM_DRIVER", "12.9").set("CUDA_PLATFORM_ARCHS", "90a,120");
    assert_contains(
        script.run("file :: a.cu | ptx").failure(),
        "compute_90a would not load on sm_120",
    );
}

#[test]
fn a_tool_can_compile_a_kernel_without_cargo() {
    let mut machine = Machine::bare();
    let selection = machine.set("CUDA_PLATFORM_ARCHS", "80").resolve(&["kernels"]).unwrap();
    let file =
        compile_fatbin(&selection, &machine.env(), "probe", KERNEL, &machine.path("new")).unwrap();
    assert_eq!(images(&std::fs::read(file).unwrap()), [(2, 80), (1, 80)]);
}
