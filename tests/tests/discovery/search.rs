//! Which of several local toolkits is taken, and what is said of the others.

use std::fs;
use std::os::unix::fs::symlink;

use cuda_platform_build::Origin;
use cuda_platform_tests::{Driver, Project, assert_contains, notes, write_script};

use crate::tree::{Tree, files, found, machine};

#[test]
fn variables_come_first_then_path_then_the_default_folders_by_number() {
    let (mut machine, system) = machine();
    for release in ["9.2", "11.8", "12.9", "12.10"] {
        Tree::of(release).standard(&system.join(format!("usr/local/cuda-{release}")));
    }
    let version = |machine: &_| found(machine, &["kernels"]).version().to_string();
    assert_eq!(version(&machine), "12.10");
    symlink("cuda-11.8", system.join("usr/local/cuda")).unwrap();
    assert_eq!(version(&machine), "11.8");
    assert_eq!(version(machine.prepend("PATH", &system.join("usr/local/cuda-12.9/bin"))), "12.9");
    assert_eq!(
        version(machine.set("CUDACXX", system.join("usr/local/cuda-12.10/bin/nvcc"))),
        "12.10"
    );
    assert_eq!(version(machine.set("CUDA_PATH", system.join("usr/local/cuda"))), "11.8");
}

#[test]
fn a_toolkit_a_driver_and_a_gpu_from_the_future_work() {
    for release in ["13.99", "14.0"] {
        let (mut machine, system) = machine();
        let root = system.join("usr/local/cuda");
        Tree::of(release).standard(&root);
        files(
            &root,
            &format!("include/curand.h lib64/libcurand.so.11 lib64/libcurand.so.11.{release}"),
        );
        machine.install(&Driver::new("14.1", &[150]));
        let selection =
            machine.set("MORE_TARGETS", "sm_150").resolve(&["kernels", "curand"]).unwrap();
        assert_eq!(
            (selection.tag(), cuda_platform_core::list(&selection.targets)),
            (release.to_owned(), "sm_150, compute_150".to_owned())
        );
        assert_eq!(selection.notes, []);
    }
}

#[test]
fn a_gpu_newer_than_the_toolkit_gets_ptx_and_a_warning() {
    let (mut machine, system) = machine();
    Tree::of("12.4").standard(&system.join("usr/local/cuda"));
    machine.install(&Driver::new("13.0", &[120]));
    assert_contains(
        notes(&machine.resolve(&["kernels"]).unwrap()),
        "is newer than CUDA 12.4, and gets compatible code: compute_90",
    );
}

#[test]
fn broken_and_mixed_installs_are_passed_over_with_their_reasons() {
    let (machine, system) = machine();
    let root = |release: &str| system.join(format!("usr/local/cuda-{release}"));
    for release in ["12.9", "12.8", "12.6", "12.5", "12.4"] {
        Tree::of(release).standard(&root(release));
    }
    Tree::of("12.0").nvcc(&root("12.9").join("bin"));
    write_script(
        &root("12.8").join("bin/nvcc"),
        "echo 'error while loading shared libraries'; exit 127",
    );
    let cudart = root("12.6").join("lib64/libcudart.so.12");
    fs::rename(&cudart, cudart.with_extension("12.1.105")).unwrap();
    symlink("libcudart.so.12.1.105", cudart).unwrap();
    fs::remove_file(root("12.5").join("include/cuda.h")).unwrap();

    assert_eq!(found(&machine, &["kernels"]).root(), root("12.4"));
    fs::remove_file(root("12.4").join("lib64/libcudart.so.12")).unwrap();
    let error = machine.resolve(&["kernels"]).unwrap_err();
    for reason in [
        "its nvcc is 12.0",
        "its nvcc does not run: error while",
        "its cudart is 12.1",
        "has no cuda.h",
        "has no cudart library",
    ] {
        assert_contains(&error, reason);
    }
}

#[test]
fn the_refusal_reads_as_the_design_has_it() {
    let (mut machine, system) = machine();
    Tree::of("13.0").standard(&system.join("usr/local/cuda"));
    machine.install(&Driver::new("13.0", &[70]));
    let error = machine
        .unset("CUDA_PLATFORM_SOURCE")
        .set("CUDA_PLATFORM_OFFLINE", "1")
        .resolve(&[])
        .unwrap_err();
    let expected = "\
no CUDA toolkit fits this machine (driver 13.0; Stand-in 70, sm_70)
  13.0 at /usr/local/cuda  cannot target sm_70 (dropped in 13.0)
  13.0 to 13.5 managed  cannot target sm_70 (dropped in 13.0)
  10.2 to 12.9 managed  not installed, and CUDA_PLATFORM_OFFLINE is set
hint: run `cargo cuda-platform fetch` while online, or set CUDA_PLATFORM_ROOT to a 12.x toolkit";
    assert_eq!(error.to_string().replace(system.to_str().unwrap(), ""), expected);
}

#[test]
fn root_is_used_or_the_build_fails() {
    let (mut machine, system) = machine();
    Tree::of("12.4").standard(&system.join("usr/local/cuda"));
    Tree::of("13.0").standard(&system.join("named"));
    machine.unset("CUDA_PLATFORM_SOURCE").set("CUDA_PLATFORM_ROOT", system.join("named"));
    assert_eq!(found(&machine, &[]).root(), system.join("named"));
    assert_contains(
        machine.set("CUDA_PLATFORM_DRIVER", "12.4").resolve(&[]).unwrap_err(),
        "newer than the driver (12.4)",
    );
}

#[test]
fn a_target_without_cuda_gets_none() {
    for target in ["aarch64-apple-darwin", "x86_64-unknown-linux-musl", "wasm32-unknown-unknown"] {
        let selection = machine().0.resolve_for(target, &["kernels"]).unwrap();
        assert_eq!(
            (selection.origin(), selection.why_none),
            (Origin::None, format!("CUDA does not exist for {target}"))
        );
    }
}

#[test]
fn repointing_the_default_link_is_noticed() {
    let mut project = Project::fixture("bare");
    let local = project.system().join("usr/local");
    for release in ["12.4", "12.6"] {
        let root = local.join(format!("cuda-{release}"));
        Tree::of(release).standard(&root);
        let cudart = root.join("lib64/libcudart.so.12");
        fs::rename(&cudart, root.join(format!("lib64/libcudart.so.{release}.1"))).unwrap();
        symlink(format!("libcudart.so.{release}.1"), cudart).unwrap();
    }
    for release in ["12.4", "12.6"] {
        let _ = fs::remove_file(local.join("cuda"));
        symlink(format!("cuda-{release}"), local.join("cuda")).unwrap();
        assert_eq!(
            project.cargo("run").success().stdout,
            format!("{release} local [cuda local 12.4 nvcc]\n")
        );
    }
}

#[test]
fn two_crates_get_one_toolkit_when_only_one_turns_on_local() {
    let mut project = Project::fixture("diamond");
    // A newer minor than the driver's loses to a managed toolkit, unless `local` forbids those.
    Tree::of("13.2").standard(&project.system().join("usr/local/cuda"));
    project.install(&Driver::new("13.0", &[90]));
    assert_eq!(project.cargo("run").success().stdout, "13.0 managed\n".repeat(3));
    assert_eq!(project.cargo("run --features local").success().stdout, "13.2 local\n".repeat(3));
    assert_eq!(project.cargo("build --features local").success().scripts_run(), [""; 0]);
}
