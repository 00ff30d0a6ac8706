//! Published crates on a GPU after nothing but `sync`, and a view beside NVIDIA's installer.

use std::path::{Path, PathBuf};
use std::process::Command;

use cuda_platform_core::layout::entries;
use cuda_platform_tests::{Machine, Outcome, Project, assert_contains};

fn cli(machine: &Machine, dir: &Path, args: &str) -> Outcome {
    let mut command = machine.command(env!("CARGO_BIN_EXE_cargo-cuda-platform"));
    Outcome::of(command.args(args.split(' ')).current_dir(dir).env("CARGO", env!("CARGO")))
        .success()
}

fn launch(fixture: &str) -> Outcome {
    let project = Project::fixture_on(Machine::real(), &format!("crates/{fixture}"));
    if project.dir().join("cut.sh").exists() {
        Outcome::of(project.command("sh").arg("cut.sh").current_dir(project.dir())).success();
    }
    cli(&project, &project.dir(), "sync");
    project.cargo("build").success();
    let mut program = Command::new(project.binary(&format!("uses-{fixture}")));
    Outcome::of(program.arg("--launch").env_clear()).success()
}

#[test]
#[ignore = "needs a GPU, and a toolkit with tileiras"]
fn a_kernel_of_cutile() {
    assert_contains(launch("cutile"), "right: Ok(true)");
}

#[test]
#[ignore = "needs a GPU"]
fn a_kernel_of_cubecl_with_no_variable_set() {
    assert_contains(launch("burn"), "right: Ok(true)");
}

#[test]
#[ignore = "needs a GPU"]
fn a_kernel_of_risc0() {
    assert_contains(launch("risc0"), "right: Ok(true)");
}

#[test]
#[ignore = "needs a GPU, and CUTLASS"]
fn kernels_of_flash_attn_and_mistral_rs() {
    let said = launch("attention");
    assert_contains(&said, "attention is right: Ok(true)");
    assert_contains(&said, "scales are right: Ok(true)");
}

#[test]
#[ignore = "needs CUDA 13.0 from NVIDIA's installer in /usr/local/cuda, and pip"]
fn a_view_has_what_the_installer_has_for_its_components() {
    let (mut machine, dir) = (Machine::bare(), tempfile::tempdir().unwrap());
    machine.set("CUDA_PLATFORM_VERSION", "13.0");
    let variables = cli(&machine, dir.path(), "env --json --with nvrtc").stdout;
    let variables: serde_json::Value = serde_json::from_str(&variables).unwrap();
    let (view, real) =
        (Path::new(variables["CUDA_HOME"].as_str().unwrap()), Path::new("/usr/local/cuda"));
    // Each folder, and how the names start in it that belong to the compiler, cudart and NVRTC.
    let folders = [
        ("", "bin include lib64 nvvm targets version"),
        ("bin", "__nvcc bin2c crt cudafe fatbinary nvcc nvlink ptxas"),
        ("include", "cccl crt cuda.h cuda_fp cuda_runtime nvrtc"),
        ("lib64", "libcudadevrt libcudart libculibos libnvrtc.so libnvrtc-builtins.so"),
        ("lib64/cmake", "cccl cub libcudacxx thrust"),
        ("lib64/stubs", "libcuda."),
        ("nvvm", "bin lib"),
        ("nvvm/lib64", "libnvvm"),
    ];
    let mut missing = Vec::<PathBuf>::new();
    for (folder, starts) in folders {
        let names = entries(&real.join(folder))
            .into_iter()
            .map(|it| it.file_name().unwrap().display().to_string());
        // No program asks for a library by more than its soname.
        let names = names.filter(|it| {
            starts.split(' ').any(|start| it.starts_with(start)) && it.matches('.').count() < 4
        });
        let paths = Vec::from_iter(names.map(|name| Path::new(folder).join(name)));
        assert!(!paths.is_empty(), "the installer has nothing in {folder:?}");
        missing.extend(paths.into_iter().filter(|path| !view.join(path).exists()));
    }
    assert!(missing.is_empty(), "{missing:#?}");
}
