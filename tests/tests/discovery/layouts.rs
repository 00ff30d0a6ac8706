//! One test for each way in which a toolkit is laid out.

use std::os::unix::fs::symlink;

use cuda_platform_build::internal::Directive;
use cuda_platform_build::internal::testing::link_search;
use cuda_platform_build::{Component, Tool};
use cuda_platform_tests::{assert_contains, write, write_script};

use crate::tree::{Tree, files, found, machine};

const WINDOWS: &str = "x86_64-pc-windows-msvc";
const ARM: &str = "aarch64-unknown-linux-gnu";

fn cudnn_header(major: u32, minor: u32) -> String {
    format!(
        "#define CUDNN_MAJOR {major}\n#define CUDNN_MINOR {minor}\n#define CUDNN_PATCHLEVEL 2\n"
    )
}

#[test]
fn nvidias_installer() {
    let (machine, system) = machine();
    let root = system.join("usr/local/cuda-12.4");
    let target = root.join("targets/x86_64-linux");
    Tree::of("12.4")
        .headers(&target.join("include"))
        .cudart(&target.join("lib"))
        .nvcc(&root.join("bin"));
    symlink("targets/x86_64-linux/include", root.join("include")).unwrap();
    symlink("targets/x86_64-linux/lib", root.join("lib64")).unwrap();
    files(
        &root,
        "extras/CUPTI/include/cupti.h extras/CUPTI/lib64/libcupti.so.12 \
         nvvm/libdevice/libdevice.10.bc",
    );
    files(&target, "lib/stubs/libcuda.so");
    write(
        &root.join("version.json"),
        r#"{"cuda": {"name": "CUDA SDK", "version": "12.4.1"}, "cuda_nvcc": {"version": "12.4.131"}}"#,
    );

    let toolkit = found(&machine, &["kernels", "cupti"]);
    assert_eq!(toolkit.version().to_string(), "12.4.1");
    assert!(toolkit.tool(Tool::Libdevice).is_ok() && !toolkit.has(Component::Cublas));
    assert_contains(toolkit.tool(Tool::Nvdisasm).unwrap_err(), "turn on the `tools` feature");
    let folders = [target.join("lib"), root.join("extras/CUPTI/lib64"), target.join("lib/stubs")];
    assert_eq!(link_search(&toolkit), folders.map(Directive::LinkSearch));
}

#[test]
fn debian() {
    let (mut machine, system) = machine();
    let libraries = system.join("usr/lib/x86_64-linux-gnu");
    Tree::of("11.8")
        .headers(&system.join("usr/include"))
        .cudart(&libraries)
        .nvcc(&system.join("usr/bin"));
    files(
        &system,
        "usr/lib/cuda/version.txt usr/lib/nvidia-cuda-toolkit/libdevice/libdevice.10.bc \
         usr/include/cublasLt.h",
    );
    files(&libraries, "libcudart.so.12 libcublasLt.so.11 libcublasLt.so.12 libcudart_static.a");

    let selection = machine
        .set("CUDA_HOME", system.join("usr/lib/cuda"))
        .resolve(&["kernels", "cublaslt"])
        .unwrap();
    let toolkit = selection.toolkit.unwrap();
    assert_eq!(toolkit.library(Component::CublasLt).unwrap(), libraries.join("libcublasLt.so.11"));
    assert!(toolkit.tool(Tool::Libdevice).is_ok());
    assert_eq!(
        link_search(&toolkit),
        [],
        "a system folder must not go ahead of other crates' folders"
    );
    assert_contains(&selection.notes[0], "usr/lib/cuda, which was passed over: is not a toolkit");
}

#[test]
fn arch_with_cudnn_in_the_system_folders() {
    let (mut machine, system) = machine();
    let root = system.join("opt/cuda");
    Tree::of("13.0").standard(&root);
    files(&root, "lib64/libcublas.so.13 lib64/libcublasLt.so.13 lib64/libnvrtc.so.13");
    files(&system, "usr/lib/libcudnn.so.9 usr/lib/libcurand.so.10");
    write(&system.join("usr/include/cudnn_version.h"), cudnn_header(9, 14));

    let toolkit = found(&machine, &["cudnn"]);
    assert_eq!(toolkit.version_of(Component::Cudnn).unwrap().to_string(), "9.14.2");
    assert!(!toolkit.has(Component::Curand), "only add-on libraries may come from outside");

    assert_contains(
        machine.set("CUDA_PLATFORM_CUDNN_VERSION", "8").resolve(&["cudnn"]).unwrap_err(),
        "does not match cudnn_version 8",
    );
    files(&system, "elsewhere/lib/libcudnn.so.8");
    write(&system.join("elsewhere/include/cudnn_version.h"), cudnn_header(8, 9));
    let named = found(machine.set("CUDNN_PATH", system.join("elsewhere")), &["cudnn"]);
    assert_eq!(
        named.library(Component::Cudnn).unwrap(),
        system.join("elsewhere/lib/libcudnn.so.8")
    );
}

#[test]
fn an_addon_library_of_another_major_or_for_newer_gpus_is_refused() {
    let (mut machine, system) = machine();
    let root = system.join("usr/local/cuda");
    Tree::of("12.9").standard(&root);
    files(&root, "lib64/libcublas.so.12 lib64/libcublasLt.so.12 lib64/libnvrtc.so.12");
    files(&system, "usr/lib/x86_64-linux-gnu/libcudnn.so.9");
    write(&system.join("usr/include/x86_64-linux-gnu/cudnn_version.h"), cudnn_header(9, 14));
    let installed = |major| {
        write(
            &system.join("var/lib/dpkg/status"),
            format!("Package: libcudnn9-cuda-{major}\nStatus: install ok installed\n"),
        )
    };

    installed(13);
    assert_contains(machine.resolve(&["cudnn"]).unwrap_err(), "is for CUDA 13");
    installed(12);
    assert!(found(&machine, &["cudnn"]).has(Component::Cudnn));
    assert_contains(
        machine.set("CUDA_PLATFORM_ARCHS", "70").resolve(&["cudnn"]).unwrap_err(),
        "has dropped a GPU",
    );
}

#[test]
fn fedora() {
    let (machine, system) = machine();
    Tree::of("12.9")
        .headers(&system.join("usr/include/cuda"))
        .cudart(&system.join("usr/lib64"))
        .nvcc(&system.join("usr/bin"));
    write(&system.join("usr/lib64/pkgconfig/cuda.pc"), "Cflags: -I/usr/local/cuda/include\n");
    assert_eq!(found(&machine, &["kernels"]).include_dirs()[0], system.join("usr/include/cuda"));
}

#[test]
fn nix() {
    let (mut machine, system) = machine();
    let [nvcc, dev, lib, curand] =
        ["a-cuda_nvcc", "b-cuda_cudart-dev", "c-cuda_cudart-lib", "d-libcurand"]
            .map(|name| system.join("nix/store").join(name));
    Tree::of("12.8").nvcc(&nvcc.join("bin")).headers(&dev.join("include")).cudart(&lib.join("lib"));
    files(&curand, "include/curand.h lib/libcurand.so.10");
    let list = [&nvcc, &dev, &lib, &curand].map(|prefix| prefix.display().to_string()).join(";");
    let toolkit = found(machine.set("CUDAToolkit_ROOT", list), &["kernels", "curand"]);
    assert_eq!(toolkit.lib_dirs(), [lib.join("lib"), curand.join("lib")]);
}

#[test]
fn the_hpc_sdk() {
    let (mut machine, system) = machine();
    let sdk = system.join("opt/nvidia/hpc_sdk/Linux_x86_64/24.5");
    for (release, major) in [("11.8", 11), ("12.4", 12)] {
        Tree::of(release).standard(&sdk.join("cuda").join(release));
        files(
            &sdk.join("math_libs").join(release),
            &format!("include/cublasLt.h lib64/libcublasLt.so.{major}"),
        );
    }
    let expected = sdk.join("math_libs/12.4/lib64/libcublasLt.so.12");
    assert_eq!(
        found(&machine, &["kernels", "cublaslt"]).library(Component::CublasLt).unwrap(),
        expected
    );

    // Its nvcc on PATH is a wrapper, which tells where the real one is.
    write_script(
        &sdk.join("compilers/bin/nvcc"),
        &format!("echo '#$ TOP={}/cuda/11.8/bin/..' >&2", sdk.display()),
    );
    assert_eq!(
        found(machine.prepend("PATH", &sdk.join("compilers/bin")), &["kernels"]).root(),
        sdk.join("cuda/11.8")
    );
    assert_eq!(found(machine.set("CUDA_PLATFORM_ROOT", &sdk), &[]).root(), sdk.join("cuda/12.4"));
}

#[test]
fn cuda_10_2_with_cublas_in_the_system_folders() {
    let (machine, system) = machine();
    Tree::of("10.2").standard(&system.join("usr/local/cuda-10.2"));
    files(
        &system.join("usr"),
        "include/cublas_v2.h include/cublasLt.h lib64/libcublas.so.10 lib64/libcublasLt.so.10",
    );
    assert_eq!(
        found(&machine, &["kernels", "cublas"]).library(Component::Cublas).unwrap(),
        system.join("usr/lib64/libcublas.so.10")
    );
}

#[test]
fn pytorchs_wheels() {
    let (mut machine, system) = machine();
    let site = system.join("venv/lib/python3.12/site-packages");
    Tree::of("13.0")
        .headers(&site.join("nvidia/cu13/include"))
        .cudart(&site.join("nvidia/cu13/lib"));
    files(&site, "nvidia/nccl/lib/libnccl.so.2 nvidia_nccl_cu13-2.28.9.dist-info/RECORD");
    write(
        &site.join("nvidia/nccl/include/nccl.h"),
        "#define NCCL_MAJOR 2\n#define NCCL_MINOR 28\n#define NCCL_PATCH 9\n",
    );
    machine.set("VIRTUAL_ENV", system.join("venv"));
    assert_eq!(
        found(&machine, &["_bindings", "nccl"]).version_of(Component::Nccl).unwrap().to_string(),
        "2.28.9"
    );
    assert_contains(machine.resolve(&["kernels"]).unwrap_err(), "has no nvcc");
}

#[test]
fn windows_12_and_13() {
    let (mut machine, system) = machine();
    let programs = system.join("Program Files");
    let root = |name: &str| programs.join("NVIDIA GPU Computing Toolkit/CUDA").join(name);
    for (name, dlls) in [
        ("v9.2", "bin/cudart64_92.dll"),
        (
            "v12.9",
            "bin/cudart64_12.dll bin/nvrtc64_120_0.dll bin/nvrtc-builtins64_129.dll \
             bin/cublas64_12.dll bin/cublasLt64_12.dll",
        ),
        (
            "v13.0",
            "bin/x64/cudart64_13.dll bin/x64/nvrtc64_130_0.dll bin/x64/cublas64_13.dll \
             bin/x64/cublasLt64_13.dll",
        ),
    ] {
        Tree::of(&name[1..]).headers(&root(name).join("include"));
        files(&root(name), &format!("{dlls} lib/x64/cudart_static.lib"));
    }
    let cudnn = programs.join("NVIDIA/CUDNN/v9.14");
    for (release, folder) in [("12.9", "12.9"), ("13.0", "13.0/x64")] {
        write(&cudnn.join(format!("include/{release}/cudnn_version.h")), cudnn_header(9, 14));
        files(&cudnn, &format!("bin/{folder}/cudnn64_9.dll"));
    }
    machine.set("ProgramFiles", &programs);

    let newest = machine.resolve_for(WINDOWS, &["cudnn"]).unwrap().toolkit.unwrap();
    assert_eq!(
        newest.library(Component::Nvrtc).unwrap(),
        root("v13.0").join("bin/x64/nvrtc64_130_0.dll")
    );
    assert_eq!(newest.library(Component::Cudnn).unwrap(), cudnn.join("bin/13.0/x64/cudnn64_9.dll"));
    let older = machine
        .set("CUDA_PLATFORM_VERSION", "12")
        .resolve_for(WINDOWS, &["cudnn"])
        .unwrap()
        .toolkit
        .unwrap();
    assert_eq!(
        older.library(Component::Runtime).unwrap(),
        root("v12.9").join("bin/cudart64_12.dll")
    );
    assert_eq!(older.library(Component::Cudnn).unwrap(), cudnn.join("bin/12.9/cudnn64_9.dll"));
}

#[test]
fn jetson_is_told_from_an_arm_server() {
    use cuda_platform_select::{Features, Request, Selection};
    let (mut machine, system) = machine();
    let targets = system.join("usr/local/cuda/targets");
    for name in ["x86_64-linux", "sbsa-linux", "aarch64-linux"] {
        Tree::of("12.6")
            .headers(&targets.join(name).join("include"))
            .cudart(&targets.join(name).join("lib"));
    }
    // A cross build must not let this driver lower the release.
    machine.install(&cuda_platform_tests::Driver::new("11.8", &[35]));
    let cross = machine.resolve_for(ARM, &[]).unwrap();
    assert_eq!(
        (cross.driver, cross.toolkit.unwrap().lib_dirs()),
        (None, &[targets.join("sbsa-linux/lib")][..])
    );
    let for_orin = machine.set("CUDA_PLATFORM_ARCHS", "87").resolve_for(ARM, &[]).unwrap();
    assert_eq!(for_orin.toolkit.unwrap().lib_dirs(), [targets.join("aarch64-linux/lib")]);

    files(&system, "etc/nv_tegra_release");
    let env = machine.unset("CUDA_PLATFORM_ARCHS").unset("LD_LIBRARY_PATH").env();
    let on_jetson =
        Selection::make(&Request::gather(&env, Features::default(), ARM, ARM).unwrap(), &|_| {})
            .unwrap();
    assert_eq!(on_jetson.toolkit.unwrap().lib_dirs(), [targets.join("aarch64-linux/lib")]);
    assert_contains(cuda_platform_core::list(on_jetson.targets), "sm_87");
}
