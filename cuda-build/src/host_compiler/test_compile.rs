//! A test compile, which finds what no header states: a glibc that clashes, a missing C++ library,
//! an incomplete toolkit.

use std::path::Path;

use cuda_platform_core::{Arch, Tool, digest, files, process};

use super::find::NVCC_FLAGS;
use super::{HostCompiler, limits};
use crate::error::Context;
use crate::inputs::request::Request;
use crate::{Result, Toolkit, toolkit};

/// Each file in it is an empty mark that one pair has compiled. Failures are not kept, so that a
/// repair is noticed.
pub const FOLDER: &str = "proofs-v1";

const KERNEL: &str = "#include <cuda_fp16.h>\n\
                      #include <cmath>\n\
                      __global__ void probe(float *x) { *x = sqrtf(*x); }\n";

pub(super) fn compiles(
    toolkit: &Toolkit,
    compiler: &HostCompiler,
    request: &Request<'_>,
) -> Result<(), String> {
    let env = request.env;
    let variables = NVCC_FLAGS
        .iter()
        .chain(&["CPATH", "CPLUS_INCLUDE_PATH"])
        .map(|name| env.get(name).unwrap_or_default().as_encoded_bytes());
    let key = digest::of_parts(
        [toolkit.identity.as_bytes(), compiler.identity.as_bytes()].into_iter().chain(variables),
    );
    let mark = request.settings.home.as_ref().map(|home| home.join(FOLDER).join(key));
    if mark.as_ref().is_some_and(|mark| mark.exists()) {
        return Ok(());
    }
    request.log(format_args!(
        "compiling a test kernel with {} and {compiler}",
        toolkit.root.display()
    ));
    let complaint = toolkit::scratch_for_nvcc(env.unwatched("OUT_DIR").map(Path::new))
        .and_then(|scratch| compile(toolkit, compiler, request, scratch.path()));
    match complaint.map_err(|error| error.summary())? {
        Some(complaint) => Err(complaint),
        None => {
            // A home that cannot be written to costs only the time to compile again.
            let _ = mark.map(|mark| files::write_atomic(&mark, ""));
            Ok(())
        }
    }
}

/// Gives what went wrong in nvcc, if anything did.
fn compile(
    toolkit: &Toolkit,
    compiler: &HostCompiler,
    request: &Request<'_>,
    dir: &Path,
) -> Result<Option<String>> {
    files::write_atomic(&dir.join("probe.cu"), KERNEL)?;
    let path = toolkit.tool(Tool::Nvcc)?;
    let mut nvcc = request.env.command(&path);
    nvcc.current_dir(dir)
        .env("TMPDIR", dir)
        .envs(compiler.env.iter().cloned())
        .arg("-ccbin")
        .arg(&compiler.path);
    let arch = toolkit.capabilities.iter().rfind(|capability| !capability.is_tegra());
    nvcc.args(arch.map(|capability| format!("-arch=sm_{}", Arch::from(*capability))));
    for include in toolkit.include_dirs() {
        nvcc.arg("-I").arg(include);
    }
    nvcc.args(["-cubin", "probe.cu", "-o", "probe.cubin"]);
    let finished = process::run(nvcc, process::QUERY_LIMIT).cannot("run", &path)?;
    Ok(match compiler.glibc {
        _ if finished.status.success() && dir.join("probe.cubin").is_file() => None,
        Some(glibc) if finished.output.contains("exception specification is incompatible") => {
            Some(limits::glibc_clash(glibc))
        }
        _ if finished.status.success() => {
            Some("its nvcc ends without an error but writes nothing".to_owned())
        }
        _ => Some(format!("a test compile with {compiler} fails: {}", finished.error_line())),
    })
}
