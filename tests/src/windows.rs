//! The real wheels for Windows, and shell scripts that stand in for its compilers.

use std::path::PathBuf;

use cuda_platform_core::files::symlink;

use crate::installs::installed;
use crate::{Machine, write_script};

/// The Rust target, and the host that the tests make out to be.
pub const MSVC: &str = "x86_64-pc-windows-msvc";

/// A `site-packages` with the Windows wheels of `packages`.
pub fn wheels(name: &str, packages: &str) -> PathBuf {
    let pip = "pip install --no-deps --no-compile --only-binary=:all: --platform win_amd64";
    installed(&format!("windows-{name}"), &format!("{pip} --target \"$DIR\" {packages}"))
}

/// The same with cudart and the headers of `release`.
pub fn runtime(release: &str) -> PathBuf {
    wheels(release, &format!("'nvidia-cuda-runtime=={release}.*' 'nvidia-cuda-crt=={release}.*'"))
}

/// Gives `machine` that runtime as its only toolkit, whose root is returned, with an nvcc that
/// appends its arguments to the machine's file `log`. Like MSVC's, its `cl` fails without a source
/// file if a variable gives it options.
pub fn install(machine: &mut Machine, release: &str) -> PathBuf {
    let (root, log) = (machine.path("CUDA Toolkit"), machine.path("log"));
    for dir in ["include", "lib", "bin/x86_64"] {
        symlink(&runtime(release).join("nvidia/cu13").join(dir), &root.join(dir)).unwrap();
    }
    let nvcc = format!(
        "case $1 in --version) echo 'release {release}, V';; --*) ;;\n\
         *) echo \"$*\" >> '{}'; for last; do :; done; : > \"$last\";; esac",
        log.display()
    );
    write_script(&root.join("bin/nvcc.exe"), &nvcc);
    let cl = machine.path("cl.exe");
    write_script(&cl, "echo 'Version 19.44.35207 for x64' >&2; [ -z \"$CL$_CL_\" ] || exit 2");
    machine.own_home();
    machine.set("CUDA_PLATFORM_SOURCE", "local").set("CUDA_PATH", &root).set("CXX", cl);
    root
}
