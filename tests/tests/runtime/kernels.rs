//! Embedded kernels, loaded into a stand-in driver that reads them.

use cuda_platform_tests::{Driver, Machine, assert_contains};

use crate::{assert_error, machine_with, run};

#[test]
fn each_form_loads_on_each_gpu_that_it_covers() {
    let machine = machine_with(Driver::new("13.2", &[86, 90, 120]));
    for (kernel, devices) in [("fat", &[0, 1, 2][..]), ("cubins", &[0, 1]), ("text", &[1, 2])] {
        for device in devices {
            let steps = [&format!("context={device}"), &format!("load={kernel}"), "function=fill"];
            assert_eq!(run(&machine, &steps).stdout, "found fill\n", "{steps:?}");
        }
    }
}

#[test]
fn error_209_names_the_gpu_the_driver_and_what_was_embedded() {
    let machine = machine_with(Driver::new("13.5", &[89, 75]));
    let parts = [
        "`fat` did not load (error 209",
        "Stand-in 75, sm_75",
        "CUDA 13.5",
        "sm_80, sm_90, compute_90 (CUDA 13.2)",
        "hint:",
    ];
    assert_error(run(&machine, &["context=1", "load=fat"]), "Load", &parts);
}

#[test]
fn error_222_names_them_too_and_is_foreseen() {
    let machine = machine_with(Driver::new("13.0", &[90]));
    let parts = [
        "PTX from CUDA 13.2",
        "driver for CUDA 13.0",
        "Stand-in 90, sm_90",
        "embedded  compute_",
        "hint: upgrade",
    ];
    let outcome = run(&machine, &["context=0", "load=fat", "function=fill", "load=text"]);
    assert_contains(&outcome, "found fill\nLoad: kernel `text` did not load (error 222");
    assert_error(outcome, "Load", &parts);
    assert_error(run(&machine, &["check"]), "DriverTooOld: kernel `text` cannot run here", &parts);
}

#[test]
fn another_error_comes_with_the_driver_s_log() {
    let machine = machine_with(Driver::new("13.2", &[90]).with("LOAD=218"));
    assert_error(
        run(&machine, &["context=0", "load=text"]),
        "Load",
        &["error 218", "a line of the driver's log"],
    );
}

#[test]
fn a_kernel_with_no_code_says_why() {
    let machine = machine_with(Driver::new("13.2", &[90]));
    let steps = ["check", "check-kernel=fat", "check-kernel=future"];
    assert_error(
        run(&machine, &steps),
        "UnsupportedGpu",
        &["kernel `future`", "embedded  nothing"],
    );
    assert_error(
        run(&machine, &["context=0", "load=future"]),
        "Load",
        &["not built for any architecture"],
    );
}

#[test]
fn a_missing_function_or_context_is_told_apart() {
    let machine = machine_with(Driver::new("13.2", &[90]));
    assert_error(
        run(&machine, &["context=0", "load=fat", "function=absent"]),
        "NoFunction",
        &["`absent`", "extern \"C\""],
    );
    assert_error(run(&machine, &["load=fat"]), "NoContext", &["cuCtxSetCurrent"]);
    assert_error(run(&Machine::bare(), &["load=fat"]), "NoDriver", &[]);
    assert_error(run(&machine_with(Driver::new("13.2", &[])), &["load=fat"]), "NoDevice", &[]);
}

#[test]
fn a_function_keeps_its_module_loaded() {
    let machine = machine_with(Driver::new("13.2", &[90]));
    let outcome = run(&machine, &["context=0", "load=fat", "function=fill", "drop-module"]);
    assert_eq!(outcome.stderr, "module dropped\nstand-in: unloaded\n");
}

#[test]
fn a_module_is_not_touched_once_its_context_is_gone() {
    let machine = machine_with(Driver::new("13.2", &[90]));
    let outcome = run(&machine, &["context=0", "load=fat", "reset", "context=0", "function=fill"]);
    assert_eq!(outcome.stderr, "");
    assert_error(outcome, "NoContext", &["not current"]);
}

#[test]
fn an_image_that_is_cut_short_never_reaches_the_driver() {
    let machine = machine_with(Driver::new("13.2", &[90]));
    for kernel in ["fat", "cubins", "text"] {
        let outcome = run(&machine, &["context=0", &format!("cut={kernel}")]);
        assert_contains(outcome, "cuts were refused");
    }
}
