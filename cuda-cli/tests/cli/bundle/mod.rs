//! `bundle`: the folder runs elsewhere, with the toolkit gone.

mod whole;

use std::fs;
use std::path::Path;

use cuda_platform_core::layout::entries;
use cuda_platform_tests::{Driver, Machine, Outcome, Project, assert_contains, shared_home, write};

use crate::{inside, link_home, read};

fn names(dir: &Path) -> Vec<String> {
    entries(dir).iter().map(|path| path.file_name().unwrap().display().to_string()).collect()
}

/// Hides the folders that follow the first argument up to `--`, and runs the rest with no variable but
/// that one.
const HIDE: &str = r#"variable=$1; shift
    until [ "$1" = -- ]; do mount -t tmpfs none "$1"; shift; done; shift
    exec env -i "$variable" "$@""#;

/// Runs the `program` of the bundle in `dist` from another folder, where the store and the target
/// folder do not exist.
fn start_elsewhere(project: &Project, program: &str) -> Outcome {
    let moved = project.path("elsewhere");
    fs::rename(project.dir().join("dist"), &moved).unwrap();
    let mut hidden = std::process::Command::new("unshare");
    hidden.args(["--map-root-user", "--mount", "sh", "-ec", HIDE, "sh"]);
    hidden.arg(format!("CUDA_PLATFORM_HOME={}", project.path("there").display()));
    hidden.arg(shared_home()).arg(project.target()).arg("--").arg(moved.join(program));
    let ran = Outcome::of(&mut hidden);
    fs::rename(moved, project.dir().join("dist")).unwrap();
    ran
}

/// The output of `app`, which lists the files that it mapped, having checked that all of NVIDIA's are
/// the bundle's.
fn run_elsewhere(project: &Project) -> String {
    let output = start_elsewhere(project, "app").success().stdout;
    let mapped: Vec<&str> =
        output.lines().filter(|line| line.contains("libnv") || line.contains("libcu")).collect();
    assert!(
        !mapped.is_empty() && mapped.iter().all(|line| line.contains("/elsewhere/lib/")),
        "{output}"
    );
    output
}

const PRINT_MAPS: &str = r#"print!("{}", std::fs::read_to_string("/proc/self/maps").unwrap());"#;

#[test]
fn an_nvrtc_program_runs_from_another_folder_with_the_store_removed() {
    let mut project = Project::empty_on(Machine::bare());
    let home = link_home(&mut project, "store");
    project.install(&Driver::new("13.0", &[90]));
    project.write(
        "Cargo.toml",
        "[package]\n\
         name = \"app\"\n\
         edition = \"2024\"\n\
         [dependencies]\n\
         cuda-platform = { path = \"@REPO@\", default-features = false, features = [\"nvrtc\"] }",
    );
    project.write(
        "src/main.rs",
        format!(
            r##"fn main() {{
    let source = "#include <cuda_fp16.h>\n#include <cuda_fp8.h>\n#include <cuda_pipeline.h>\n#include <cuda/std/cstdint>\n__global__ void k(__half *x) {{ *x = 1; }}";
    let program = cuda_platform::nvrtc::Program::new("k.cu", source);
    println!("{{}}", program.compile(cuda_platform::Capability::new(9, 0)).unwrap().code());
    println!("{{}}", cuda_platform::CONFIG);
    {PRINT_MAPS}
}}"##
        ),
    );
    let dist = project.dir().join("dist");
    inside(&project, "bundle dist --profile dev --all-headers").success();
    assert!(dist.join("include/crt/mma.h").exists());
    let bundled = inside(&project, "bundle dist --profile dev").success();
    assert_contains(&bundled, "a driver for CUDA 13.0 or later");
    assert_contains(&bundled, "`--all-headers` copies all");
    assert_eq!(names(&dist.join("include/crt")), ["host_defines.h"]);
    // The 25 of the licence, and CCCL's two folders.
    assert_eq!(names(&dist.join("include")).len(), 25 + 2);
    assert_eq!(names(&dist), [".cuda-platform-bundle", "app", "include", "lib", "licenses"]);
    assert_eq!(
        names(&dist.join("lib")),
        ["libnvrtc-builtins.so", "libnvrtc-builtins.so.13.0", "libnvrtc.so", "libnvrtc.so.13"]
    );
    assert_contains(read(dist.join("licenses/nvidia-cuda-nvrtc/License.txt")), "NVIDIA");

    fs::remove_file(home).unwrap();
    let output = run_elsewhere(&project);
    assert!(output.starts_with("sm_90\n"), "{output}");
    // Not only the build machine's GPU.
    assert_contains(output, "sm_75, sm_80, sm_90");

    // What the program cached is in the form that `cache` knows.
    let there = project.path("there");
    project.set("CUDA_PLATFORM_HOME", there);
    assert_contains(inside(&project, "cache size").success(), "1 file\n");
    inside(&project, "cache verify").success();
}

/// A crate that links cudart and sets no run path.
fn linked() -> Project {
    let mut project = Project::fixture("bare");
    project.set("CUDA_PLATFORM_CUDART", "shared");
    project
        .write("Cargo.toml", read(project.dir().join("Cargo.toml")).replace("\"bare\"", "\"app\""));
    project.write(
        "build.rs",
        "fn main() { cuda_platform_build::configure().unwrap().link(\"cudart\").unwrap() }",
    );
    project.write(
        "src/main.rs",
        format!(
            r#"unsafe extern "C" {{ safe fn cudaRuntimeGetVersion(version: &mut i32) -> i32; }}
fn main() {{
    let mut version = 0;
    cudaRuntimeGetVersion(&mut version);
    println!("{{version}}");
    {PRINT_MAPS}
}}"#
        ),
    );
    project
}

#[test]
#[ignore = "needs micromamba, for the nvcc of CUDA 12"]
fn tools_linked_libraries_are_carried_and_only_an_earlier_bundle_is_replaced() {
    let mut project = linked();
    let dist = project.dir().join("dist");
    write(&dist.join("app"), "mine");
    assert_contains(
        inside(&project, "bundle dist --profile dev").failure(),
        "is not from an earlier bundle",
    );
    fs::rename(dist.join("app"), dist.join("notes")).unwrap();

    // conda's toolkit has a stub of the driver beside its libraries.
    for (version, library, printed) in
        [("12.9", "libcudart.so.12", "12090\n"), ("13.0", "libcudart.so.13", "13000\n")]
    {
        project.set("CUDA_PLATFORM_VERSION", version);
        inside(&project, "bundle dist --profile dev").success();
        assert_eq!(names(&dist), [".cuda-platform-bundle", "app", "lib", "licenses", "notes"]);
        assert_eq!(names(&dist.join("lib")), ["libcudart.so", library]);
        assert!(!names(&dist.join("licenses")).iter().any(|name| name.contains("nvcc-tools")));
        assert!(run_elsewhere(&project).starts_with(printed));
    }
    assert_eq!(read(dist.join("notes")), "mine");
}

#[test]
fn a_program_that_opens_a_library_by_name_finds_it() {
    let project = linked();
    project.write("build.rs", "fn main() { cuda_platform_build::configure().unwrap(); }");
    project.write(
        "src/main.rs",
        format!(
            r#"unsafe extern "C" {{ fn dlopen(name: *const std::ffi::c_char, flags: i32) -> usize; }}
fn main() {{
    assert_ne!(unsafe {{ dlopen(c"libcudart.so.13".as_ptr(), 1) }}, 0);
    {PRINT_MAPS}
}}"#
        ),
    );
    inside(&project, "bundle dist --profile dev").success();
    assert_contains(run_elsewhere(&project), "libcudart.so.13");
}

#[test]
fn a_local_toolkits_licence_is_found_where_its_installer_put_it() {
    let mut project = linked();
    let managed = project.resolve(&["kernels"]).unwrap().toolkit.unwrap();
    let (site, system) = (project.path("site-packages"), project.system());
    let root = site.join("nvidia/cu13");
    for part in ["bin", "include", "lib", "nvvm"] {
        cuda_platform_core::files::symlink(&managed.root().join(part), &root.join(part)).unwrap();
    }
    project.set("CUDA_PLATFORM_ROOT", &root);
    let bundle = || inside(&project, "bundle dist --profile dev").success();
    assert_contains(bundle(), "no licence was found for runtime");

    write(
        &site.join("runtime-13.dist-info/RECORD"),
        "nvidia/cu13/lib/libcudart.so.13,sha256=0,1\n",
    );
    write(&site.join("other-1.dist-info/RECORD"), "other/lib.so,sha256=0,1\n");
    write(&site.join("other-1.dist-info/LICENSE"), "");
    // Each comes ahead of the one before it.
    for (file, folder) in [
        (system.join("usr/share/doc/cuda-cudart-13-0/copyright"), "cuda-cudart-13-0"),
        (root.join("EULA.txt"), "cu13"),
        (site.join("runtime-13.dist-info/licenses/License.txt"), "runtime-13"),
    ] {
        write(&file, folder);
        bundle();
        let licences = project.dir().join("dist/licenses");
        assert_eq!(names(&licences), [folder]);
        assert_eq!(read(licences.join(folder).join(file.file_name().unwrap())), folder);
    }
    assert!(run_elsewhere(&project).starts_with("13000\n"));
}
