//! The device runtime, cudadevrt, through which kernels launch kernels.
//!
//! A device link defines a registration function for each object that it joins, cudadevrt's own
//! among them, and waits until each object has called it. Two device links in one program would
//! both define cudadevrt's. So each library gets a copy of cudadevrt under names of its own, as a
//! shared library would have.

use std::ffi::CStr;
use std::fs;
use std::path::Path;

use cuda_platform_core::{Tool, digest, process};
use cuda_platform_select::Context;

use crate::cargo::directive::Directive;
use crate::cargo::outputs;
use crate::kernels::plan::set::CheckedSet;
use crate::{Result, Toolkit};

/// Each of these and an object's module id make the name of a symbol.
const PREFIXES: [&str; 2] = ["__fatbinwrap_", "__cudaRegisterLinkedBinary_"];

/// The other global symbols of cudadevrt, which are the same from CUDA 12.4 to 13.5.
const VARIABLES: [&str; 5] = [
    "__CNPRT_VERSION_NUMBER__",
    "cudartErrorCnpMap",
    "cudartErrorCnpMapEntryCount",
    "cudartErrorTable",
    "cudartErrorTableEntryCount",
];

/// Puts the cudadevrt for the library `name` in `dir`, adapts the device link's object `linked` to
/// it, and gives the directive that links it.
pub fn link(
    set: &CheckedSet<'_>,
    toolkit: &Toolkit,
    name: &str,
    linked: &Path,
    dir: &str,
) -> Result<Directive> {
    let package = ["CARGO_PKG_NAME", "CARGO_PKG_VERSION"]
        .map(|variable| set.env.unwatched(variable).unwrap_or_default().as_encoded_bytes());
    let suffix = digest::of_parts(package.into_iter().chain([name.as_bytes()]))[..16].to_owned();
    let original = toolkit.tool(Tool::Cudadevrt)?;
    let copy = linked.with_file_name("cudadevrt.a");
    fs::write(&copy, fs::read(&original).cannot("read", &original)?).cannot("write", &copy)?;

    if let Some(id) = module_id(&fs::read(linked).cannot("read", linked)?)
        && !toolkit.layout().platform.is_windows()
        && let Err(why) = rename(set, &id, &suffix, [&copy, linked])
    {
        set.warn(format!(
            "the library {name} will not link beside another whose kernels launch kernels: {why}\n\
             hint: install binutils, for objcopy"
        ));
    }
    let library = format!("cuda_platform_cudadevrt_{suffix}");
    let file = format!("{dir}/{}", toolkit.layout().platform.archive(&library));
    outputs::write(&set.paths.out_dir, &file, fs::read(&copy).cannot("read", &copy)?)?;
    Ok(Directive::LinkLib(format!("static:-bundle={library}")))
}

/// cudadevrt's module id, if the device link's `object` refers to it.
fn module_id(object: &[u8]) -> Option<String> {
    let prefix = PREFIXES[0].as_bytes();
    let starts =
        (0..object.len()).filter(|at| object[*at] == b'_' && object[*at..].starts_with(prefix));
    let mut ids = starts.filter_map(|at| {
        CStr::from_bytes_until_nul(&object[at + prefix.len()..]).ok()?.to_str().ok()
    });
    ids.find(|id| id.contains("_cuda_device_runtime_")).map(str::to_owned)
}

/// Adds `suffix` to the names of cudadevrt's symbols in `files`.
fn rename(set: &CheckedSet<'_>, id: &str, suffix: &str, files: [&Path; 2]) -> Result<(), String> {
    // In a cross build, the compiler knows which objcopy is for the target.
    let compiler = set.selection.host_compiler.as_ref().ok_or("there is no host compiler")?;
    let mut ask = set.env.command(&compiler.path);
    ask.arg("-print-prog-name=objcopy");
    let objcopy = process::ask(ask)?;
    let symbols = PREFIXES.map(|prefix| format!("{prefix}{id}"));
    let symbols = symbols.iter().map(String::as_str).chain(VARIABLES);
    let renames: Vec<_> = symbols.map(|it| format!("--redefine-sym={it}={it}_{suffix}")).collect();
    files.into_iter().try_for_each(|file| {
        let mut command = set.env.command(objcopy.trim());
        command.args(&renames).arg(file);
        process::ask(command).map(drop)
    })
}
