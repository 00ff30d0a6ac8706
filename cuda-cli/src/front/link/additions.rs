//! The objects that the link front adds to a program: machine code for its PTX, and what tells it
//! where the toolkit is.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use cuda_platform_build::{Error, ErrorKind, Result};
use cuda_platform_core::{Capability, Code, digest, files, process};
use cuda_platform_nvcc::EngineOptions;
use cuda_platform_select::Context;

use super::line::Line;
use crate::binary;
use crate::binary::ptx::Text;
use crate::front::assembler::{Assembled, assemble};
use crate::libraries::c_string;
use crate::project::synced::Assembly;

const LOADERS: &str = include_str!("loaders.c");
const ROOT: &str = include_str!("root.c");

/// Has the driver given machine code for each text of PTX in the inputs of `line`.
pub fn add_machine_code(line: &mut Line, assembly: &Assembly) -> Result<()> {
    // Rust's own libraries have none.
    let inputs = line.inputs().filter(|file| !file.iter().any(|part| part == "rustlib"));
    let inputs = Vec::from_iter(inputs.filter_map(|file| binary::map(file).ok()));
    let texts = inputs.iter().flat_map(|bytes| Text::all_in_input(bytes));
    let texts = BTreeMap::from_iter(texts.map(|text| (text.label(), text)));
    // A link can have only one wrapper.
    if texts.is_empty() || line.wraps("dlsym") {
        return Ok(());
    }
    let key = format!("{LOADERS} {assembly:?} {:?}", texts.keys());
    let object = kept_object(line, &key, &assembly.compiler, |dir| {
        // SAFETY: the files that this process has open are not those that MAKEFLAGS names.
        let jobserver = unsafe { jobserver::Client::from_env_ext(true) }.client.ok();
        let package = std::env::var_os("CARGO_PKG_NAME").unwrap_or_default();
        let usage = dir.with_file_name(EngineOptions::USAGE_DIR).join(package);
        let all =
            assemble(assembly, &Vec::from_iter(texts.values().copied()), jobserver, Some(usage))?;
        let mut table = String::new();
        for (number, (label, made)) in texts.keys().zip(all).enumerate() {
            let Some(made) = made else { continue };
            let image = [&label.to_bytes(), &made.fatbin[..]].concat();
            files::write_atomic(&dir.join(format!("{number}.image")), image)?;
            table += &format!("IMAGE({number}, {})\n", gpus_of(&made));
        }
        files::write_atomic(&dir.join("images.h"), table)?;
        Ok(LOADERS.to_owned())
    })?;
    line.prepend(["-Wl,--wrap=dlsym".into(), object.into()]);
    Ok(())
}

fn gpus_of(made: &Assembled) -> String {
    let runs =
        |sm: &u32| made.archs.iter().any(|it| Code::Cubin(*it).runs_on(Capability::from_sm(*sm)));
    cuda_platform_core::list((1..1000).filter(runs))
}

/// Has the program set each of `variables` that is unset when it starts to a folder with the
/// toolkit's headers: its own, or else `root`.
pub fn add_root(
    line: &mut Line,
    variables: &[&String],
    root: &Path,
    compiler: &Path,
) -> Result<()> {
    let names: String = variables.iter().map(|name| c_string(name.as_ref()) + ",").collect();
    let source =
        format!("#define VARIABLES {names}\n#define BUILD_ROOT {}\n{ROOT}", c_string(root));
    let object = kept_object(line, &source, compiler, |_| Ok(source.clone()))?;
    line.prepend([object.into()]);
    Ok(())
}

/// The object for `key`, which is kept beside the link's output so that the next link finds it.
/// `prepare` fills a folder with what its source includes, and gives that source.
fn kept_object(
    line: &Line,
    key: &str,
    compiler: &Path,
    prepare: impl FnOnce(&Path) -> Result<String>,
) -> Result<PathBuf> {
    let name = digest::of_parts([key.as_bytes(), compiler.as_os_str().as_encoded_bytes()]);
    let dir = std::path::absolute(line.output())?.with_file_name("");
    let object = dir.join(format!("cuda-platform-{}.o", &name[..32]));
    if object.exists() {
        return Ok(object);
    }
    let scratch = files::scratch_in(&dir)?;
    files::write_atomic(&scratch.path().join("source.c"), prepare(scratch.path())?)?;
    let mut command = Command::new(compiler);
    command.current_dir(scratch.path()).args(["-x", "c", "-std=gnu11", "-O2", "-w", "-fPIC"]);
    command.args(["-c", "source.c", "-o", "object"]);
    process::ask(command).map_err(|why| {
        Error::new(ErrorKind::Compile, format!("{} cannot compile C: {why}", compiler.display()))
            .hint("install its C compiler too, or name another in CUDA_PLATFORM_HOST_COMPILER")
    })?;
    fs::rename(scratch.path().join("object"), &object).cannot("write", &object)?;
    Ok(object)
}
