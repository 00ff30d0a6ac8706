//! `bundle`: a folder with the program and all that it needs but the driver.

mod args;
mod compile;

use cuda_platform_build::{Error, ErrorKind, Result};
use cuda_platform_core::list;
use cuda_platform_select::{Name, Request, Selection};

use self::compile::Compiler;
use super::own_build::OwnBuild;
use crate::binary::Binary;
use crate::project::build::{self, Build};
use crate::project::cargo::SYS_CRATE;
use crate::project::options::BuildOptions;
use crate::project::survey::Survey;
use crate::project::synced::Purpose;
use crate::setup::Setup;
use crate::shipping::{Contents, Folder, Headers, Libraries};
use crate::terminal::ui::{self, Page};

pub use args::BundleArgs;

pub fn run(args: &BundleArgs) -> Result<()> {
    // Examples are built with the dev-dependencies.
    let options = BuildOptions {
        cargo: args.cargo.clone(),
        all_targets: !args.example.is_empty(),
        with: Vec::new(),
    };
    let mut build = Build::one(&options)?;
    let root = build.root.clone().ok_or_else(|| {
        Error::new(ErrorKind::Input, "there is no Cargo.toml in this folder or above it")
            .hint("run this in the folder of the program's crate")
    })?;
    let destination = Folder::open(&args.dir)?;
    let survey = Survey::take(&mut build, &root)?;
    // A sync sets its own variables, which only another configuration can override.
    let needs_setup =
        build.has_other_cuda_crates() || !survey.scripts.is_empty() || build.synced.is_some();
    let own = needs_setup.then(|| OwnBuild::open("bundle", &survey, None)).transpose()?;
    if let Some(own) = &own {
        build.prepare_for(&Purpose::Bundle)?;
        build.require(&own.linked());
    } else {
        build.prepare_for_other_machines()?;
        build.follow_cargo_offline();
    }
    let archs = build.is_for_other_machines.then(|| (Name::Archs.variable(), build::PORTABLE));
    let offline = build.cargo_is_offline.then(|| (build::CARGO_OFFLINE.to_owned(), "true"));

    // Installing first gives progress bars, where a build script would be silent.
    let request = build.request()?;
    let (selection, single_arch) = match &own {
        Some(own) => {
            let setup = Setup::install(&build, &request)?;
            own.set_up(&setup, &survey)?;
            let note = setup.single_arch().note();
            (setup.selection, note)
        }
        None => (build::install(&request)?, None),
    };
    let compiler = Compiler {
        args,
        options: &build.options.cargo.clone(),
        variables: archs.into_iter().chain(offline).collect(),
        own: own.as_ref(),
        selection: &selection,
    };
    let programs = compiler.build()?;
    build.require(&own.iter().flat_map(OwnBuild::linked).collect());
    let request = build.request()?;
    let selection = build::install(&request)?;

    let mut contents = Contents::default();
    let mut libraries =
        selection.toolkit.as_ref().map(|toolkit| Libraries::requested(toolkit, &selection));
    // Our loader looks beside the program, and other crates leave that to the run path.
    let opens_libraries_itself = (!build.graph.has(SYS_CRATE) || build.has_other_cuda_crates())
        && libraries.as_ref().is_some_and(|found| !found.files().is_empty());
    for mut program in programs {
        if let Some(libraries) = &mut libraries {
            let binary = Binary::read(&program.path)?;
            let is_linked = libraries.add_linked(&binary)?;
            if (is_linked || opens_libraries_itself) && !binary.looks_beside_itself {
                program = compiler.relink(&program)?;
            }
            if binary.needs_driver() {
                ui::warning(format_args!(
                    "{} is linked to the driver, so it will not start without one",
                    program.name
                ));
            }
        }
        contents.add_program(&program.path)?;
    }
    if let Some(libraries) = &libraries {
        let headers = if args.all_headers { Headers::All } else { Headers::Distributable };
        contents.add_toolkit(libraries, &request, headers)?;
    }
    destination.fill(&contents)?;
    single_arch.iter().for_each(ui::warning);
    summary(args, &contents, &selection, &request).print()
}

fn summary(
    args: &BundleArgs,
    contents: &Contents,
    selection: &Selection,
    request: &Request<'_>,
) -> Page {
    let mut page = Page::default();
    let rows = contents
        .outline()
        .into_iter()
        .map(|(name, bytes)| [name, format!("{:>6}", ui::size(bytes))]);
    page.section(format_args!("Bundled into {}", args.dir.display()), &rows.collect::<Vec<_>>());
    page.line("");
    match &selection.toolkit {
        Some(toolkit) => page.line(format_args!(
            "It needs {} and a driver for CUDA {} or later, and was built for {}.",
            request.platform,
            toolkit.version().release,
            list(selection.targets.iter().map(|target| target.code))
        )),
        None => page.line(format_args!("It has no CUDA: {}.", selection.why_none)),
    }
    page
}
