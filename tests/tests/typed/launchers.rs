//! The `extern "C"` functions of a typed static library.

use cuda_platform_tests::{Machine, assert_contains, typed};

use crate::check;

const PRINTED: &str =
    "255 [Ok(()), Err(cudaErrorInvalidValue (1))] Range { from: -3.0, to: 6.0 } 4 0.5\n";

fn are_declared_and_called(machine: Machine) {
    let project = typed::case(machine, "launchers");
    let outcome = project.cargo("run").success();
    assert_eq!(outcome.stdout, PRINTED.repeat(2));
    let left_out = [
        ("gapped", "`Gapped` is small and has padding"),
        ("paired", "`__half2` is not trivially copyable"),
        ("logged", "it takes any number of arguments"),
    ];
    for (name, why) in left_out {
        assert_contains(
            &outcome,
            &format!("host/add.cu: `{name}` gets no declaration, because {why}"),
        );
    }
    assert_eq!(outcome.stderr.matches("warning: typed").count(), left_out.len(), "{outcome}");

    let mistakes = [
        ("launch_add(shape, &1.0)", "takes 3 arguments but 2 arguments were supplied"),
        ("launch_add(shape, &1.0, null_mut(), 4)", "takes 3 arguments but 4 arguments"),
        ("launch_add(1_u8, &1.0, null_mut())", "expected `Shape`, found `u8`"),
        (
            "launch_add(shape, null::<f64>(), null_mut())",
            "expected `*const f32`, found `*const f64`",
        ),
        ("launch_add(shape, &1.0, 0_i64)", "found `i64`"),
        ("add(shape, &1.0)", "cannot find function `add`"),
        ("on_device(1)", "cannot find function `on_device`"),
        ("only_declared(1)", "cannot find function `only_declared`"),
        ("mangled(1)", "cannot find function `mangled`"),
    ];
    for flavour in ["ours", "theirs"] {
        let calls = mistakes.map(|(call, _)| format!("{call};\n")).concat();
        let program = format!(
            "use std::ptr::*; use typed::{flavour}::add::*;
             fn main() {{ let shape = Shape::default(); unsafe {{ {calls} }} }}"
        );
        let refused = check(&project, &program).failure();
        mistakes.iter().for_each(|(_, complaint)| assert_contains(&refused, complaint));
    }
}

#[test]
fn launchers_are_called_with_their_own_types_and_a_wrong_count_or_type_does_not_compile() {
    are_declared_and_called(Machine::bare());
}

#[test]
fn the_runtime_crates_streams_and_statuses_need_no_cast() {
    let project = typed::case(Machine::bare(), "launchers");
    project.write(
        "src/main.rs",
        "use cuda_platform::sys::{driver, runtime};
         fn main() {
             let of_runtime: runtime::cudaStream_t = std::ptr::null_mut();
             let [good, bad] = [(false, of_runtime), (true, driver::CU_STREAM_LEGACY)]
                 .map(|(fails, stream)| unsafe { typed::ours::add::checked(fails, stream) });
             print!(\"{} {:?}\", good == runtime::cudaSuccess, runtime::cudaError_t::from(bad));
         }",
    );
    let outcome = project.cargo("run --features cuda-platform/driver,cuda-platform/runtime");
    assert_eq!(outcome.success().stdout, "true cudaErrorInvalidValue(1)");
}

#[test]
#[ignore = "needs clang and micromamba"]
fn tools_clang_describes_launchers_as_gcc_does() {
    let mut machine = Machine::bare();
    // CUDA 13 needs C++17, which is not the default of Debian's clang 14.
    machine.set("CUDA_PLATFORM_HOST_COMPILER", "clang++").set("CUDA_PLATFORM_VERSION", "12.9");
    are_declared_and_called(machine);
}

#[test]
#[ignore = "needs micromamba and some minutes"]
fn full_other_releases_give_the_same_launchers() {
    for version in ["12.1", "12.8", "13.3"] {
        let mut machine = Machine::bare();
        machine.set("CUDA_PLATFORM_VERSION", version);
        are_declared_and_called(machine);
    }
}
