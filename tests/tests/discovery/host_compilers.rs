//! The choice of a host compiler, with a real nvcc and real compilers that claim other versions.

use std::path::{Path, PathBuf};

use cuda_platform_select::Limits;
use cuda_platform_tests::{HOST, Machine, Outcome, assert_contains, notes, write, write_script};

/// A machine with the real 13.0 as its only toolkit, and an empty folder first on `PATH`.
fn machine() -> (Machine, PathBuf) {
    let mut machine = Machine::bare();
    let root = machine
        .set("CUDA_PLATFORM_VERSION", "13.0")
        .resolve(&["kernels"])
        .unwrap()
        .toolkit
        .unwrap()
        .root()
        .to_owned();
    let bin = machine.path("bin");
    machine.own_home();
    machine.set("CUDA_PLATFORM_ROOT", root).prepend("PATH", &bin);
    (machine, bin)
}

/// The real g++ with more flags.
fn wrapper(path: &Path, flags: &str) {
    let real = Machine::bare().env().which("g++").unwrap();
    write_script(path, &format!("echo >> \"$0.runs\"; exec {} {flags} \"$@\"", real.display()));
}

const GCC_16: &str = "-U__GNUC__ -D__GNUC__=16";

#[test]
fn a_compiler_that_is_too_new_gives_way_to_an_older_one_with_a_warning() {
    let (mut machine, bin) = machine();
    wrapper(&bin.join("c++"), GCC_16);
    wrapper(&bin.join("g++-16"), GCC_16);
    let selection = machine.resolve(&["kernels"]).unwrap();
    assert!(selection.host_compiler.as_ref().unwrap().version.release.major <= 15);
    assert_contains(notes(&selection), "and the rest of the build gcc 16.");

    // The user's own choice is never replaced.
    let error = machine.set("NVCC_CCBIN", bin.join("g++-16")).resolve(&["kernels"]).unwrap_err();
    assert_contains(&error, "needs gcc 15 or older, not 16\nhint: change or unset NVCC_CCBIN");
}

#[test]
fn a_launcher_in_cxx_is_split_off_and_the_test_compile_is_cached() {
    let (mut machine, bin) = machine();
    wrapper(&bin.join("mine"), "");
    machine.set("CXX", "ccache mine -O1");
    let runs = || {
        assert_eq!(
            machine.resolve(&["kernels"]).unwrap().host_compiler.unwrap().path,
            bin.join("mine")
        );
        bin.join("mine.runs").metadata().unwrap().len()
    };
    let with_the_test_compile = runs();
    assert!(with_the_test_compile > 1);
    assert_eq!(
        runs(),
        with_the_test_compile + 1,
        "only the question of its version is asked again"
    );
}

#[test]
fn a_clash_with_glibc_is_caught_and_named() {
    let (mut machine, bin) = machine();
    write(
        &bin.join("glibc/bits/mathcalls.h"),
        "#include_next <bits/mathcalls.h>\n\
         #ifndef CLASH\n\
         #define CLASH\n\
         extern double rsqrt(double) noexcept(true);\n\
         #endif\n",
    );
    wrapper(&bin.join("mine"), &format!("-I{}/glibc", bin.display()));
    let error =
        machine.set("CUDA_PLATFORM_HOST_COMPILER", "mine").resolve(&["kernels"]).unwrap_err();
    assert_contains(&error, "its math headers clash with those of glibc");
    assert_contains(&error, "hint: use CUDA 13.2 or later");
}

#[test]
fn the_compiler_steers_selection_before_anything_is_downloaded() {
    let mut machine = Machine::bare();
    let (home, compiler) = (machine.own_home(), machine.path("g++-16"));
    wrapper(&compiler, GCC_16);
    let plan = machine.set("CUDA_PLATFORM_HOST_COMPILER", &compiler).plan_for(HOST, &["kernels"]);
    assert_eq!(plan.winner().unwrap().0.to_string(), "13.4 from pip");

    let error = machine
        .set("CUDA_PLATFORM_HOST_COMPILER", "no-such-compiler")
        .resolve(&["kernels"])
        .unwrap_err();
    assert_contains(error, "needs a C++ compiler, and `no-such-compiler` was not found");
    assert!(!home.exists());
}

#[test]
fn the_table_of_limits_agrees_with_real_headers() {
    for version in ["12.4", "12.6", "12.9", "13.0", "13.2"] {
        let toolkit = Machine::bare()
            .set("CUDA_PLATFORM_VERSION", version)
            .resolve(&["_bindings"])
            .unwrap()
            .toolkit
            .unwrap();
        let header =
            std::fs::read_to_string(toolkit.layout().header("crt/host_config.h").unwrap()).unwrap();
        let expected =
            Limits { clashing_glibc: None, ..Limits::expected_of(toolkit.version().release) };
        assert_eq!(Limits::parse(&header), expected, "{version}");
    }
}

#[test]
fn a_ccbin_among_nvccs_flags_is_the_users_choice() {
    let (mut machine, bin) = machine();
    let good = machine.path("my opt/g++");
    wrapper(&good, "");
    wrapper(&bin.join("c++"), GCC_16);
    machine.set("NVCC_PREPEND_FLAGS", format!("-O2 -ccbin \"{}\"", good.display()));
    assert_eq!(machine.resolve(&["kernels"]).unwrap().host_compiler.unwrap().path, good);

    let error = machine.set("NVCC_APPEND_FLAGS", "--compiler-bindir=c++").resolve(&["kernels"]);
    assert_contains(error.unwrap_err(), "not 16\nhint: change or unset NVCC_APPEND_FLAGS");
}

#[test]
fn the_compiler_that_a_wrapper_gives_plain_nvcc_is_taken() {
    let (mut machine, bin) = machine();
    let root = machine.resolve(&["kernels"]).unwrap().toolkit.unwrap().root().to_owned();
    let hidden = machine.path("opt/g++");
    wrapper(&hidden, "-U__GNUC_MINOR__ -D__GNUC_MINOR__=7");
    let nvcc = format!("exec {}/bin/nvcc -ccbin {}", root.display(), hidden.display());
    write_script(&bin.join("nvcc"), &format!("{nvcc} -allow-unsupported-compiler \"$@\""));
    machine.unset("CUDA_PLATFORM_ROOT").set("CUDA_PLATFORM_SOURCE", "local");
    let compiler = machine.resolve(&["kernels"]).unwrap().host_compiler.unwrap();
    assert_eq!(compiler.path, hidden);
    assert_eq!(Limits { gcc: Some(1), ..Limits::default() }.rejection(&compiler), None);
}

#[test]
fn a_toolkit_with_only_the_static_cudart_counts() {
    let (mut machine, _) = machine();
    let real = machine.resolve(&["kernels"]).unwrap().toolkit.unwrap().root().to_owned();
    let root = machine.path("toolkit");
    let copy = r#"cp -as "$0" "$1" && rm "$1"/lib/libcudart.so* "$1"/lib64"#;
    Outcome::of(machine.command("sh").args(["-c", copy]).arg(real).arg(&root)).success();
    machine.set("CUDA_PLATFORM_ROOT", &root).resolve(&["kernels"]).unwrap();
    let error = machine.set("CUDA_PLATFORM_CUDART", "shared").resolve(&["kernels"]).unwrap_err();
    assert_contains(error, "has no cudart library");
}

#[test]
fn a_compiler_that_only_preprocesses_fails_the_test_and_its_error_is_kept() {
    let (mut machine, bin) = machine();
    wrapper(&bin.join("c++"), GCC_16);
    let real = Machine::bare().env().which("g++").unwrap();
    let body = r#"case " $* " in *" -c "*) echo 'error: no assembler' >&2; exit 1;; esac"#;
    write_script(&bin.join("g++-12"), &format!("{body}\nexec {} \"$@\"", real.display()));
    machine.set("PATH", &bin).set("CUDA_PLATFORM_CHANNELS", "pip");
    let error = machine.resolve(&["kernels"]).unwrap_err();
    assert_contains(&error, "needs gcc 15 or older, not 16; a test compile with gcc");
    assert_contains(&error, "no assembler");
}

#[test]
#[ignore = "needs micromamba, for the nvcc of CUDA 12"]
fn tools_failures_of_a_later_compiler_count_toward_giving_up() {
    let mut machine = Machine::bare();
    for version in ["12.9", "13.0"] {
        machine.set("CUDA_PLATFORM_VERSION", version).resolve(&["kernels"]).unwrap();
    }
    let compiler = machine.path("g++-16");
    wrapper(&compiler, GCC_16);
    machine.set("CUDA_PLATFORM_VERSION", "<13.1").set("CXX", compiler);
    let error = machine.set("NVCC_APPEND_FLAGS", "--no-such-flag").resolve(&["kernels"]);
    assert_contains(error.unwrap_err(), "not tried, as two managed toolkits did not work here");
}

#[test]
fn an_nvcc_that_gets_its_headers_from_cpath_counts() {
    let (mut machine, _) = machine();
    let real = machine.resolve(&["kernels"]).unwrap().toolkit.unwrap().root().to_owned();
    let (nvcc, cudart) = (machine.path("nvcc-module"), machine.path("cudart-module"));
    let split = r#"mkdir "$1" "$2"; cp -al "$0/bin" "$0/nvvm" "$1" || cp -a "$0/bin" "$0/nvvm" "$1"
                   cp -as "$0/include" "$0/lib" "$2""#;
    Outcome::of(machine.command("sh").args(["-ec", split]).args([&real, &nvcc, &cudart])).success();
    let headers = std::env::join_paths([cudart.join("include"), cudart.join("include/cccl")]);
    machine.unset("CUDA_PLATFORM_ROOT").set("CUDA_PLATFORM_SOURCE", "local");
    machine.set("CPATH", headers.unwrap()).prepend("PATH", &nvcc.join("bin"));
    let toolkit = machine.resolve(&["kernels"]).unwrap().toolkit.unwrap();
    assert!(toolkit.include_dirs().contains(&cudart.join("include")), "{toolkit:?}");
}

#[test]
fn an_nvcc_that_gets_its_headers_and_libraries_from_the_compilers_wrapper_counts() {
    let (mut machine, bin) = machine();
    let real = machine.resolve(&["kernels"]).unwrap().toolkit.unwrap().root().to_owned();
    let [nvcc, dev, lib] = ["nvcc", "cudart-dev", "cudart-lib"].map(|name| machine.path(name));
    let split = r#"mkdir "$1" "$2" "$3"; cp -al "$0/bin" "$0/nvvm" "$1" || cp -a "$0/bin" "$0/nvvm" "$1"
                   cp -as "$0/include" "$2"; cp -as "$0/lib" "$3""#;
    Outcome::of(machine.command("sh").args(["-ec", split]).args([&real, &nvcc, &dev, &lib]))
        .success();
    for name in ["gcc", "g++", "c++"] {
        let wrapper = format!(r#"exec /usr/bin/{name} "$@" $NIX_CFLAGS_COMPILE $NIX_LDFLAGS"#);
        write_script(&bin.join(name), &wrapper);
    }
    machine.set(
        "NIX_CFLAGS_COMPILE",
        format!("-isystem {0}/include -isystem {0}/include/cccl", dev.display()),
    );
    machine.set("NIX_LDFLAGS", format!("-L{}/lib", lib.display()));
    machine.unset("CUDA_PLATFORM_ROOT").set("CUDA_PLATFORM_SOURCE", "local");
    let selection = machine.prepend("PATH", &nvcc.join("bin")).resolve(&["kernels"]).unwrap();
    let toolkit = selection.toolkit.unwrap();
    assert!(toolkit.include_dirs().contains(&dev.join("include")), "{toolkit:?}");
    assert_eq!(toolkit.lib_dirs(), [lib.join("lib")]);
}

#[test]
fn a_machine_that_runs_short_in_the_test_compile_is_named_and_no_other_toolkit_is_tried() {
    for (said, hint) in
        [("No space left on device", "set TMPDIR"), ("out of memory", "free some memory")]
    {
        let (mut machine, bin) = machine();
        let script =
            format!(r#"case "$*" in *probe*) echo '{said}' >&2; exit 1;; esac; exec g++ "$@""#);
        write_script(&bin.join("short"), &script);
        machine.own_home();
        machine.set("CUDA_PLATFORM_HOST_COMPILER", bin.join("short"));
        let error = machine.resolve(&["kernels"]).unwrap_err().to_string();
        assert!(error.starts_with("a test compile in ") && error.contains(said), "{error}");
        assert_contains(error, hint);
    }
}
