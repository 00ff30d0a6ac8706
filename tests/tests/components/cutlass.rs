//! CUTLASS, whose headers serve any toolkit.

use std::path::Path;

use cuda_platform_build::{Component, Toolkit};
use cuda_platform_tests::installs::installed;
use cuda_platform_tests::{Machine, Project, assert_contains, write};

use crate::{planner, with_a_small_toolkit};

fn toolkit(machine: &Machine) -> Toolkit {
    machine.resolve(&["cutlass"]).unwrap().toolkit.unwrap()
}

fn version(toolkit: &Toolkit) -> String {
    toolkit.version_of(Component::Cutlass).unwrap().to_string()
}

fn write_a_copy(prefix: &Path) {
    let macros = "#define CUTLASS_MAJOR 3\n#define CUTLASS_MINOR 9\n#define CUTLASS_PATCH 2\n";
    write(&prefix.join("include/cutlass/version.h"), macros);
    write(&prefix.join("include/cutlass/cutlass.h"), "");
}

#[test]
fn it_joins_a_managed_toolkit_without_changing_it() {
    let mut machine = Machine::bare();
    let without = machine.resolve(&[]).unwrap().toolkit.unwrap();
    let with = toolkit(&machine);
    assert_eq!((with.root(), version(&with)), (without.root(), "4.2.0".to_owned()));
    for header in ["cute/tensor.hpp", "cutlass/util/host_tensor.h"] {
        assert!(with.layout().header(header).is_some(), "{header}");
    }

    let own = machine.path("cutlass");
    write_a_copy(&own);
    assert_eq!(version(&toolkit(machine.set("CUTLASS_DIR", own))), "3.9.2");
}

#[test]
fn a_pinned_version_hides_the_toolkits_own_copy() {
    let mut machine = with_a_small_toolkit(Machine::bare());
    write_a_copy(&machine.system().join("usr/local/cuda"));
    assert_eq!(version(&toolkit(&machine)), "3.9.2");

    let pinned = toolkit(machine.set("CUDA_PLATFORM_CUTLASS_VERSION", "4.2"));
    assert_eq!(version(&pinned), "4.2.0");
    assert_contains(pinned.layout().header("cutlass/cutlass.h").unwrap().display(), "store-v1");
}

#[test]
fn an_unknown_version_or_a_failed_download_costs_no_other_toolkit() {
    let mut machine = with_a_small_toolkit(planner());
    machine.set("CUDA_PLATFORM_CUTLASS_VERSION", "2.11");
    let error = machine.resolve(&["cutlass"]).unwrap_err();
    assert_contains(error, "set cutlass_version to one of 3.4, 3.5, 3.6, 3.7, 3.8, 4.2, 4.3");

    // Only conda-forge has this one, and the client is a stand-in.
    machine.set("CUDA_PLATFORM_CUTLASS_VERSION", "4.3");
    assert_contains(machine.resolve(&["cutlass"]).unwrap_err(), "cannot download cutlass");
    assert!(!machine.path("home/store-v1/packages").exists());
}

#[test]
#[ignore = "slow: minutes in nvcc"]
fn full_a_file_of_candle_flash_attn_compiles() {
    const FETCH: &str = r#"
        mkdir -p "$DIR" && cd "$DIR"
        cargo info candle-flash-attn@0.11.1
        cp -r "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/candle-flash-attn-0.11.1/kernels .
    "#;
    let source =
        installed("flash-attn", FETCH).join("kernels/flash_fwd_hdim32_fp16_causal_sm80.cu");
    let mut project = Project::empty_on(Machine::bare());
    project.set("CUDA_PLATFORM_ARCHS", "sm_80").set("SOURCE", source);
    project.write(
        "Cargo.toml",
        r#"package = { name = "flash", edition = "2024" }
           [build-dependencies]
           cuda-platform-build = { path = "@REPO@/cuda-build", features = ["cutlass"] }"#,
    );
    // The flags are those of the crate's own build script.
    project.write(
        "build.rs",
        r#"fn main() -> cuda_platform_build::Result<()> {
            cuda_platform_build::configure()?
                .kernels()
                .file(env!("SOURCE"))
                .flag("-std=c++17")
                .flag("--expt-relaxed-constexpr")
                .flag("--expt-extended-lambda")
                .flag("--use_fast_math")
                .static_lib("flash")?;
            Ok(())
        }"#,
    );
    project.write(
        "src/main.rs",
        r#"unsafe extern "C" {
            #[link_name = "_Z12run_mha_fwd_IN7cutlass6half_tELi32ELb1EEvR16Flash_fwd_paramsP11CUstream_st"]
            fn run();
        }
        fn main() { print!("linked at {:p}", run as unsafe extern "C" fn()) }"#,
    );
    assert_contains(project.cargo("run").success().stdout, "linked at 0x");
}
