//! Static libraries: host and device code that is linked into the program.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use cuda_platform_core::{Component, Linkage};
use cuda_platform_select::Context;

use super::{cxx_library, device_runtime};
use crate::cargo::directive::Directive;
use crate::cargo::{link, outputs};
use crate::kernels::compile::images::Format;
use crate::kernels::compile::nvcc::{Output, UNLINKED_DIR};
use crate::kernels::compile::record::KernelSet;
use crate::kernels::plan::session::{Planned, Session};
use crate::kernels::plan::sources;
use crate::kernels::{Built, BuiltSource, bad_input};
use crate::{Error, ErrorKind, Result, Toolkit};

/// The subdirectory for archives, which keeps the rest of `OUT_DIR` off the linker's search path.
const ARCHIVES_DIR: &str = "cuda-platform-archives";

pub fn build(session: &Session<'_>, name: &str) -> Result<Built> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    if !name.starts_with(is_word) || !name.chars().all(|c| is_word(c) || c == '-') {
        return Err(bad_input(
            format!("{name:?} cannot name a static library"),
            "use letters, digits, `_` and `-`, with no `.a` or `.lib`",
        ));
    }
    if session.options.typed {
        let message = "`typed()` is for kernels that Rust launches, not for a static library";
        return Err(bad_input(message.to_owned(), "end with `fatbin()`, or remove `typed()`"));
    }
    let plan = session.plan(sources::DEVICE_AND_HOST, Format::Fatbin)?;
    let left_out = plan.iter().filter(|planned| planned.targets.is_empty());
    for Planned { source, .. } in left_out.filter(|_| session.selection.toolkit.is_some()) {
        session.warn(format!(
            "{} is not in the library {name}, since `min_arch` or `exclude_archs` leaves it none \
             of {}; code that calls it will not link\n\
             hint: add an architecture to CUDA_PLATFORM_ARCHS, or build the file for all of them \
             and leave parts out with `define_for`",
            source.shown.display(),
            cuda_platform_core::list(&session.selection.targets)
        ));
    }
    let sources = plan.iter().map(|Planned { source, targets, .. }| BuiltSource {
        name: source.name.clone(),
        archs: targets.iter().map(|target| target.code).collect(),
        files: Vec::new(),
    });
    let mut built = Built { sources: sources.collect(), library: None, compiled: 0 };

    let Some(nvcc) = session.nvcc(&plan)? else { return Ok(built) };
    let toolkit = nvcc.toolkit;
    let target = session.env.from_cargo("TARGET")?.to_string_lossy();
    if toolkit.layout().platform.is_windows() && !target.ends_with("-msvc") {
        let message = format!("nvcc's objects are for MSVC, and cannot be linked for {target}");
        return Err(Error::new(ErrorKind::Unsupported, message)
            .hint("use an -msvc target, or load a `fatbin()` through the driver"));
    }
    let wanted = plan.iter().filter(|planned| !planned.targets.is_empty());
    let jobs =
        wanted.map(|planned| nvcc.compile(&planned.source, Output::Object, &planned.targets));
    let mut objects = session.run(&jobs.collect::<Result<Vec<_>>>()?)?;
    KernelSet::new(session, &nvcc, &plan)?.write(session)?;
    let mut cudadevrt = None;
    if session.flags.is_relocatable() {
        let targets: BTreeSet<_> = plan.iter().flat_map(|it| it.targets.iter().copied()).collect();
        let job = nvcc.device_link(&objects, Output::Object, &Vec::from_iter(targets))?;
        let linked = job.output.clone();
        session.run(&[job])?;
        cudadevrt = Some(device_runtime::link(session, toolkit, name, &linked, ARCHIVES_DIR)?);
        archive(session, toolkit, &objects, name, &format!("{ARCHIVES_DIR}/{UNLINKED_DIR}"))?;
        objects.push(linked);
    }

    built.library = Some(archive(session, toolkit, &objects, name, ARCHIVES_DIR)?);
    let dir = session.paths.out_dir.join(ARCHIVES_DIR);
    built.compiled = session.compiled();
    session.tell_cargo([Directive::LinkSearch(dir), Directive::LinkLib(format!("static={name}"))]);
    session.tell_cargo(cudadevrt);
    link_runtimes(session, toolkit)?;
    Ok(built)
}

/// Makes the library `name` in the directory `subdir` of `OUT_DIR`, and gives its path.
fn archive(
    session: &Session<'_>,
    toolkit: &Toolkit,
    objects: &[PathBuf],
    name: &str,
    subdir: &str,
) -> Result<PathBuf> {
    let (out_dir, file) = (&session.paths.out_dir, toolkit.layout().platform.archive(name));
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

fn link_runtimes(session: &Session<'_>, toolkit: &Toolkit) -> Result<()> {
    let selection = session.selection;
    session.tell_cargo(link::library(selection, session.env, Component::Runtime, Linkage::Shared)?);
    if selection.cudart != Some(Linkage::Static) {
        session.tell_cargo(link::rpath(toolkit));
    }
    // MSVC's objects name their C++ library themselves.
    if !toolkit.layout().platform.is_windows() {
        session.tell_cargo(cxx_library::link(session)?);
    }
    Ok(())
}
