//! The scripts that cargo runs as a project's linker and as its rustc.
//!
//! They are in the project and not in the store, so that a link can bring back a store that has been
//! emptied, and a project that needs no CUDA builds without one.

use std::path::Path;

use cuda_platform_build::Result;
use cuda_platform_build::internal::path_text;

pub const HEADER: &str =
    "# Written by `cargo cuda-platform sync` for this machine. Run that again; do not edit.\n";

/// A script that runs the first of `programs` that exists as the front `role`, and else `fallback`.
pub fn script(role: &str, programs: &[&Path], fallback: &Path) -> Result<String> {
    let quoted = |path: &Path| Ok(format!("'{}'", path_text(path)?.replace('\'', r"'\''")));
    let programs = programs.iter().map(|path| quoted(path)).collect::<Result<Vec<_>>>()?.join(" ");
    let fallback = quoted(fallback)?;
    Ok(format!(
        r#"#!/bin/sh
{HEADER}for program in {programs}; do
    [ -x "$program" ] && exec "$program" {role} "$0" "$@"
done
echo 'cuda-platform: the command line is gone; install it, and run `cargo cuda-platform sync`' >&2
exec {fallback} "$@"
"#
    ))
}
