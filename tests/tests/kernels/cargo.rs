//! What needs cargo itself: reruns, job slots, the generated code and linking.

use std::fs::{self, File};
use std::time::SystemTime;

use cuda_platform_tests::{Outcome, Project, repo};

use crate::script::{KERNEL, LOG_SOURCES, launcher, log_overlap, storing, take_log};

pub fn project(plan: &str) -> Project {
    let mut project = Project::fixture("kernels");
    project.set("CUDA_PLATFORM_VERSION", "13.0").set("CUDA_PLATFORM_ARCHS", "80");
    project.write("plan.txt", plan);
    project
}

/// The number of times that cicc ran, as a launcher counts them.
#[track_caller]
fn compiles(project: &Project, command: &str) -> usize {
    project.cargo(command).success();
    take_log(project).len()
}

#[test]
fn only_what_changed_is_compiled() {
    // The store's cache outlives the test, so these kernels must be new to it.
    let plan = format!("dir :: kernels | define :: RUN :: run_{} | fatbin", fastrand::u64(..));
    let own =
        |name: &str, code: &str| format!("namespace RUN {{ __device__ int {name}; }}\n{code}");
    let mut project = project(&plan);
    launcher(&mut project, LOG_SOURCES);
    project.write("kernels/inner/deep.cuh", "#define VALUE 1");
    project.write("kernels/shared.cuh", "#include \"inner/deep.cuh\"");
    for name in ["a", "b"] {
        project.write(
            format!("kernels/{name}.cu"),
            own(name, &format!("#include \"shared.cuh\"\n{}", storing("VALUE"))),
        );
    }
    project.write("kernels/c.cu", own("c", "#include \"../outside.h\""));
    project.write("outside.h", KERNEL);
    assert_eq!(compiles(&project, "check"), 3);
    assert_eq!(project.cargo("check").success().scripts_run(), [""; 0]);
    project.write("src/main.rs", "fn main() { println!() }");
    assert_eq!(project.cargo("check").success().scripts_run(), [""; 0]);

    project.write(
        "kernels/a.cu",
        own("a", &format!("#include \"shared.cuh\"\n{}", storing("VALUE + 1"))),
    );
    assert_eq!(compiles(&project, "check"), 1, "one file");
    project.write("kernels/inner/deep.cuh", "#define VALUE 2");
    assert_eq!(compiles(&project, "check"), 2, "a header that two files reach");
    project.write("outside.h", storing("3"));
    assert_eq!(compiles(&project, "check"), 1, "a header outside the folder");
    for file in ["kernels/a.cu", "kernels/shared.cuh"] {
        File::open(project.dir().join(file)).unwrap().set_modified(SystemTime::now()).unwrap();
    }
    assert_eq!(project.cargo("check").success().scripts_run(), ["kernels"]);
    assert_eq!(take_log(&project).len(), 0, "touch");
    project.write("kernels/d.cu", own("d", KERNEL));
    assert_eq!(compiles(&project, "check"), 1, "a new file");

    project.set("CUDA_PLATFORM_ARCHS", "90");
    assert_eq!(compiles(&project, "check"), 4, "another architecture");
    project.set("CUDA_PLATFORM_ARCHS", "80").set("NVCC_APPEND_FLAGS", "--use_fast_math");
    assert_eq!(compiles(&project, "check"), 4, "other flags");
    project.unset("NVCC_APPEND_FLAGS").set("CUDA_PLATFORM_VERSION", "13.2");
    assert_eq!(compiles(&project, "check"), 4, "another toolkit");
    project.set("CUDA_PLATFORM_VERSION", "13.0");
    assert_eq!(compiles(&project, "check"), 0, "back again");

    project.cargo("clean --package kernels").success();
    for command in ["check", "check --release"] {
        assert_eq!(project.cargo(command).success().scripts_run().last().unwrap(), "kernels");
        assert_eq!(take_log(&project).len(), 0, "{command} from nothing");
    }
}

#[test]
fn cargo_lends_its_job_slots() {
    let mut project = project("dir :: kernels | ptx");
    project.set("CUDA_PLATFORM_CACHE_LIMIT", "0");
    ["a", "b", "c"].iter().for_each(|name| project.write(format!("kernels/{name}.cu"), KERNEL));
    log_overlap(&mut project, 2);
    project.cargo("check --jobs 2").success();
    assert_eq!(take_log(&project).into_iter().max().unwrap(), "2");
}

const USES_THE_CONSTANTS: &str = r#"
    //! A crate that forbids what generated code often needs.
    #![deny(warnings, missing_docs, unreachable_pub)]
    #![forbid(unsafe_code)]
    mod kernels { include!(concat!(env!("OUT_DIR"), "/kernels.rs")); }
    fn main() {
        for kernel in kernels::ALL {
            println!("{} {:?}", kernel.name, kernel.images.iter().map(|image| image.archs).collect::<Vec<_>>());
            assert!(kernel.images.iter().all(|image| image.bytes.as_ptr() as usize % 8 == 0));
        }
        let (fatbin, ptx) = (include_bytes!(concat!(env!("OUT_DIR"), "/a.fatbin")), kernels::ptx::A);
        assert_eq!(kernels::A.bytes().unwrap_or_default(), fatbin);
        assert_eq!(kernels::A.images.last().map_or(&b"\0"[..], |image| image.bytes), format!("{ptx}\0").as_bytes());
        assert_eq!((kernels::ALL_.name, kernels::_2_D.name), ("all", "2-d"));
    }
"#;

#[test]
fn the_constants_exist_with_and_without_cuda() {
    let mut project = project(&format!(
        "file :: a.cu | ptx | file :: a.cu | source :: all :: {KERNEL} | min_arch :: all.cu :: 90 \
         | fatbin | source :: 2-d :: {KERNEL} | archs :: 80,86 | cubin"
    ));
    project.write("a.cu", KERNEL);
    project.write("src/main.rs", USES_THE_CONSTANTS);
    assert_eq!(
        project.cargo("run").success().stdout,
        "a [[\"sm_80\", \"compute_80\"], [\"compute_80\"]]\n\
         all []\n\
         2-d [[\"sm_80\"], [\"sm_86\"]]\n"
    );
    assert_eq!(project.cargo("build").success().scripts_run(), [""; 0]);
    project.set("CUDA_PLATFORM_SOURCE", "none");
    assert_eq!(project.cargo("run").success().stdout, "a []\nall []\n2-d []\n");
}

#[test]
fn a_static_library_links_with_no_further_lines() {
    let mut project = project("dir :: lib | relocatable | static_lib :: mixed");
    // Some systems' compilers do not make position-independent code unless told to.
    project.set("NVCC_PREPEND_FLAGS", "-Xcompiler=-fno-pie");
    project.write("lib/twice.cu", "__device__ int twice(int x) { return 2 * x; }");
    project.write(
        "lib/other/twice.cpp",
        "#include <string>\nint length() { static std::string s(\"four\"); return s.size(); }",
    );
    project.write(
        "lib/launch.cu",
        "__device__ int twice(int); int length();
         __global__ void child(int *x) { *x = twice(*x); }
         __global__ void parent(int *x) { child<<<1, 1>>>(x); }
         extern \"C\" int launch() { parent<<<1, 1>>>(nullptr); return length() * 1000 + \
         (cudaGetLastError() != cudaSuccess); }",
    );
    project.write(
        "src/main.rs",
        "unsafe extern \"C\" { safe fn launch() -> i32; }\nfn main() { print!(\"{}\", launch()) }",
    );
    for (cudart, needs_library) in [("static", false), ("shared", true)] {
        project.set("CUDA_PLATFORM_CUDART", cudart);
        project.cargo("build").success();
        // No GPU is visible, so the launch reaches cudart and fails there.
        let run = Outcome::of(
            project.command(project.binary("kernels")).env_clear().env("CUDA_VISIBLE_DEVICES", ""),
        );
        assert_eq!(run.success().stdout, "4001");
        let program =
            String::from_utf8_lossy(&fs::read(project.binary("kernels")).unwrap()).into_owned();
        assert_eq!(program.contains("libcudart.so.13"), needs_library);
    }
}

#[test]
fn the_cub_example_reaches_cudart() {
    let mut project = project("dir :: kernels | flag :: -std=c++17 | static_lib :: sum");
    for file in ["kernels/sum.cu", "src/main.rs"] {
        project.write(file, fs::read(repo().join("examples/cub-sum").join(file)).unwrap());
    }
    project.set("CUDA_VISIBLE_DEVICES", "");
    let run = project.cargo("run").failure();
    // Only cudart has these words: for no driver, and for a driver with no visible GPU.
    let is_cudarts = ["CUDA driver version is insufficient", "no CUDA-capable device"];
    assert!(is_cudarts.iter().any(|words| run.stderr.contains(words)), "{run}");
}
