//! A test compile, which finds what no header states: a glibc that clashes, a missing C++ library,
//! an incomplete toolkit.

use std::path::Path;

use cuda_platform_core::nvcc_args;
use cuda_platform_core::process::{self, Finished};
use cuda_platform_core::{Arch, Tool, digest, files};

use super::{HostCompiler, Rejection};
use crate::Result;
use crate::error::Context;
use crate::inputs::env::Env;
use crate::inputs::log;
use crate::inputs::request::Request;
use crate::toolkit::{self, Toolkit};

/// The directory under `home` with an empty file for each toolkit and compiler that have passed.
/// Failures are not recorded, so that a repair is noticed.
pub const TEST_COMPILES_DIR: &str = "proofs-v1";

/// It goes through every stage that a build does, with a header of each library that a build has.
const SOURCE: &str = "\
#include <cmath>
#include <functional>
#include <cuda_fp16.h>
#if __has_include(<cuda/std/type_traits>)
#include <cuda/std/type_traits>
#endif
__global__ void probe(float *x) { *x = sqrtf(*x); }
void launch(const std::function<float *()> &x) { probe<<<1, 1>>>(x()); }
";
const OUTPUT: &str = "probe.o";

/// What nvcc says when glibc 2.41 or later declares `sinpi` or `rsqrt`, as CUDA's headers also do.
const GLIBC_CLASH: &str = "exception specification is incompatible";

const OTHER_FOLDER: &str =
    "make room there, or set TMPDIR to a folder with a plain name that can be written to";
const MORE_MEMORY: &str = "free some memory, or raise the limit on this process";

/// What the compilers say when the machine runs short, and the remedy. They have no status for it.
const SHORTAGES: [(&str, &str); 7] = [
    ("No space left on device", OTHER_FOLDER),
    ("Disk quota exceeded", OTHER_FOLDER),
    ("Cannot allocate memory", MORE_MEMORY),
    ("out of memory", MORE_MEMORY),
    ("Killed signal terminated", MORE_MEMORY),
    ("died due to signal 9", MORE_MEMORY),
    ("Resource temporarily unavailable", "raise the limit on the number of processes"),
];

/// Compiles a test file with `toolkit` and `compiler`, unless the two have passed before.
pub(super) fn run(
    toolkit: &Toolkit,
    compiler: &HostCompiler,
    request: &Request<'_>,
) -> Result<(), Rejection> {
    let Request { env, settings, .. } = request;
    let variables = nvcc_args::VARIABLES
        .iter()
        .chain(&["CPATH", "CPLUS_INCLUDE_PATH"])
        .map(|name| env.get(name).unwrap_or_default().as_encoded_bytes());
    let parts = [SOURCE, &toolkit.identity, &compiler.identity].into_iter();
    let parts = parts.chain(compiler.toolchain_flags.iter().map(String::as_str));
    let key = digest::of_parts(parts.map(str::as_bytes).chain(variables));
    let mark = settings.home.as_ref().map(|home| home.join(TEST_COMPILES_DIR).join(key));
    if mark.as_ref().is_some_and(|mark| mark.exists()) {
        return Ok(());
    }
    let root = toolkit.root.display();
    log(settings, format_args!("compiling a test kernel with {root} and {compiler}"));

    let scratch = scratch_with_source(env)
        .map_err(|error| Rejection::Machine { why: error.summary(), hint: OTHER_FOLDER })?;
    let nvcc = compile(toolkit, compiler, env, scratch.path())
        .map_err(|error| Rejection::CannotTest(error.summary()))?;
    let shortage = SHORTAGES.iter().find(|(sign, _)| nvcc.output.contains(sign));
    if let Some((sign, hint)) = shortage.filter(|_| !nvcc.status.success()) {
        let why = format!(
            "a test compile in {} fails: {sign}",
            scratch.path().with_file_name("").display()
        );
        return Err(Rejection::Machine { why, hint });
    }
    match compiler.glibc {
        _ if nvcc.status.success() && scratch.path().join(OUTPUT).is_file() => {
            // A home that cannot be written to costs only the time to compile again.
            let _ = mark.map(|mark| files::write_atomic(&mark, ""));
            Ok(())
        }
        Some(glibc) if nvcc.output.contains(GLIBC_CLASH) => Err(Rejection::GlibcClash(glibc)),
        _ if nvcc.status.success() => Err(Rejection::TestCompileWritesNothing),
        _ => Err(Rejection::TestCompileFails {
            compiler: compiler.to_string(),
            why: nvcc.error_line(),
        }),
    }
}

fn scratch_with_source(env: &Env) -> Result<files::TempDir> {
    let scratch = toolkit::scratch_for_nvcc(env.unwatched("OUT_DIR").map(Path::new))?;
    files::write_atomic(&scratch.path().join("probe.cu"), SOURCE)?;
    Ok(scratch)
}

fn compile(toolkit: &Toolkit, compiler: &HostCompiler, env: &Env, dir: &Path) -> Result<Finished> {
    let path = toolkit::name_for_nvcc(&toolkit.tool(Tool::Nvcc)?)?;
    let mut nvcc = env.command(&path);
    nvcc.current_dir(dir).envs(compiler.nvcc_variables(env)).env("TMPDIR", dir);
    nvcc.arg("-ccbin").arg(&compiler.path).args(compiler.nvcc_arguments(toolkit.release()));
    let arch = toolkit.capabilities.iter().rfind(|capability| !capability.is_tegra());
    nvcc.args(arch.map(|capability| format!("-arch=sm_{}", Arch::from(*capability))));
    for include in toolkit.include_dirs() {
        nvcc.arg("-I").arg(toolkit::name_for_nvcc(include)?);
    }
    nvcc.args(["-c", "probe.cu", "-o", OUTPUT]);
    process::run(nvcc, process::QUERY_LIMIT).cannot("run", &path)
}
