//! `bundle`: a folder with the program and all that it needs but the driver.

mod args;
mod check;
mod compile;
mod summary;

use std::collections::BTreeSet;
use std::path::Path;

use cuda_platform_build::{Error, ErrorKind, Result};
use cuda_platform_select::{Name, Selection};

use self::compile::{Built, Compiler};
use super::own_build::OwnBuild;
use crate::binary::{Binary, Image};
use crate::project::build::{self, Build};
use crate::project::cargo::SYS_CRATE;
use crate::project::options::BuildOptions;
use crate::project::survey::Survey;
use crate::project::synced::Purpose;
use crate::setup::{Setup, SingleArch};
use crate::shipping::{Contents, Folder, Headers, Libraries, built_libraries};

pub use args::BundleArgs;

pub fn run(args: &BundleArgs) -> Result<()> {
    // Examples and tests are built with the dev-dependencies.
    let all_targets = args.tests || !args.example.is_empty();
    let options = BuildOptions { cargo: args.cargo.clone(), all_targets, with: Vec::new() };
    let mut build = Build::one(&options)?;
    let root = build.root.clone().ok_or_else(|| {
        Error::new(ErrorKind::Input, "there is no Cargo.toml in this folder or above it")
            .hint("run this in the folder of the program's crate")
    })?;
    let destination = Folder::open(&args.dir)?;
    let survey = Survey::take(&mut build, &root)?;
    let own = own_build(args, &mut build, &survey)?;
    let archs = build.is_for_other_machines.then(|| (Name::Archs.variable(), build::PORTABLE));
    let offline = build.cargo_is_offline.then(|| (build::CARGO_OFFLINE.to_owned(), "true"));

    // Installing first gives progress bars, where a build script would be silent.
    let request = build.request()?;
    let expected = match &own {
        Some(own) => {
            let setup = Setup::install(&build, &request)?;
            own.set_up(&setup, &survey)?;
            setup.selection
        }
        None => build::install(&request)?,
    };
    let compiler = Compiler {
        args,
        options: &build.options.cargo.clone(),
        variables: archs.into_iter().chain(offline).collect(),
        own: own.as_ref(),
        selection: &expected,
    };
    let built = compiler.build()?;
    build.require(&own.iter().flat_map(OwnBuild::linked).collect());
    let request = build.request()?;
    let selection = build::install(&request)?;

    let (mut contents, images, libraries) = gather(&build, &compiler, &built, &selection)?;
    let single = SingleArch::new(&build, &request, &selection.targets);
    let targets = if single.packages.is_empty() { &selection.targets } else { &single.targets };
    let gpus = BTreeSet::from_iter(targets.iter().map(|target| target.code.arch().capability));
    check::run(&images, &gpus, !build.is_for_other_machines, &built.out_dirs)?;
    if let Some(libraries) = &libraries {
        let headers = if args.all_headers { Headers::All } else { Headers::Distributable };
        contents.add_toolkit(libraries, &request, headers)?;
    }
    destination.fill(&contents)?;
    summary::page(&args.dir, &contents, &build, &selection)?.print()
}

/// `None` for a project whose only use of CUDA is through our crates, which plain cargo builds.
fn own_build(args: &BundleArgs, build: &mut Build, survey: &Survey) -> Result<Option<OwnBuild>> {
    let has_others = build.has_other_cuda_crates() || !survey.scripts.is_empty();
    // Only another configuration overrides a sync, and only the link front reaches every test.
    if !has_others && build.synced.is_none() && !args.tests {
        build.prepare_for_other_machines()?;
        build.follow_cargo_offline();
        return Ok(None);
    }
    let own = OwnBuild::open("bundle", &build.metadata, None)?;
    build.prepare_for(&Purpose::Bundle)?;
    build.require(&own.linked());
    Ok(Some(own))
}

/// The files that the build made, their device code, and what they need of the toolkit.
fn gather<'a>(
    build: &Build,
    compiler: &Compiler<'_>,
    built: &Built,
    selection: &'a Selection,
) -> Result<(Contents, Vec<Image>, Option<Libraries<'a>>)> {
    let (mut contents, mut images) = (Contents::default(), Vec::new());
    let mut libraries =
        selection.toolkit.as_ref().map(|it| Libraries::requested(it, selection, &build.linked));
    // Our loader looks beside the program, and other crates leave that to the run path.
    let opens_libraries_itself = (!build.graph.has(SYS_CRATE) || build.has_other_cuda_crates())
        && libraries.as_ref().is_some_and(|found| !found.files().is_empty());
    // Each of these gives whether the file needs one of the toolkit's libraries.
    let mut add = |folder: &str, name: &Path, file: &Path| -> Result<bool> {
        let (binary, code) = Binary::read_with_code(file)?;
        images.extend(code.into_iter().filter(|image| !image.is_empty));
        contents.add_built(if binary.is_for_windows { "" } else { folder }, name, file, &binary)?;
        libraries.as_mut().map_or(Ok(false), |libraries| libraries.add_linked(&binary))
    };
    for program in &built.programs {
        let (name, path) = (Path::new(program.path.file_name().unwrap_or_default()), &program.path);
        let own = built_libraries(path, &built.link_dirs)?;
        own.iter().try_for_each(|(name, file)| add("lib", name.as_ref(), file).map(drop))?;
        let needs_lib = add("", name, path)? || opens_libraries_itself || !own.is_empty();
        let binary = Binary::read(path)?;
        // One that needs no library at all is static, and must have no run path.
        if needs_lib && !binary.looks_beside_itself() && !binary.needed.is_empty() {
            add("", name, &compiler.relink(program)?.path)?;
        }
    }
    Ok((contents, images, libraries))
}
