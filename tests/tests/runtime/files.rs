//! The toolkit's files at run time, and what `report()` says of them.

use std::path::{Path, PathBuf};
use std::process::Command;

use cuda_platform_tests::{Driver, Machine, Outcome, assert_contains, shared_library, write};

use crate::{assert_error, machine_with, run};

#[test]
fn tools_and_headers_are_those_of_the_build() {
    let machine = Machine::bare();
    let path = |step| PathBuf::from(run(&machine, &[step]).stdout.trim_end());
    assert_contains(Outcome::of(Command::new(path("tool=ptxas")).arg("--version")), "release 13.2");
    assert!(path("tool=libdevice").is_file() && path("tool=cudadevrt").is_file());
    assert!(
        run(&machine, &["includes"])
            .stdout
            .lines()
            .any(|dir| Path::new(dir).join("cuda.h").is_file())
    );
    assert_error(run(&machine, &["tool=nvdisasm"]), "Missing", &["`tools` feature"]);
    let answers = run(&machine, &["has=nvcc", "has=nvrtc", "has=tools", "has=cudnn", "has=driver"]);
    assert_eq!(answers.stdout, "nvcc true\nnvrtc true\ntools false\ncudnn false\ndriver false\n");
}

#[test]
fn a_named_root_is_not_mixed_with_the_build_s() {
    let mut machine = Machine::bare();
    let root = machine.path("toolkit");
    write(&root.join("bin/ptxas"), "");
    write(&root.join("include/cuda.h"), "");
    machine.set("CUDA_PLATFORM_ROOT", &root);
    let expected = format!("{0}/bin/ptxas\n{0}/include\nnvrtc false\n", root.display());
    assert_eq!(run(&machine, &["tool=ptxas", "includes", "has=nvrtc"]).stdout, expected);
    assert_error(run(&machine, &["tool=nvcc"]), "Missing", &["CUDA_PLATFORM_ROOT"]);
    assert_error(run(&machine, &["compile=90"]), "Missing", &["libnvrtc.so.13", "hint:"]);
}

#[test]
fn the_report_has_both_sides_and_each_library_s_path() {
    let report = run(&machine_with(Driver::new("13.3", &[90])), &["has=nvrtc", "report"]).stdout;
    let words = report.split_whitespace().collect::<Vec<_>>().join(" ");
    for part in [
        "build this machine driver none 13.3 gpu none Stand-in 90, sm_90",
        "built with CUDA 13.2",
        "driver/libcuda.so.13030.0",
        "/libnvrtc.so.13",
        "check: ok",
    ] {
        assert_contains(&words, part);
    }
    assert!(!report.contains("another toolkit"), "{report}");
}

#[test]
fn the_report_flags_what_something_else_loaded_from_another_toolkit() {
    let machine = Machine::bare();
    for name in ["libnvrtc.so.13", "libnvrtc.so.12", "libcublas.so.12"] {
        let path = machine.path(name);
        shared_library(&path, "", &[]);
        let open = format!("dlopen={}", path.display());
        for steps in [&[&open, "report"][..], &[&open, "has=nvrtc", "report"]] {
            assert_contains(run(&machine, steps), &format!("{name} (from another toolkit"));
        }
    }
}
