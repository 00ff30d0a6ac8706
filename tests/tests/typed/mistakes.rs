//! Launches that rustc must refuse.

use cuda_platform_tests::{Machine, Outcome, assert_contains, typed};

use crate::{calling, check};

const SCALE: &str = "struct Params { float by; };
                     __global__ void scale(Params p, const float *x, float *y, size_t n) {}";

#[test]
fn a_wrong_name_count_type_or_mutability_does_not_compile() {
    let project = typed::project(Machine::bare());
    project.write("kernels/ops.cu", SCALE);
    let ours = |call: &str| {
        calling(&format!(
            "let (p, x, y, ints) = (Params::default(), null::<f32>(), null_mut::<f32>(), null::<i32>());
             let shared = x;
             m.{};",
            call.replace("(p", "(l, p").replace("(1_u8", "(l, 1_u8")
        ))
    };
    let theirs = |call: &str| {
        format!(
            "#![allow(unused)]
             use cudarc::driver::*;
             use typed::theirs::ops::*;
             fn calls(m: Module, s: &CudaStream, l: LaunchConfig, p: Params, x: &CudaSlice<f32>,
                      y: &mut CudaSlice<f32>, ints: &CudaSlice<i32>, shared: &CudaSlice<f32>) {{
                 unsafe {{ m.{}; }}
             }}
             fn main() {{}}",
            call.replace("(p", "(s, l, p").replace("(1_u8", "(s, l, 1_u8")
        )
    };
    for program in [&ours as &dyn Fn(&str) -> String, &theirs] {
        check(&project, &program("scale(p, x, y, 1)")).success();
        for (call, complaint) in [
            ("scael(p, x, y, 1)", "no method named `scael`"),
            ("scale(p, x, y)", "argument #"),
            ("scale(1_u8, x, y, 1)", "expected `Params`, found `u8`"),
            ("scale(p, x, y, 1_u32)", "expected `usize`, found `u32`"),
            ("scale(p, ints, y, 1)", "DevicePtr<f32>"),
            ("scale(p, &[1.0_f32], y, 1)", "DevicePtr<f32>"),
            ("scale(p, x, shared, 1)", "the kernel takes a mutable device pointer to `f32` here"),
        ] {
            assert_contains(check(&project, &program(call)).failure(), complaint);
        }
    }
    let safe =
        calling("").replace("unsafe {", "m.scale(l, Params::default(), null(), null_mut(), 1); {");
    assert_contains(check(&project, &safe).failure(), "call to unsafe function");
}

#[test]
fn an_edit_of_the_source_breaks_its_caller() {
    let project = typed::project(Machine::bare());
    let program = calling("m.scale(l, Params { by: 2_f32 }, null::<f32>(), null_mut::<f32>(), 1);");
    project.write("kernels/ops.cu", SCALE);
    check(&project, &program).success();
    for (from, to, complaint) in [
        ("float by", "double by", "expected `f64`, found `f32`"),
        ("const float *x", "float *x", "takes a mutable device pointer"),
    ] {
        project.write("kernels/ops.cu", SCALE.replace(from, to));
        assert_contains(project.cargo("build").failure(), complaint);
    }
}

#[test]
fn a_typo_in_a_kernel_is_the_first_thing_that_cargo_shows() {
    let project = typed::project(Machine::bare());
    project.write("kernels/fine.cu", SCALE);
    project.write("kernels/ops.cu", "__global__ void k(float *y) {\n    *y = typo;\n}");
    project.write("src/main.rs", "fn main() {}");
    let mut cargo = project.command(env!("CARGO"));
    let failed = Outcome::of(cargo.current_dir(project.dir()).arg("build")).failure();
    let first = failed.stderr.lines().find(|line| !line.starts_with(' ')).unwrap();
    assert!(
        first.ends_with(": kernels/ops.cu:2: error: identifier \"typo\" is undefined"),
        "{failed}"
    );
    assert!(!failed.stderr.contains("/usr/include"), "{failed}");
}
