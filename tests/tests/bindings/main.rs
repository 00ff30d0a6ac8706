//! Bindings generated from real toolkits, and calls through them to the real libraries.

mod abi;
mod declarations;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use cuda_platform_build::{Component, Release};
use cuda_platform_core::files;
use cuda_platform_core::platform::{Platform, System};
use cuda_platform_select::{Catalog, Channel};
use cuda_platform_tests::{
    Driver, HOST, Machine, Outcome, Project, assert_contains, kept, shared_library, write,
};

const QUICK: &str = "driver runtime nvrtc nvjitlink cublas cublaslt curand cupti nvtx nvml \
                     profiler nvjpeg cufile";

/// The program `name` as `env -i` would run it, on a machine with no driver.
fn bare_command(project: &Project, name: &str) -> Command {
    let mut command = Command::new(project.binary(name));
    command.env_clear().env(System::TEST_VARIABLE, kept("empty-system"));
    command
}

/// Builds with `args`, and returns the source of the bindings.
fn build(project: &Project, args: &str) -> String {
    let messages =
        project.cargo(&format!("{args} --message-format=json-render-diagnostics")).success().stdout;
    let is_ours = |line: &&str| {
        line.contains("build-script-executed") && line.contains("#cuda-platform-sys@")
    };
    let (_, rest) = messages.lines().find(is_ours).unwrap().split_once("\"out_dir\":\"").unwrap();
    fs::read_to_string(Path::new(rest.split('"').next().unwrap()).join("bindings.rs")).unwrap()
}

/// Pins `release`, and checks the names of its bindings and the answer of its real cudart.
fn check_driver_and_runtime(project: &mut Project, release: Release) {
    project.set("CUDA_PLATFORM_VERSION", release.to_string());
    project.cargo("build").success();
    let output = Outcome::of(&mut bare_command(project, "names")).success().stdout;
    // Before 12, cudart answers nothing without a driver.
    let runtime = match release.major {
        ..12 => "runtime cudaError".to_owned(),
        major => format!("runtime cudaSuccess(0) {}\n", major * 1000 + release.minor * 10),
    };
    assert_contains(&output, &runtime);
    assert!(
        !output.contains("InitializationError") && !output.contains("SymbolNotFound"),
        "{output}"
    );
    assert_contains(&output, "allocate CUDA_ERROR_NO_DEVICE(100)\nload Err(NotFound)");
}

#[test]
fn each_pin_gets_its_own_cudart_and_the_symbols_of_its_headers() {
    let mut project = Project::fixture("names");
    // It has three versions of one function, each of which returns its number, and nothing else.
    let driver = project.path("driver/libcuda.so.1");
    let source = "int cuDriverGetVersion(int *version) { *version = 13020; return 0; }
        int cuCtxCreate(void) { return 1; }
        int cuCtxCreate_v2(void) { return 2; }
        int cuCtxCreate_v4(void) { return 4; }";
    shared_library(&driver, source, &[]);

    for (release, symbol) in
        [(Release::new(12, 4), 2), (Release::new(13, 2), 4), (Release::new(13, 0), 4)]
    {
        check_driver_and_runtime(&mut project, release);
        let mut command = bare_command(&project, "names");
        let with_driver =
            Outcome::of(command.env("LD_LIBRARY_PATH", driver.parent().unwrap())).success();
        let expected = format!("create {symbol}\nallocate CUDA_ERROR_NOT_FOUND(500)\nload Ok(())");
        assert_contains(with_driver, &expected);
    }
    assert_eq!(project.cargo("build").success().scripts_run(), [""; 0]);
}

#[test]
#[ignore = "slow: binds one more release, whose headers have constants such as `~0u`"]
fn full_the_driver_and_runtime_of_13_5() {
    check_libraries("13.5", "driver runtime nvml", &[]);
}

#[test]
#[ignore = "slow: downloads and binds every release in the catalog"]
fn full_every_release_in_the_catalog_binds() {
    let platform = Platform::from_triple(HOST).unwrap();
    let catalog = Catalog::load(&[platform], None).unwrap();
    let versions =
        [Channel::Pip, Channel::Conda].map(|channel| catalog.toolkits(channel, platform));
    let releases: BTreeSet<Release> =
        versions.iter().flatten().map(|version| version.release).collect();
    // conda's packages of the releases before this one have no headers.
    let releases: Vec<&Release> = releases.range(Release::new(11, 8)..).collect();
    assert!(releases.len() >= 16, "{releases:?}");

    let mut project = Project::fixture("names");
    for release in releases {
        println!("CUDA {release}");
        check_driver_and_runtime(&mut project, *release);
    }
}

/// Checks that each of `features` reports the version of its headers, and has C's layouts.
fn check_libraries(release: &str, features: &str, settings: &[(&str, &str)]) {
    let mut project = Project::fixture("libraries");
    project.set("CUDA_PLATFORM_VERSION", release);
    for (name, value) in settings {
        project.set(name, value);
    }
    let features: Vec<&str> = features.split_whitespace().collect();
    let with_features = format!("--features {}", features.join(","));
    let bindings = build(&project, &format!("build {with_features}"));

    // cuFile writes a log in the working directory.
    let mut program = bare_command(&project, "libraries");
    let output = Outcome::of(program.current_dir(project.dir())).success().stdout;
    let needs_driver =
        |name: &str| name == "driver" || (name == "runtime" && release.starts_with("11"));
    for name in features.iter().filter(|name| !needs_driver(name)) {
        let line = output.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        let (library, headers) = line.and_then(|line| line.split_once(", ")).expect(&output);
        assert_eq!(library, headers, "{name}:\n{output}");
    }

    // NVML is the one beside the driver. Other libraries call private functions of any driver that
    // they find, and crash on a stand-in.
    let driver = Driver::new("13.0", &[90]).write_to(&project.path("driver"));
    let nvml = driver.with_file_name("libnvidia-ml.so.1");
    shared_library(&nvml, "int nvmlInit_v2(void) { return 77; }", &[]);
    let with_driver =
        Outcome::of(program.arg("nvml").env("LD_LIBRARY_PATH", project.path("driver")));
    assert_contains(with_driver, "nvml: 77, ");

    let selection = project.resolve(&[&features[2..], &["_bindings"]].concat()).unwrap();
    let toolkit = selection.toolkit.unwrap();
    let components: Vec<Component> = features.iter().map(|name| name.parse().unwrap()).collect();
    for component in components[2..].iter().filter(|it| it.row().library.is_some()) {
        let file = toolkit.library(*component).unwrap_or_else(|| panic!("no {component}"));
        assert_contains(&output, file.canonicalize().unwrap().to_str().unwrap());
    }
    abi::compare(&project, &with_features, &bindings, &components, toolkit.include_dirs());
}

#[test]
fn libraries_answer_and_have_the_c_compilers_layouts() {
    check_libraries("13.0", QUICK, &[]);
}

fn all_features() -> String {
    format!("{QUICK} cusparse cusolver cufft cudnn cutensor nccl npp")
}

#[test]
#[ignore = "slow: downloads 2 GB"]
fn full_every_library_of_13_0() {
    check_libraries("13.0", &all_features(), &[]);
}

#[test]
#[ignore = "slow: downloads 3 GB"]
fn full_every_library_of_12_9() {
    check_libraries("12.9", &all_features(), &[]);
}

#[test]
#[ignore = "slow: downloads 2 GB"]
fn full_every_library_of_11_8_with_cudnn_8() {
    let features = all_features().replace("nvjitlink", "").replace("cufile", "");
    check_libraries("11.8", &features, &[("CUDA_PLATFORM_CUDNN_VERSION", "8")]);
}

/// A local toolkit at `root` with links to those files of 13.0 with `features` that `keep` accepts.
fn linked_toolkit(root: PathBuf, features: &[&str], keep: impl Fn(&Path) -> bool) -> PathBuf {
    let mut machine = Machine::bare();
    machine.set("CUDA_PLATFORM_VERSION", "13.0");
    let selection = machine.resolve(&[features, &["_bindings"]].concat()).unwrap();
    let real = selection.toolkit.unwrap();
    let is_wanted =
        |file: &&PathBuf| (file.starts_with("include") || file.starts_with("lib")) && keep(file);
    for file in files::walk(real.root()).unwrap().iter().filter(is_wanted) {
        files::symlink(&real.root().join(file), &root.join(file)).unwrap();
    }
    root
}

/// PyTorch's wheels have none of the compiler's headers.
fn comes_with_pytorch(file: &Path) -> bool {
    !["include/crt", "include/cccl", "include/nv"].iter().any(|dir| file.starts_with(dir))
}

#[test]
#[ignore = "slow: downloads 2 GB"]
fn full_the_gpu_checks_build_with_wheels_like_pytorchs() {
    let mut project = Project::fixture("gpu-libraries");
    let features = ["cudnn", "cufft", "curand", "cusolver"];
    let root = linked_toolkit(project.path("wheels"), &features, comes_with_pytorch);
    project.set("CUDA_PLATFORM_ROOT", root);
    project.cargo("build --features math").success();
}

#[test]
fn bindings_need_no_headers_from_a_compiler_and_suit_every_target() {
    let mut project = Project::fixture("names");
    project.set("CUDA_PLATFORM_VERSION", "13.0");
    let native = build(&project, "check");

    let root = linked_toolkit(project.path("wheels"), &[], comes_with_pytorch);
    let empty = kept("empty-system");
    project.set("CUDA_PLATFORM_ROOT", root).set("LIBCLANG_PATH", empty);
    project.set("BINDGEN_EXTRA_CLANG_ARGS", "-nostdinc");
    assert!(build(&project, "check") == native, "the bindings differ without crt/");

    // The fixture's own assertions hold too, whatever the signs of `char` and enums on the target.
    project.unset("CUDA_PLATFORM_ROOT");
    let enums = |source: &str| {
        source.lines().filter(|line| line.starts_with("c_enum!")).collect::<String>()
    };
    assert_contains(enums(&native), "cudaError_enum(u32)");
    for target in ["x86_64-pc-windows-msvc", "aarch64-unknown-linux-gnu"] {
        project.set("BINDGEN_EXTRA_CLANG_ARGS", format!("--target={target}"));
        assert!(enums(&build(&project, "check")) == enums(&native), "enums differ for {target}");
    }

    project.set("BINDGEN_EXTRA_CLANG_ARGS", "-DCUDA_API_PER_THREAD_DEFAULT_STREAM");
    assert_contains(build(&project, "check"), "cuMemcpyHtoD_v2_ptds as cuMemcpyHtoD;");
}

#[test]
fn a_broken_header_or_libclang_is_an_error_with_a_remedy() {
    let mut project = Project::fixture("names");
    let root = linked_toolkit(project.path("cuda"), &[], |file| !file.ends_with("library_types.h"));
    let header = root.join("include/library_types.h");
    write(&header, "");
    project.set("CUDA_PLATFORM_ROOT", &root);
    project.cargo("check").success();

    // An edit to a local toolkit's header is noticed.
    write(&header, "struct broken { no_such_type field; };");
    let broken = project.cargo("check").failure();
    assert_contains(&broken, "cannot generate bindings for CUDA 13.0");
    assert_contains(&broken, "library_types.h:1:17: error: unknown type name 'no_such_type'");
    assert_contains(&broken, "hint: repair the toolkit's headers");

    // It has the symbol that the search looks for, and none of those that bindgen calls.
    let libclang = project.path("llvm/libclang.so");
    shared_library(&libclang, "void clang_Cursor_isAnonymousRecordDecl(void) {}", &[]);
    write(&header, "");
    project.set("LIBCLANG_PATH", libclang);
    assert_contains(project.cargo("check").failure(), "hint: set LIBCLANG_PATH");
}
