//! The link front: this program, when cargo has rustc run it as the target's linker.
//!
//! It runs the linker that the user would have had. A link that has nothing to do with CUDA goes on
//! as it came. Any other first makes sure that the sync still holds, and then gets the folders in
//! which `-lcublas` finds a [lazy library](crate::view), and a run path if it needs one.

mod additions;
mod line;
mod needs;

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use cuda_platform_build::internal::run_path;
use cuda_platform_build::{Component, Error, ErrorKind, Result};
use cuda_platform_core::list;

use self::line::Line;
use self::needs::Needs;
use super::nvcc::FrontConfig;
use super::process::hand_over;
use super::refresh::{Refresher, not_synced};
use crate::libraries::stem_of;
use crate::project::cargo::CargoConfig;
use crate::project::synced::{Purpose, Record, State};
use crate::terminal::ui;

pub const ROLE: &str = "__link";

/// rustc's linker for the targets that have CUDA.
pub const DEFAULT: &str = "cc";

/// The linker that rustc was given, where the [rustc front](super::rustc) has put this one instead.
pub const DISPLACED_VARIABLE: &str = "CUDA_PLATFORM_DISPLACED_LINKER";

pub fn run(state: &State, args: &[OsString]) -> Result<ExitCode> {
    let record = state.required_record()?;
    // `cargo install` builds another copy of the package than the one that was read.
    let is_inherited = record.purpose == Purpose::Sync;
    let workspace = record.packages.other_workspace(&record.root).filter(|_| is_inherited);
    let linker = match env::var_os(DISPLACED_VARIABLE) {
        Some(displaced) => displaced,
        None => CargoConfig::load(workspace.as_ref().unwrap_or(&record.root))?
            .linker(&record.target, &record.cfg)
            .unwrap_or(DEFAULT.into()),
    };
    let mut line = Line::new(args);
    if has_own_default(linker.as_ref()) {
        line.leave_out_rust_lld();
    }
    match workspace {
        _ if line.is_static() => {}
        None => adapt(&mut line, Refresher::new(state, record))?,
        Some(_) if Needs::of(&line, &[]).unprovided.is_empty() => {}
        Some(workspace) => return Err(not_synced(&workspace, &record)),
    }
    hand_over(Command::new(&linker).args(line.into_args()?))
        .map_err(|error| error.hint("install that linker, or correct cargo's `linker` setting"))
}

/// Whether `program` is one of those `names`.
pub fn has_name(program: &Path, names: &[&str]) -> bool {
    let stem = program.file_stem().unwrap_or_default().to_string_lossy();
    // As rustc does, this passes over a version at the end and a target at the start.
    let stem = stem
        .rsplit_once('-')
        .filter(|(_, end)| end.parse::<u32>().is_ok())
        .map_or(&*stem, |it| it.0);
    names.iter().any(|name| stem == *name || stem.ends_with(&format!("-{name}")))
}

/// Whether rustc, knowing `linker` by its name, would have left it the choice of an `ld`.
fn has_own_default(linker: &Path) -> bool {
    has_name(linker, &["gcc", "g++", "clang", "clang++"])
}

/// Whether `linker` takes the arguments that this front is given, as a bare `ld` does not.
pub fn is_c_compiler(linker: &Path) -> bool {
    !has_name(linker, &["ld", "lld"])
}

fn adapt(line: &mut Line, mut sync: Refresher<'_>) -> Result<()> {
    sync.update_packages();
    let needs = Needs::of(line, &sync.record.linking.search);
    if needs.is_empty()
        && !has_run_path(line, &needs, &sync.record)
        && sync.record.packages.current().is_none()
    {
        return Ok(());
    }
    sync.update()?;
    check_script_can_run(&sync.record)?;
    let lacks = |component: &&Component| !sync.record.linking.components.contains(component);
    let missing = Vec::from_iter(needs.unprovided.iter().filter(lacks).copied());
    if !missing.is_empty()
        && let Err(error) = sync.install(&missing)
    {
        // The system may have the library. If not, rustc shows this beside the linker's error.
        let with = list(&missing).replace(' ', "");
        ui::error(&error.hint(format!("run `cargo cuda-platform sync --with {with}`")));
    }

    let record = &sync.record;
    let needs = Needs::of(line, &record.linking.search);
    // Kernels and allocations belong to one copy of cudart.
    let is_ours = |name: &&String| record.linking.search.iter().any(|dir| dir.join(name).exists());
    if let Some(name) = needs.cudart_of_others.as_ref().filter(is_ours) {
        let named = line.args.iter_mut().filter(|arg| *arg == "-lcudart");
        named.for_each(|arg| *arg = format!("-l:{name}").into());
    }
    if has_run_path(line, &needs, record) {
        line.prepend(run_path_args(record)?);
    }
    if needs.names_cuda {
        // These come before the folders of build scripts, some of which name /usr/local/cuda.
        let dirs = record.linking.search.iter();
        line.prepend(dirs.flat_map(|dir| ["-L".into(), dir.into()]));
    }
    add_objects(line, record)
}

fn add_objects(line: &mut Line, record: &Record) -> Result<()> {
    let Some(assembly) = record.linking.assembly.as_ref().filter(|_| !is_build_script()) else {
        return Ok(());
    };
    let variables = record.packages.current().into_iter().flat_map(|it| &it.root_variables);
    let variables = Vec::from_iter(variables);
    // The process that loads a library may have threads that read its variables.
    if !variables.is_empty() && !line.is_shared() {
        let root = match &record.purpose {
            Purpose::Sync => record.linking.root.as_path(),
            Purpose::Install(dir) => dir,
            Purpose::Bundle => "".as_ref(),
        };
        additions::add_root(line, &variables, root, &assembly.compiler)?;
    }
    if assembly.targets.is_empty() { Ok(()) } else { additions::add_machine_code(line, assembly) }
}

fn is_build_script() -> bool {
    env::var("CARGO_CRATE_NAME").is_ok_and(|name| name.starts_with("build_script_"))
}

/// Whether the result has to find the toolkit's libraries by their names alone.
fn has_run_path(line: &Line, needs: &Needs, record: &Record) -> bool {
    let of_package = record.packages.current().and_then(|package| package.libraries.as_ref());
    // A crate that does not link what it needs will open it.
    let opens =
        of_package.is_some_and(|all| !needs.names_cuda || !all.is_subset(&needs.components));
    let is_members = env::var_os("CARGO_PRIMARY_PACKAGE").is_some() || !is_build_script();
    let is_absent_crate = |file: &Path| {
        let name = stem_of(file).and_then(|stem| stem.rsplit_once('-'));
        name.is_some_and(|(name, _)| record.packages.absent.contains(&name.replace('_', "-")))
    };
    opens
        || !needs.loaded.is_empty()
        // Only the lazy libraries of a sync know where the toolkit is.
        || record.purpose != Purpose::Sync
        || record.linking.is_opened_by_name && is_members
        || line.inputs().any(is_absent_crate)
}

/// The older tag, RPATH, also serves the libraries that those open, and LD_LIBRARY_PATH does not
/// override it.
fn run_path_args(record: &Record) -> Result<Vec<OsString>> {
    let dirs: Vec<PathBuf> = match &record.purpose {
        Purpose::Bundle if !is_build_script() => Vec::new(),
        Purpose::Install(dir) if !is_build_script() => vec![dir.join("lib")],
        _ => record.linking.libraries.clone(),
    };
    let mut args = vec!["--disable-new-dtags", "-rpath", "$ORIGIN/lib"];
    for dir in &dirs {
        args.extend(["-rpath", run_path(dir)?]);
    }
    // Unlike `-Wl,`, `-Xlinker` does not split a path at its commas.
    Ok(args.into_iter().flat_map(|arg| ["-Xlinker", arg]).map(OsString::from).collect())
}

/// Cargo reads its configuration once. A script that came into the graph after the last sync may need
/// a variable that only the next cargo will have.
fn check_script_can_run(record: &Record) -> Result<()> {
    let package = record.packages.current().filter(|_| is_build_script());
    let needs = package.and_then(|package| package.script_needs.as_ref());
    let has_nvcc = |path: &OsStr| {
        let ours = record.environment.lists.get("PATH").map_or(&[][..], |list| &list.dirs);
        let is_ours =
            |dir: PathBuf| ours.contains(&dir) || dir.with_file_name(FrontConfig::FILE).exists();
        env::split_paths(path).any(is_ours)
    };
    let is_lacking = |name: &&String| {
        record.environment.configured.contains_key(*name)
            && env::var_os(name).is_none_or(|value| *name == "PATH" && !has_nvcc(&value))
    };
    let lacking = Vec::from_iter(needs.into_iter().flatten().filter(is_lacking));
    if lacking.is_empty() {
        return Ok(());
    }
    let message = format!(
        "this build script needs {}, and cargo started before the project was set up for it",
        list(lacking)
    );
    Err(Error::new(ErrorKind::Setting, message)
        .hint("build again: `cargo cuda-platform sync` has now been run for you"))
}
