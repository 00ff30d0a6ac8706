//! What `-lcuda` finds in a view: an object that opens the driver when the program starts.
//!
//! Wheels have no stub to link against, and a program that is linked to NVIDIA's stub does not start
//! without a driver.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use cuda_platform_build::{Error, ErrorKind, Result, Toolkit};
use cuda_platform_core::platform::Platform;
use cuda_platform_core::{Release, files, process};
use cuda_platform_select::{Env, HostCompiler};

pub const SOURCE: &str = include_str!("driver.c");

/// The linker script that `-lcuda` finds, and the object that it names. zig looks for the object on
/// the search path only if it is named as a library is.
pub const SCRIPT: &str = "libcuda.so";
const OBJECT: &str = "cuda-platform-driver.a";

/// The headers that declare the driver's functions. Wheels lack some.
const HEADERS: [&str; 4] = ["cuda.h", "cudaEGL.h", "cudaGL.h", "cudaVDPAU.h"];

/// Functions that the source itself names, or whose header is in a package of its own.
const ALWAYS: [&str; 4] =
    ["cuGetErrorName", "cuGetErrorString", "cuProfilerStart", "cuProfilerStop"];

/// Whether the source has jumps for the processor of `platform`.
pub fn exists_for(platform: Platform) -> bool {
    matches!(platform, Platform::LinuxX86_64 | Platform::LinuxSbsa | Platform::LinuxTegra)
}

pub fn is_in(dir: &Path) -> bool {
    [SCRIPT, OBJECT].iter().all(|name| dir.join(name).is_file())
}

/// Compiles the object for the driver functions of `toolkit`, and puts it in `dir`.
pub fn install(dir: &Path, toolkit: &Toolkit, compiler: &HostCompiler, env: &Env) -> Result<()> {
    let mut names: BTreeSet<String> = ALWAYS.map(str::to_owned).into();
    for header in HEADERS.iter().filter_map(|name| toolkit.layout().header(name)) {
        let bytes = fs::read(&header).map_err(files::cannot("read", &header))?;
        names.extend(function_names(&String::from_utf8_lossy(&bytes)));
    }
    let scratch = files::scratch_in(dir)?;
    let lines: String = names.iter().map(|name| format!("FUNCTION({name})\n")).collect();
    files::write_atomic(&scratch.path().join("functions.h"), lines)?;
    files::write_atomic(&scratch.path().join("driver.c"), SOURCE)?;
    let mut command = env.command(&compiler.path);
    command.current_dir(scratch.path()).args(["-x", "c", "-fPIC", "-c", "driver.c", "-o", OBJECT]);
    process::ask(command).map_err(|why| {
        Error::new(
            ErrorKind::Compile,
            format!("{compiler} cannot compile the driver's stand-in: {why}"),
        )
        .hint("install its C compiler too, or name another in CUDA_PLATFORM_HOST_COMPILER")
    })?;
    let object = dir.join(OBJECT);
    fs::rename(scratch.path().join(OBJECT), &object).map_err(files::cannot("write", &object))?;
    // Before glibc 2.34, `dlopen` is in libdl. zig cannot find that library for a script.
    let has_libdl = compiler.glibc.is_none_or(|glibc| glibc < Release::new(2, 34));
    let script = format!("INPUT({OBJECT}{})\n", if has_libdl { " -ldl" } else { "" });
    Ok(files::write_atomic(&dir.join(SCRIPT), script)?)
}

/// Every word of `header` that is named as a driver function is, such as `cuMemAlloc_v2`.
///
/// A word too many costs a few bytes. Taking them all also covers the old versions of functions,
/// which the header declares only under `#if`, and which crates with older bindings call.
fn function_names(header: &str) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    let mut previous = "";
    let words = header.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    for word in words.filter(|word| !word.is_empty()) {
        if word.strip_prefix("cu").is_some_and(|rest| rest.starts_with(char::is_uppercase)) {
            names.insert(word.to_owned());
            // These macros paste on the suffix of a function's per-thread-stream form.
            match previous {
                "__CUDA_API_PTDS" => names.insert(format!("{word}_ptds")),
                "__CUDA_API_PTSZ" => names.insert(format!("{word}_ptsz")),
                _ => false,
            };
        }
        previous = word;
    }
    names
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_include_old_versions_and_per_thread_forms() {
        let header = "#define cuCopy __CUDA_API_PTDS(cuCopy_v2)\n\
                      CUresult CUDAAPI cuInit(cuuint32_t é); /* see cudaMalloc */";
        let names = Vec::from_iter(super::function_names(header));
        assert_eq!(names, ["cuCopy", "cuCopy_v2", "cuCopy_v2_ptds", "cuInit"]);
    }
}
