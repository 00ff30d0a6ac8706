//! How a program finds its libraries, shown with a made-up toolkit whose libraries tell their copy.
//!
//! It calls itself CUDA 14, so that no real library on this machine has one of its sonames.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use cuda_platform_tests::{Outcome, Project, assert_contains, shared_library, write};

const CUSPARSE_H: &str = "
    typedef enum { CUSPARSE_STATUS_SUCCESS, CUSPARSE_STATUS_NOT_INITIALIZED, \
                          CUSPARSE_STATUS_NOT_SUPPORTED = 10 } cusparseStatus_t;
    extern const int CUSPARSE_VARIABLE;
    cusparseStatus_t cusparseCopy(int *copy);
    cusparseStatus_t cusparseNewer(void);
    int cusparseNoStatus(void);";

const CUDNN_H: &str = "
    typedef enum { CUDNN_STATUS_SUCCESS, CUDNN_STATUS_NOT_INITIALIZED = 1001 } cudnnStatus_t;
    cudnnStatus_t cudnnCopy(int *copy);";

/// A library's major need not be CUDA's.
const CUSPARSE: &str = "libcusparse.so.77";
const NVJITLINK: &str = "libnvJitLink.so.14";

/// Writes the toolkit's libraries, with no run paths and no unversioned links. cuSPARSE reports
/// its own copy in the tens and that of the nvJitLink it got in the units.
fn write_libraries(dir: &Path, copy: u32) {
    for name in ["cudart", "nvrtc", "cublas", "cublasLt"] {
        shared_library(&dir.join(format!("lib{name}.so.14")), "", &[]);
    }
    let nvjitlink = dir.join(NVJITLINK);
    shared_library(&nvjitlink, &format!("int jit(void) {{ return {copy}; }}"), &[]);
    let source = format!(
        "int jit(void); const int CUSPARSE_VARIABLE = 42;
        int cusparseCopy(int *copy) {{ *copy = 10 * {copy} + jit(); return 0; }}"
    );
    shared_library(&dir.join(CUSPARSE), &source, &[&nvjitlink]);
}

/// Writes a cuDNN that opens a sibling by name, which depends on one that sorts after it.
fn write_cudnn(dir: &Path, copy: u32) {
    let graph = dir.join("libcudnn_graph.so.99");
    shared_library(&graph, &format!("int graph(void) {{ return {copy}; }}"), &[]);
    shared_library(
        &dir.join("libcudnn_cnn.so.99"),
        "int graph(void); int cnn(void) { return graph(); }",
        &[&graph],
    );
    let source = r#"#include <dlfcn.h>
        int cudnnCopy(int *copy) {
            void *sibling = dlopen("libcudnn_cnn.so.99", RTLD_NOW);
            if (!sibling) return 5;
            *copy = ((int (*)(void))dlsym(sibling, "cnn"))();
            return 0;
        }"#;
    shared_library(&dir.join("libcudnn.so.99"), source, &[]);
}

/// A program that was built against copy 1 of the libraries.
struct Program {
    project: Project,
    toolkit: PathBuf,
    file: PathBuf,
}

impl Program {
    fn build() -> Self {
        let mut project = Project::fixture("loading");
        // None of this may be taken for Rust or for an option.
        let toolkit = project.path("cuda \"14\", $x\\");
        for (name, text) in [
            ("cuda.h", "#define CUDA_VERSION 14000"),
            ("cuda_runtime_api.h", "#define CUDART_VERSION 14000"),
            ("cusparse.h", CUSPARSE_H),
            ("cudnn.h", CUDNN_H),
            ("cudnn_version.h", "#define CUDNN_MAJOR 99\n#define CUDNN_MINOR 0"),
        ] {
            write(&toolkit.join("include").join(name), format!("{text}\n"));
        }
        for name in ["nvJitLink.h", "nvrtc.h", "cublas_v2.h", "cublasLt.h"] {
            write(&toolkit.join("include").join(name), "");
        }
        write_libraries(&toolkit.join("lib64"), 1);
        write_cudnn(&toolkit.join("lib64"), 1);
        project.set("CUDA_PLATFORM_ROOT", &toolkit);
        project.cargo("build").success();
        let file = project.path("app/loading");
        fs::create_dir_all(project.path("app")).unwrap();
        fs::hard_link(project.binary("loading"), &file).unwrap();
        Self { project, toolkit, file }
    }

    /// Takes `steps` with only these variables.
    fn run(&self, steps: &str, variables: &[(&str, &Path)]) -> Outcome {
        Outcome::of(
            Command::new(&self.file)
                .env_clear()
                .envs(variables.iter().copied())
                .args(steps.split(' ')),
        )
    }

    /// The copies of cuSPARSE and nvJitLink, and that of cuDNN.
    #[track_caller]
    fn assert_copies(&self, variables: &[(&str, &Path)], [cusparse, cudnn]: [u32; 2]) {
        let expected =
            format!("CUSPARSE_STATUS_SUCCESS(0) {cusparse}\nCUDNN_STATUS_SUCCESS(0) {cudnn}\n");
        assert_eq!(self.run("cusparse cudnn", variables).success().stdout, expected);
    }
}

#[test]
fn one_place_serves_all_libraries_in_the_order_of_the_search() {
    let program = Program::build();
    let path = |relative| program.project.path(relative);
    program.assert_copies(&[], [11, 1]);

    // Part of a set beside the program is passed over, and a whole one is taken.
    write_libraries(&path("app/lib"), 2);
    fs::rename(path("app/lib").join(NVJITLINK), path("aside")).unwrap();
    program.assert_copies(&[], [11, 1]);
    fs::rename(path("aside"), path("app/lib").join(NVJITLINK)).unwrap();
    program.assert_copies(&[], [22, 1]);
    program.assert_copies(&[("CUDA_PLATFORM_ROOT", &program.toolkit)], [11, 1]);

    // This environment also has a newer major, with one soname in common.
    let wheels = path("venv/lib/python3.12/site-packages/nvidia");
    write_libraries(&wheels.join("cu14/lib"), 3);
    write_cudnn(&wheels.join("cudnn/lib"), 3);
    shared_library(&wheels.join("cu15/lib").join(CUSPARSE), "", &[]);
    program.assert_copies(&[("CUDA_PLATFORM_ROOT", &path("venv"))], [33, 3]);

    // A named root that lacks a library is not made up for from elsewhere.
    let named = program.run("load", &[("CUDA_PLATFORM_ROOT", &path("nowhere"))]).success();
    assert_contains(&named, "nowhere (CUDA_PLATFORM_ROOT): not there");
    assert_contains(&named, "(used by the build): not used");

    fs::remove_dir_all(path("app/lib")).unwrap();
    fs::rename(&program.toolkit, path("moved")).unwrap();
    program.assert_copies(&[("CUDA_PLATFORM_ROOT", &path("moved"))], [11, 1]);
    program.assert_copies(&[("LD_LIBRARY_PATH", &path("moved/lib64"))], [11, 1]);
}

#[test]
fn dependencies_and_sublibraries_come_from_the_same_toolkit() {
    let program = Program::build();
    let other = program.project.path("other");
    write_libraries(&other, 9);
    write_cudnn(&other, 9);
    program.assert_copies(&[("LD_LIBRARY_PATH", &other)], [11, 1]);

    // A copy that the process already has cannot be replaced. If it is too old, the error says so.
    let preloaded = other.join(NVJITLINK);
    program.assert_copies(&[("LD_PRELOAD", &preloaded)], [19, 1]);
    shared_library(&preloaded, "", &[]);
    let too_old = program.run("load cusparse", &[("LD_PRELOAD", &preloaded)]).success();
    assert_contains(&too_old, "Err((Unloadable, cannot load libcusparse.so.77 of CUDA 14.0");
    assert_contains(&too_old, "undefined symbol: jit");
    assert_contains(&too_old, &format!("had already loaded {}", preloaded.display()));
    assert_contains(&too_old, "CUSPARSE_STATUS_NOT_INITIALIZED(1) 0");
}

#[test]
fn nothing_is_opened_early_and_what_is_missing_becomes_a_status() {
    let program = Program::build();
    let is_mapped = |steps, name| program.run(steps, &[]).success().stdout.contains(name);
    assert!(!is_mapped("maps", "/libcu") && !is_mapped("maps", "/libnv"));
    assert!(is_mapped("cusparse maps", CUSPARSE) && !is_mapped("cusparse maps", "libcudnn"));

    let output = program.run("newer variable cusparse", &[]).success().stdout;
    assert_eq!(output, "CUSPARSE_STATUS_NOT_SUPPORTED(10)\n42\nCUSPARSE_STATUS_SUCCESS(0) 11\n");
    let panicked = program.run("no-status", &[]);
    assert_contains(&panicked, "panicked at src/main.rs");
    assert_contains(&panicked, "libcusparse.so.77 does not have it");

    fs::remove_dir_all(&program.toolkit).unwrap();
    let gone = program.run("cusparse cudnn load", &[]).success();
    for part in [
        "CUSPARSE_STATUS_NOT_INITIALIZED(1) 0\nCUDNN_STATUS_NOT_INITIALIZED(1001) 0\n",
        "Err((NotFound, cannot load libnvJitLink.so.14 of CUDA 14.0",
        "app (beside the program): not there",
        "lib64 (used by the build): not there",
        "the system's loader: libnvJitLink.so.14: cannot open",
        "hint: set CUDA_PLATFORM_ROOT",
    ] {
        assert_contains(&gone, part);
    }
    assert_contains(program.run("no-status", &[]), "cannot call cusparseNoStatus: cannot load");
}
