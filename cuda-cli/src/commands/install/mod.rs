//! `install`: `cargo install` for a program that needs CUDA.
//!
//! The program's libraries go into a folder of its own under cargo's root, which its run path names.
//! So it does not depend on the store.

mod args;
mod kept;
mod source;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use cuda_platform_build::{Error, ErrorKind, Result};
use cuda_platform_core::files;
use cuda_platform_core::layout::entries;
use cuda_platform_core::stamp::Stamp;

use self::kept::Kept;
use self::source::Source;
use super::exec;
use super::own_build::OwnBuild;
use crate::binary::Binary;
use crate::project::build::{self, Build};
use crate::project::cargo::{self, CargoConfig, CargoOptions};
use crate::project::options::BuildOptions;
use crate::project::survey::Survey;
use crate::project::synced::Purpose;
use crate::setup::Setup;
use crate::shipping::{Contents, Libraries};
use crate::terminal::ui;

pub use args::InstallArgs;

pub fn run(args: &InstallArgs) -> Result<ExitCode> {
    if args.list {
        return exec::show_compiles(&mut command(args, args.root.as_deref()));
    }
    let specs = Vec::from_iter(args.crates.iter().map(|spec| Some(spec.as_str())));
    let mut status = ExitCode::SUCCESS;
    // As cargo does, this goes on after a package that fails.
    for spec in if specs.is_empty() { vec![None] } else { specs } {
        match install(args, spec) {
            Ok(ended) if ended == ExitCode::SUCCESS => {}
            Ok(ended) => status = ended,
            Err(error) => {
                ui::error(&error);
                status = ExitCode::FAILURE;
            }
        }
    }
    Ok(status)
}

fn command(args: &InstallArgs, root: Option<&Path>) -> Command {
    let mut command = args.command();
    command.args(root.map(|root| OsString::from_iter(["--root=".as_ref(), root.as_os_str()])));
    command
}

fn install(args: &InstallArgs, spec: Option<&str>) -> Result<ExitCode> {
    let scratch = files::scratch_in(&std::env::temp_dir())?;
    let source = Source::get(args, spec, scratch.path())?;
    let root = root(args, &source)?;
    let home = root.join("lib/cuda-platform").join(&source.name);
    let options = BuildOptions {
        with: args.with.clone(),
        all_targets: args.passed.has_examples(),
        cargo: CargoOptions { manifest_path: Some(source.manifest), ..args.passed.cargo_options() },
    };
    let mut build = Build::for_purpose(&options, &Purpose::Install(home.clone()))?;
    let workspace = build.root.clone().unwrap_or_default();
    let survey = Survey::take(&mut build, &workspace)?;
    let own = OwnBuild::open("install", &build.metadata, args.target_dir.as_deref())?;
    build.require(&own.linked());
    let request = build.request()?;
    let setup = Setup::install(&build, &request)?;
    setup.warn();
    setup.give_notes();
    own.set_up(&setup, &survey)?;

    let mut cargo = command(args, Some(&root));
    own.direct(&mut cargo)?;
    cargo.envs(build.cargo_is_offline.then_some((build::CARGO_OFFLINE, "true")));
    // After a kill, cargo may have installed a program that has no libraries yet, and will not again.
    let kept = Kept::in_folder(&home);
    let was_cut_short = kept.begin()?;
    let before = if was_cut_short { BTreeMap::new() } else { stamps(&root.join("bin")) };
    let status = exec::show_compiles(cargo.arg("--").args(spec))?;
    let mut programs = stamps(&root.join("bin"));
    programs.retain(|program, stamp| before.get(program) != Some(stamp));
    if status == ExitCode::SUCCESS && !programs.is_empty() {
        build.require(&own.linked());
        let contents = needed_by(&build, programs.keys())?;
        kept.add(&contents)?;
        if !args.passed.is_partial() && !was_cut_short {
            kept.remove_all_but(&contents)?;
        }
        if !contents.0.is_empty() {
            let (name, home) = (&source.name, home.display());
            ui::status(
                "Kept",
                format_args!(
                    "its libraries in {home}; delete that folder after `cargo uninstall {name}`"
                ),
            );
        }
    }
    if status == ExitCode::SUCCESS || !was_cut_short {
        kept.end()?;
    }
    Ok(status)
}

/// The folder that gets `bin`.
fn root(args: &InstallArgs, source: &Source) -> Result<PathBuf> {
    let here = cargo::current_dir()?;
    let configured = CargoConfig::load(&source.manifest.with_file_name(""))?.install_root(&here);
    args.root.as_ref().map(|root| here.join(root)).or(configured).ok_or_else(|| {
        Error::new(ErrorKind::Input, "there is no folder to install into").hint("give `--root`")
    })
}

fn stamps(dir: &Path) -> BTreeMap<PathBuf, Stamp> {
    let stamped = |file: PathBuf| file.metadata().ok().map(|it| (file, Stamp::of(&it)));
    entries(dir).into_iter().filter_map(stamped).collect()
}

fn needed_by<'a>(build: &Build, programs: impl Iterator<Item = &'a PathBuf>) -> Result<Contents> {
    let request = &build.request()?;
    let selection = build::install(request)?;
    let Some(toolkit) = &selection.toolkit else { return Ok(Contents::default()) };
    let mut libraries = Libraries::requested(toolkit, &selection, &build.linked);
    // Something else may have been installed meanwhile, and need not be a program.
    for binary in programs.filter_map(|program| Binary::read(program).ok()) {
        libraries.add_linked(&binary)?;
    }
    Ok(Contents::for_this_machine(&libraries, request))
}
