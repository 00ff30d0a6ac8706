//! Our code for Linux, told that it runs on Windows. Shell scripts stand in for the programs.

use std::path::PathBuf;

use cuda_platform_build::internal::testing::link_library;
use cuda_platform_build::internal::{Directive, features_named};
use cuda_platform_build::{Component, Result};
use cuda_platform_core::Linkage;
use cuda_platform_core::files::{symlink, walk};
use cuda_platform_select::{Request, Selection};
use cuda_platform_tests::windows::{self, MSVC, runtime};
use cuda_platform_tests::{Machine, assert_contains, write_script};

const MINGW: &str = "x86_64-pc-windows-gnu";

fn machine() -> Machine {
    let mut machine = Machine::bare();
    machine.own_home();
    machine.set("CUDA_PLATFORM_SOURCE", "local").set("CUDA_PLATFORM_ARCHS", "80");
    machine
}

fn resolve(machine: &Machine, target: &str, features: &[&str]) -> Result<Selection> {
    let features = features_named(features.iter().copied());
    Selection::make(&Request::gather(&machine.env(), features, target, MSVC)?, &|_| {})
}

#[test]
fn wheels_are_found_wherever_pip_puts_them() {
    for (python, site) in [
        ("Python312", "Python312/Lib/site-packages"),
        (".venv/Scripts", ".venv/Lib/site-packages"),
        ("Python312", "Roaming/Python/Python312/site-packages"),
    ] {
        let mut machine = machine();
        let [python, site, store] = [python, site, "WindowsApps"].map(|dir| machine.path(dir));
        write_script(&python.join("python.exe"), "");
        write_script(&store.join("python3.exe"), "");
        symlink(&runtime("13.0"), &site).unwrap();
        let roaming = machine.path("Roaming");
        machine.prepend("PATH", &store).prepend("PATH", &python).set("APPDATA", roaming);
        let toolkit = resolve(&machine, MSVC, &["_bindings"]).unwrap().toolkit.unwrap();
        let cudart = site.join("nvidia/cu13/bin/x86_64/cudart64_13.dll");
        assert_eq!(toolkit.library(Component::Runtime), Some(&*cudart));
    }
}

/// The files that linking cudart for `target` puts on the search path, by their names and sources.
fn linked(machine: &mut Machine, target: &str) -> Result<Vec<String>> {
    let out_dir = tempfile::tempdir_in(machine.path("")).unwrap();
    machine.set("OUT_DIR", out_dir.path()).set("TARGET", target);
    let selection = resolve(machine, target, &[])?;
    let directives = link_library(&selection, &machine.env(), Component::Runtime, Linkage::Shared)?;
    let Directive::LinkSearch(dir) = &directives[0] else { panic!("{directives:?}") };
    let shown = |name: PathBuf| {
        let source = dir.join(&name).read_link().unwrap();
        format!("{} {}", name.display(), source.file_name().unwrap().display())
    };
    Ok(walk(dir).unwrap().into_iter().map(shown).collect())
}

#[test]
fn each_linker_gets_the_cudart_that_it_can_link_and_the_dll_goes_on_the_path() {
    const DLL: &str = "cudart64_13.dll cudart64_13.dll";
    let mut machine = machine();
    machine
        .set("CUDA_PLATFORM_ROOT", runtime("13.0"))
        .set("CARGO_CFG_TARGET_FEATURE", "crt-static");
    let mut files = |target| linked(&mut machine, target).unwrap();
    assert_eq!(files(MSVC), ["cuda_platform_cudart_static.lib cudart_static.lib"]);
    assert_eq!(files(MINGW), ["cuda_platform_cudart.dll cudart64_13.dll", DLL]);

    machine.set("CUDA_PLATFORM_CUDART", "shared");
    assert_eq!(linked(&mut machine, MSVC).unwrap(), ["cuda_platform_cudart.lib cudart.lib", DLL]);
    machine.set("CUDA_PLATFORM_CUDART", "static");
    assert_contains(linked(&mut machine, MINGW).unwrap_err(), "MinGW cannot link the static");
}

#[test]
fn msvc_is_known_whatever_its_variables_and_gets_the_preprocessor_that_cccl_needs() {
    for (version, needs_flag) in [("13.0", false), ("13.2", true)] {
        let mut machine = machine();
        windows::install(&mut machine, version);
        machine.set("CL", "/MP").set("_CL_", "/nologo");
        let compiler = resolve(&machine, MSVC, &["kernels"]).unwrap().host_compiler.unwrap();
        assert_eq!(compiler.to_string(), "msvc 19.44.35207");
        let log = std::fs::read_to_string(machine.path("log")).unwrap();
        assert_eq!(log.contains("-Xcompiler=/Zc:preprocessor"), needs_flag);
    }
}
