//! What plain nvcc or g++ builds, we build.

use cuda_platform_tests::{assert_contains, write};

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
