//! Relocatable device code works wherever a device link by hand would.

use std::process::Command;

use cuda_platform_tests::{Driver, Outcome, Project, assert_contains};

use crate::outputs::images;
use crate::script::Script;

const CALLER: &str = "__device__ int twice(int);
    __global__ void child(int *x) { *x = twice(*x); }
    extern \"C\" __global__ void parent(int *x) { child<<<1, 1>>>(x); }";

#[test]
fn a_cubin_and_a_fatbin_are_device_linked() {
    let mut script = Script::new();
    script.set("CUDA_PLATFORM_ARCHS", "80,90");
    script.write("k/a.cu", CALLER);
    script.write("k/b.cu", "__device__ int twice(int x) { return 2 * x; }");
    let plan = "dir :: k | relocatable | cubin | dir :: k | flag :: -rdc=true | fatbin";
    assert_contains(script.run(plan).success(), "built a: sm_80 sm_90\n");
    assert_eq!(images(&script.output("a.fatbin")), [(2, 80), (2, 90)]);
    assert_eq!(script.text("kernels.rs").matches("include_bytes!").count(), 3, "shared images");

    let cubin = script.out.join("a.sm_90.cubin");
    let elf = Outcome::of(Command::new("readelf").arg("-hsW").arg(cubin)).success().stdout;
    assert_contains(&elf, "EXEC (Executable file)");
    for name in ["_Z5twicei", "parent"] {
        let symbol = elf.lines().find(|line| line.ends_with(&format!(" {name}"))).expect(name);
        assert!(!symbol.contains(" UND "), "{symbol}");
    }
    let alone = script.run("file :: k/a.cu | relocatable | fatbin").failure();
    assert_contains(&alone, "could not link the device code");
    assert_contains(&alone, "Undefined reference to '_Z5twicei'");

    // Only PTX reaches a GPU that is newer than the toolkit.
    script.unset("CUDA_PLATFORM_ARCHS").install(&Driver::new("14.0", &[80, 150]));
    let unserved = script.run("dir :: k | relocatable | fatbin").failure();
    assert_contains(unserved, "would not load on sm_150");
}

/// Two crates launch kernels from kernels in files of the same name, and a third calls into one.
#[test]
fn a_program_of_several_crates_links() {
    let mut project = Project::fixture("relocatable");
    project.set("CUDA_PLATFORM_VERSION", "13.0").set("CUDA_PLATFORM_ARCHS", "80");
    project.set("CUDA_VISIBLE_DEVICES", "");
    // lld and GNU ld choose among archives in different ways.
    for linker in ["", "-- -Clink-arg=-fuse-ld=bfd"] {
        project.cargo(&format!("rustc {linker}")).success();
        // No GPU is visible, so each launch reaches cudart and fails there.
        let run = Outcome::of(&mut project.command(project.binary("relocatable"))).success();
        assert_eq!(run.stdout.matches(" -").count(), 3, "{run}");
    }
}

#[test]
fn one_crate_can_have_two_libraries_that_launch_kernels() {
    let plan = "file :: one.cu | relocatable | static_lib :: one \
                & file :: two.cu | relocatable | static_lib :: two";
    let project = crate::cargo::project(plan);
    for (name, result) in [("one", 1), ("two", 2)] {
        let code = format!(
            "static __global__ void child() {{}}
             static __global__ void parent() {{ child<<<1, 1>>>(); }}
             extern \"C\" int {name}() {{ parent<<<1, 1>>>(); return {result}; }}"
        );
        project.write(format!("{name}.cu"), code);
    }
    project.write(
        "src/main.rs",
        "unsafe extern \"C\" { safe fn one() -> i32; safe fn two() -> i32; }
         fn main() { print!(\"{}{}\", one(), two()) }",
    );
    assert_eq!(project.cargo("run").success().stdout, "12");
}
