//! What plain nvcc or g++ builds, we build.

use cuda_platform_core::list;
use cuda_platform_tests::{Machine, assert_contains, write};

use crate::outputs::images;
use crate::script::{KERNEL, Script};

#[test]
fn nvccs_own_threads_can_be_asked_for() {
    let mut script = Script::new();
    script.set("CUDA_PLATFORM_ARCHS", "8.0,9.0+PTX").set("CUDA_PLATFORM_CACHE_LIMIT", "0");
    script.write("a.cu", KERNEL);
    for (variable, flag) in [("--threads 4", "-w"), ("", "-t0")] {
        script.set("NVCC_APPEND_FLAGS", variable);
        script.run(&format!("file :: a.cu | flag :: {flag} | fatbin")).success();
        assert_eq!(images(&script.output("a.fatbin")), [(2, 80), (2, 90), (1, 90)]);
    }
}

#[test]
fn a_cpp_file_is_plain_cpp_unless_a_flag_says_otherwise() {
    let script = Script::new();
    script.write(
        "host.cpp",
        "#include <thrust/complex.h>\n\
         #if defined(__NVCC__) || defined(__CUDACC__)\n#error taken for CUDA\n#endif\n\
         double length() { return thrust::abs(thrust::complex<double>(3, 4)); }",
    );
    script.write("device.cpp", KERNEL);
    let plan = "file :: host.cpp | static_lib :: host \
                | file :: device.cpp | flag :: -x | flag :: cu | static_lib :: device";
    assert_eq!(script.compiles(plan), 2);
    assert!(script.text("cuda-platform-archives/libhost.a").contains("_Z6lengthv"));
    assert!(script.text("cuda-platform-archives/libdevice.a").contains("sm_80"));
}

#[test]
fn another_toolkit_on_cpath_does_not_replace_our_headers() {
    let mut script = Script::new();
    let other = script.path("other/include");
    for header in ["cub/version.cuh", "thrust/version.h", "cuda/std/version", "cuda_fp16.h"] {
        write(&other.join(header), "#error from another toolkit");
    }
    write(&other.join("own.h"), "#define OWN 1");
    script.set("CPATH", other);
    let headers = ["cub/version.cuh", "thrust/version.h", "cuda_fp16.h", "own.h"];
    let includes = headers.map(|name| format!("#include <{name}>\n")).concat();
    script.write("a.cu", includes + &crate::script::storing("CUB_MAJOR_VERSION * 1000 + OWN"));
    script.run("file :: a.cu | ptx").success();
    assert_contains(script.text("a.ptx"), "3001");
}

#[test]
fn architectures_in_nvccs_variables_are_built() {
    let mut script = Script::new();
    script.write("a.cu", crate::script::storing("VALUE"));
    let plan = "file :: a.cu | fatbin | file :: a.cu | ptx | file :: a.cu | static_lib :: a";
    script.set("NVCC_APPEND_FLAGS", "-gencode arch=compute_120,code=sm_120 -DVALUE=7001");
    assert_contains(script.run(plan).success(), "built a: sm_80 sm_120 compute_80\n");
    assert_contains(script.text("a.ptx"), "7001");

    script.unset("CUDA_PLATFORM_ARCHS").unset("NVCC_APPEND_FLAGS");
    script.set("NVCC_PREPEND_FLAGS", "-DVALUE=7002 -arch=sm_89");
    script.run(plan).success();
    assert_eq!(images(&script.output("a.fatbin")), [(2, 89), (1, 89)]);
    script.set("NVCC_PREPEND_FLAGS", "-gencode=arch=compute_90,code=lto_90");
    assert_contains(
        script.run(plan).failure(),
        "cannot use the architectures in NVCC_PREPEND_FLAGS",
    );
}

#[test]
fn architectures_in_nvccs_variables_steer_the_choice_of_a_toolkit() {
    let mut machine = Machine::bare();
    machine.set("NVCC_APPEND_FLAGS", "-gencode arch=compute_120,code=sm_120");
    let selection = machine.resolve(&["kernels"]).unwrap();
    assert_eq!(format!("{} {}", selection.tag(), list(&selection.targets)), "13.0 sm_120");
    machine.set("NVCC_APPEND_FLAGS", "-arch=sm_70").set("CUDA_PLATFORM_VERSION", "13.0");
    assert_contains(machine.resolve(&["kernels"]).unwrap_err(), "NVCC_APPEND_FLAGS");
}
