//! Entries that serve a crate in another folder.

use cuda_platform_nvcc::{MovableDirs, Outcome};

use crate::rig::{Rig, stderr};

/// Runs `line` as the build script of the crate `version` in the rig's folder.
fn in_crate(rig: &Rig, version: &str, line: &str) -> Outcome {
    let out_dir = rig.dir.join("target/debug/build/a-1/out");
    let variable = |name: &str| match name {
        "CARGO_MANIFEST_DIR" => Some(rig.dir.as_os_str()),
        "OUT_DIR" => Some(out_dir.as_os_str()),
        "CARGO_PKG_VERSION" => Some(version.as_ref()),
        _ => None,
    };
    let mut invocation = rig.invocation(line);
    invocation.stable_paths.movable = MovableDirs::of_package(variable);
    let outcome = rig.engine().try_run(&invocation).unwrap();
    assert!(outcome.success(), "{}", stderr(&outcome));
    outcome
}

/// Whether cicc runs for `source` after the crate has moved. Its warnings must be nvcc's either way.
fn compiles_after_a_move(source: &str) -> (bool, Rig) {
    let (mut rig, line) = (Rig::new(), "-ptx @DIR@/a.cu");
    rig.write("a.cu", source);
    in_crate(&rig, "1.0.0", line);
    rig.move_to("a-longer-name");
    let plain = rig.plain(line);
    let moved = in_crate(&rig, "1.0.0", line);
    assert_eq!(moved.stderr, plain.stderr);
    (moved.compiled(), rig)
}

#[test]
fn internal_symbols_warnings_and_unused_asserts_do_not_tie_an_entry_to_its_folder() {
    let source = "#include <cassert>\nnamespace { __device__ int own; }\n\
                  template <int N> __device__ void unused(int x) { assert(x); }\n\
                  template <int N> __global__ void k(int *x) { *x = own + (unsigned(N) < 0); }\n\
                  template __global__ void k<1>(int *);";
    assert!(!compiles_after_a_move(source).0);
}

#[test]
fn a_path_that_is_in_the_code_or_shapes_it_is_always_the_real_one() {
    for statement in
        ["assert(*x)", "*x = sizeof(__FILE__)", "printf(\"%s %d\", __FILE__, __LINE__)"]
    {
        let source = format!(
            "#include <cassert>\n#include <cstdio>\n__global__ void k(int *x) {{ {statement}; }}"
        );
        let (compiled, rig) = compiles_after_a_move(&source);
        let ours = rig.read("a.ptx");
        rig.plain("-ptx @DIR@/a.cu");
        assert!(compiled && ours == rig.read("a.ptx"), "{statement}");
    }
}

#[test]
fn two_versions_of_a_crate_link_into_one_program() {
    let rig = Rig::new();
    rig.write(
        "a.cu",
        "static __global__ void k() {}\nstatic struct S { S() { k<<<1, 1>>>(); } } s;",
    );
    in_crate(&rig, "1.0.0", "-dc a.cu -o one.o");
    in_crate(&rig, "2.0.0", "-dc a.cu -o two.o");
    rig.write("main.cpp", "int main() {}");
    let linked = rig.plain(&format!("one.o two.o main.cpp -L{}/lib", rig.root.display()));
    assert!(linked.status.success(), "{}", String::from_utf8_lossy(&linked.stderr));
}
