//! Windows, on the files of its real wheels: with the system as a parameter, and under wine.

mod parameter;
mod wine;

use std::path::PathBuf;

use cuda_platform_tests::installs::installed;

const MSVC: &str = "x86_64-pc-windows-msvc";
const MINGW: &str = "x86_64-pc-windows-gnu";

/// A `site-packages` with the Windows wheels of `packages`.
fn wheels(name: &str, packages: &str) -> PathBuf {
    let pip = "pip install --no-deps --no-compile --only-binary=:all: --platform win_amd64";
    installed(&format!("windows-{name}"), &format!("{pip} --target \"$DIR\" {packages}"))
}
