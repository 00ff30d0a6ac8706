//! What crates need when they are ported from other builders.

use cuda_platform_tests::{Project, assert_contains, write_script};

use crate::script::{KERNEL, Script};

#[test]
fn a_macro_is_defined_for_its_architectures_only() {
    let mut script = Script::new();
    script.write(
        "k.cu",
        "#if defined(__CUDA_ARCH__) ? (__CUDA_ARCH__ < 800) != defined(OLD) : HOST != defined(OLD)
         #error OLD is wrong
         #endif
         #if __CUDA_ARCH__ == 1000
         static_assert(sizeof(NEW) == sizeof \"a, $b\", \"\");
         #elif defined(NEW)
         #error NEW is wrong
         #endif",
    );
    let plan = |host: &str, output: &str| {
        format!(
            "file :: k.cu | define :: HOST :: {host} | define_for :: <80 :: OLD :: 1 | \
             define_for :: blackwell :: NEW :: \"a, $b\" | {output}"
        )
    };
    for (archs, host) in [("75, 80, 100", "0"), ("75", "1")] {
        script.set("CUDA_PLATFORM_ARCHS", archs);
        script.run(&plan(host, "static_lib :: k")).success();
    }
    script.run(&plan("1", "fatbin")).success();
    assert_contains(script.run(&plan("0", "static_lib :: k")).failure(), "OLD is wrong");
    let bad = script.run("file :: k.cu | define_for :: =<80 :: A :: 1 | ptx").failure();
    assert_contains(bad, "`define_for` cannot use \"=<80\"");
}

#[test]
fn a_file_that_limits_leave_out_of_a_library_is_named() {
    let mut script = Script::new();
    script.write("wmma.cu", KERNEL);
    let plan = "file :: wmma.cu | min_arch :: wmma.cu :: 90 | static_lib :: moe";
    assert_contains(script.run(plan).success(), "warning=wmma.cu is not in the library moe");
    script.unset("CUDA_PLATFORM_ROOT").set("CUDA_PLATFORM_SOURCE", "none");
    assert!(!script.run(plan).success().stdout.contains("warning"));
}

#[test]
fn cc_compiles_and_links_with_the_chosen_nvcc() {
    let mut project = Project::fixture("kernels");
    project.write(
        "build.rs",
        "fn main() -> cuda_platform_build::Result<()> {
             let mut build = cuda_platform_build::configure()?.cc_build()?.unwrap();
             Ok(build.file(\"k.cu\").compile(\"k\"))
         }",
    );
    project.write(
        "k.cu",
        "#if defined(__CUDACC_DEBUG__) || __CUDA_ARCH_LIST__ != 890\n#error wrong options\n#endif
         __global__ void k() {}
         extern \"C\" int release() { int v; k<<<1, 1>>>(); cudaRuntimeGetVersion(&v); return CUDART_VERSION; }",
    );
    project.write(
        "src/main.rs",
        "unsafe extern \"C\" { safe fn release() -> i32; }\nfn main() { print!(\"{}\", release()) }",
    );
    // This compiler does not work without the flag that comes with it.
    let compiler = project.path("c++");
    let refusal = r#"case "$*" in *--sysroot=/*) ;; *k.cu*) exit 9;; esac"#;
    write_script(&compiler, &format!("{refusal}\nexec c++ \"$@\""));
    project.set("CUDA_PLATFORM_HOST_COMPILER", format!("{} --sysroot=/", compiler.display()));
    project.set("CUDA_PLATFORM_ARCHS", "89");
    assert_eq!(project.cargo("run").success().stdout, "13000");
}

#[test]
fn a_missing_header_gets_the_name_of_its_feature() {
    let script = Script::new();
    for (header, feature) in [
        ("curand_kernel.h", "curand"),
        ("nvtx3/nvToolsExt.h", "nvtx"),
        ("cuda_profiler_api.h", "profiler"),
        ("nvml.h", "nvml"),
        ("cute/tensor.hpp", "cutlass"),
    ] {
        script.write("k.cu", format!("#include <{header}>\n"));
        let hint = format!("hint: turn on the `{feature}` feature of cuda-platform-build");
        assert_contains(script.run("file :: k.cu | ptx").failure(), &hint);
    }
}

#[test]
fn a_header_that_no_feature_would_bring_gets_its_own_remedy() {
    let script = Script::new();
    for (header, hint) in [
        ("nvToolsExt.h", "hint: from CUDA 12.9 on the header is <nvtx3/nvToolsExt.h>"),
        ("nvfunctional", "hint: wheels lack <nvfunctional>"),
    ] {
        script.write("k.cu", format!("#include <{header}>\n"));
        assert_contains(script.run("file :: k.cu | ptx").failure(), hint);
    }
}
