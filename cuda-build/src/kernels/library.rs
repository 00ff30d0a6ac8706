//! Static libraries: host and device code that is linked into the program.

use std::fs;
use std::path::PathBuf;

use cuda_platform_core::{Component, Linkage, Tool, files};

use super::images::Format;
use super::session::Session;
use super::step::{Action, Step};
use super::{Built, BuiltSource, bad_input, sources};
use crate::cargo::directive::Directive;
use crate::cargo::link;
use crate::error::Context;
use crate::{Error, ErrorKind, Result, Toolkit};

pub fn build(session: &mut Session<'_>, name: &str) -> Result<Built> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    if !name.starts_with(is_word) || !name.chars().all(|c| is_word(c) || c == '-') {
        return Err(bad_input(
            format!("{name:?} cannot name a static library"),
            "use letters, digits, `_` and `-`, with no `.a` or `.lib`",
        ));
    }
    let plan = session.plan(sources::DEVICE_AND_HOST, Format::Fatbin)?;
    let sources = plan.iter().map(|(source, targets)| BuiltSource {
        name: source.name.clone(),
        archs: targets.iter().map(|target| target.code).collect(),
        files: Vec::new(),
    });
    let mut built = Built { sources: sources.collect(), library: None, compiled: 0 };

    let wanted = || plan.iter().filter(|entry| !entry.1.is_empty());
    let mut steps: Vec<Step<'_>> = wanted()
        .map(|(source, targets)| Step {
            action: Action::Object(targets.clone()),
            source,
            needs: Vec::new(),
        })
        .collect();
    let (Some(toolkit), Some(first)) = (&session.selection.toolkit, steps.first()) else {
        return Ok(built);
    };
    let target = session.env.from_cargo("TARGET")?.to_string_lossy();
    if toolkit.layout.platform.is_windows() && !target.ends_with("-msvc") {
        let message = format!("nvcc's objects are for MSVC, and cannot be linked for {target}");
        return Err(Error::new(ErrorKind::Unsupported, message)
            .hint("use an -msvc target, or load a `fatbin()` through the driver"));
    }
    let relocatable = session.flags()?.is_relocatable();
    if relocatable {
        let targets: std::collections::BTreeSet<_> =
            wanted().flat_map(|entry| entry.1.iter().copied()).collect();
        let link = Step {
            action: Action::DeviceLink(targets.into_iter().collect()),
            source: first.source,
            needs: (0..steps.len()).collect(),
        };
        steps.push(link);
    }
    let made = session.run(&steps)?;

    // A folder of its own keeps the rest of OUT_DIR off the linker's path.
    let dir = session.places.out_dir.join("cuda-platform-archives");
    built.library = Some(archive(toolkit, &made.files, name, dir.clone())?);
    built.compiled = made.compiled;
    session
        .directives
        .extend([Directive::LinkSearch(dir.clone()), Directive::LinkLib(format!("static={name}"))]);
    if relocatable {
        let alias = "cuda_platform_cudadevrt";
        files::symlink(
            &toolkit.tool(Tool::Cudadevrt)?,
            &dir.join(toolkit.layout.platform.archive(alias)),
        )?;
        session.directives.push(Directive::LinkLib(format!("static:-bundle={alias}")));
    }
    link_runtimes(session, toolkit)?;
    Ok(built)
}

fn archive(toolkit: &Toolkit, objects: &[PathBuf], name: &str, dir: PathBuf) -> Result<PathBuf> {
    fs::create_dir_all(&dir).cannot("create", &dir)?;
    // Given in full, a name that itself starts with `lib` stays as it is.
    let archived = cc::Build::new()
        .cargo_metadata(false)
        .out_dir(&dir)
        .objects(objects)
        .try_compile(&format!("lib{name}.a"));
    archived.map_err(|why| {
        Error::new(ErrorKind::Compile, format!("cannot make the static library {name}: {why}"))
            .hint("install binutils, or name the archiver in AR")
    })?;
    Ok(dir.join(toolkit.layout.platform.archive(name)))
}

fn link_runtimes(session: &mut Session<'_>, toolkit: &Toolkit) -> Result<()> {
    let selection = session.selection;
    session.directives.extend(link::library(
        selection,
        Component::Runtime,
        Linkage::Shared,
        &session.places.out_dir,
    )?);
    if selection.cudart != Some(Linkage::Static) {
        session.directives.extend(link::rpath(toolkit)?);
    }
    // MSVC's objects name their runtime themselves. `CXXSTDLIB` is how users of cc choose another.
    if !toolkit.layout.platform.is_windows() {
        let library =
            session.env.get("CXXSTDLIB").map_or("stdc++".into(), |name| name.to_string_lossy());
        session.directives.push(Directive::LinkLib(library.into_owned()));
    }
    Ok(())
}
