//! The device link that an archive of NVIDIA's needs before a program can be linked to it.

use std::path::{Path, PathBuf};

use cuda_platform_core::{Tool, files, process};
use cuda_platform_select::{Env, Selection, Target, nvcc_variables, scratch_for_nvcc};

use crate::{Error, ErrorKind, Result, Toolkit};

/// Whether the archive `name` has relocatable device code. cuFFT's has, for its callbacks, and from
/// CUDA 13 on there is no form of it without them.
pub fn is_needed_by(name: &str) -> bool {
    name == "cufft_static"
}

/// Links the device code in `library`, and gives the path of an archive with the result.
///
/// The linker takes nothing from that archive if the program has a device link of its own that
/// includes `library`.
pub fn archive(
    selection: &Selection,
    toolkit: &Toolkit,
    env: &Env,
    library: &Path,
) -> Result<PathBuf> {
    let name = library.file_name().unwrap_or_default();
    let failed = |why: String| {
        let message = format!("cannot link the device code of {}: {why}", name.display());
        Error::new(ErrorKind::Compile, message).hint(
            "turn on the `kernels` feature of cuda-platform-build, or link the shared library",
        )
    };
    let nvcc = toolkit.tool(Tool::Nvcc).map_err(|error| failed(error.summary()))?;
    let out_dir = Path::new(env.from_cargo("OUT_DIR")?);
    let scratch = scratch_for_nvcc(Some(out_dir))?;
    // nvcc hands its arguments to a shell, so it gets a plain name in a directory of its own.
    files::symlink(library, &scratch.path().join(name))?;
    let run = |args: &[&str]| {
        let mut command = env.command(&nvcc);
        match &selection.host_compiler {
            Some(host) => command
                .envs(host.nvcc_variables(env))
                .arg("-ccbin")
                .arg(&host.path)
                .args(host.nvcc_arguments(toolkit.release())),
            None => command.envs(nvcc_variables(env)),
        };
        command.current_dir(scratch.path()).env("TMPDIR", scratch.path());
        command.args(selection.targets.iter().map(Target::gencode)).args(args);
        process::ask(command).map_err(failed)
    };
    run(&[
        "-dlink",
        "-Xcompiler=-fPIC",
        "-cudadevrt=none",
        &name.to_string_lossy(),
        "-o",
        "linked.o",
    ])?;
    run(&["-lib", "linked.o", "-o", "linked.a"])?;

    let archive = out_dir.join("cuda-platform-device-links").join(name);
    let made = scratch.path().join("linked.a");
    files::write_if_changed(&archive, std::fs::read(&made).map_err(files::cannot("read", &made))?)?;
    Ok(archive)
}
