//! Static libraries: host and device code that is linked into the program.

use std::fs;
use std::path::PathBuf;

use cuda_platform_core::{Component, Linkage};
use cuda_platform_select::Context;

use super::{cxx_library, device_runtime};
use crate::cargo::directive::Directive;
use crate::cargo::{link, outputs};
use crate::kernels::compile::nvcc::UNLINKED_DIR;
use crate::kernels::compile::objects::Objects;
use crate::kernels::plan::set::CheckedSet;
use crate::{Error, ErrorKind, Result, Toolkit};

/// The subdirectory for archives, which keeps the rest of `OUT_DIR` off the linker's search path.
const ARCHIVES_DIR: &str = "cuda-platform-archives";

/// Archives `objects` as the library `name`, has cargo link it, and gives its path.
pub fn link(
    set: &CheckedSet<'_>,
    toolkit: &Toolkit,
    name: &str,
    objects: Objects,
) -> Result<PathBuf> {
    let Objects { of_sources: mut members, device_link } = objects;
    let mut cudadevrt = None;
    if let Some(linked) = device_link {
        cudadevrt = Some(device_runtime::link(set, toolkit, name, &linked, ARCHIVES_DIR)?);
        archive(set, toolkit, &members, name, &format!("{ARCHIVES_DIR}/{UNLINKED_DIR}"))?;
        members.push(linked);
    }
    let library = archive(set, toolkit, &members, name, ARCHIVES_DIR)?;
    let dir = set.paths.out_dir.join(ARCHIVES_DIR);
    set.tell_cargo([Directive::LinkSearch(dir), Directive::LinkLib(format!("static={name}"))]);
    set.tell_cargo(cudadevrt);
    link_runtimes(set, toolkit)?;
    Ok(library)
}

/// Makes the library `name` in the directory `subdir` of `OUT_DIR`, and gives its path.
fn archive(
    set: &CheckedSet<'_>,
    toolkit: &Toolkit,
    objects: &[PathBuf],
    name: &str,
    subdir: &str,
) -> Result<PathBuf> {
    let (out_dir, file) = (&set.paths.out_dir, toolkit.layout().platform.archive(name));
    let dir = &out_dir.join(subdir);
    fs::create_dir_all(dir).cannot("create", dir)?;
    // cc would strip `lib` from a bare name that starts with it, so it is given the file name.
    let archived = cc::Build::new()
        .cargo_metadata(false)
        .out_dir(dir)
        .objects(objects)
        .try_compile(&format!("lib{name}.a"));
    archived.map_err(|why| {
        Error::new(ErrorKind::Compile, format!("cannot make the static library {name}: {why}"))
            .hint("install binutils, or name the archiver in AR")
            .caused_by(why)
    })?;
    outputs::add(out_dir, &format!("{subdir}/{file}"))?;
    Ok(dir.join(file))
}

fn link_runtimes(set: &CheckedSet<'_>, toolkit: &Toolkit) -> Result<()> {
    let selection = set.selection;
    set.tell_cargo(link::library(selection, set.env, Component::Runtime, Linkage::Shared)?);
    if selection.cudart != Some(Linkage::Static) {
        set.tell_cargo(link::rpath(toolkit));
    }
    // MSVC's objects name their C++ library themselves.
    if !toolkit.layout().platform.is_windows() {
        set.tell_cargo(cxx_library::link(set)?);
    }
    Ok(())
}
