//! `sync`: sets this machine up so that plain cargo builds the project's CUDA crates.

pub mod check;
mod include;
mod rebuild;
pub mod refresh;
mod rescue;

use std::path::Path;
use std::time::Duration;

use cuda_platform_build::{Error, ErrorKind, Result};
use cuda_platform_core::list;

use self::include::Include;
use self::rescue::SetAside;
use crate::project::build::Build;
use crate::project::cargo;
use crate::project::options::BuildOptions;
use crate::project::survey::Survey;
use crate::project::synced::{Overrides, Purpose, RUN_SYNC, State, out_of_sync};
use crate::setup::{CargoFiles, SearchLists, Setup};
use crate::terminal::ui;

/// The first cargo whose configuration has `include`.
const OLDEST_CARGO: semver::Version = semver::Version::new(1, 94, 0);

const USE_EXEC: &str = "`cargo cuda-platform exec -- cargo run`";

const LOCK_LIMIT: Duration = Duration::from_secs(600);

#[derive(Debug, clap::Args)]
pub struct SyncArgs {
    /// Change nothing, and fail if the project needs another sync
    #[arg(long)]
    check: bool,
    /// Undo the sync
    #[arg(long, conflicts_with = "check")]
    remove: bool,
    #[command(flatten)]
    build: BuildOptions,
}

pub fn run(args: &SyncArgs) -> Result<()> {
    let aside = if args.check { None } else { SetAside::if_cargo_fails(&args.build.cargo)? };
    // Cargo may still be failing, for a fault that is in the user's file alone.
    if let Some(root) = aside.as_ref().and_then(|it| it.state.workspace()).filter(|_| args.remove) {
        return remove(root);
    }
    let root = args.build.cargo.workspace_root()?.ok_or_else(|| {
        Error::new(ErrorKind::Input, "there is no Cargo.toml in this folder or above it")
            .hint("run this in a cargo project, or use `cargo cuda-platform exec` for other tools")
    })?;
    if args.remove {
        remove(&root)
    } else if args.check {
        check(&args.build, &root)
    } else {
        sync(&args.build, &root)
    }
}

fn sync(options: &BuildOptions, root: &Path) -> Result<()> {
    if let Some(version) = cargo::version().filter(|version| *version < OLDEST_CARGO) {
        let message = format!(
            "cargo {version} cannot include a configuration file, as {OLDEST_CARGO} and later can"
        );
        return Err(Error::new(ErrorKind::Unsupported, message)
            .hint(format!("update Rust, or build with {USE_EXEC}")));
    }
    let state = State::of_workspace(root);
    let mut build = Build::for_purpose(options, &Purpose::Sync)?;
    let survey = Survey::take(&mut build, root)?;
    let linked = state.record().map(|last| last.linked).unwrap_or_default();
    build.require(&linked);
    let request = build.request()?;
    let setup = Setup::install(&build, &request)?;
    let mut files = CargoFiles::new(&setup, &survey, &state, linked)?;

    let target = build.metadata.build_directory();
    let mut has_changed = setup.was_repaired | start_afresh_if_changed(&state, &files, target)?;
    let _only_writer = state.lock(LOCK_LIMIT)?;
    // The user's file is read only now, since they may have edited it during a long download.
    let suits_old_cargo = build.metadata.oldest_rust().is_some_and(|rust| rust < OLDEST_CARGO);
    let written = Include::read(root)?.ensure(suits_old_cargo)?;
    if !written.is_empty() {
        let names = list(written.iter().map(|file| file.display()));
        let them = if written.len() == 1 { "it" } else { "them" };
        ui::status("Added", format_args!("one line to {names}; commit {them}"));
    }
    has_changed |= !written.is_empty() || !files.are_in(&state);
    files.save(&state, &Overrides::new())?;

    setup.warn();
    setup.give_notes();
    for name in survey.without_rows(&build) {
        ui::warning(format_args!(
            "{name} looks for CUDA and has no row, so it gets nvcc and what its links name; if it needs \
             more, add `[crates.{name}]` with `needs = [...]` to cuda-platform.toml"
        ));
    }
    warn_of_own_variables(&setup)?;
    let Some(toolkit) = setup.toolkit() else {
        return ui::result(format_args!("Synced without CUDA: {}", setup.selection.why_none));
    };
    ui::result(format_args!(
        "{} CUDA {} ({}) with {}",
        if has_changed { "Synced to" } else { "Already in sync with" },
        toolkit.version(),
        toolkit.origin(),
        list(&setup.selection.requested),
    ))
}

/// Makes the crates under `target` compile again if `files` are for other code than `state` was, and
/// gives whether they are. That comes before the new record, so that a kill cannot make it forgotten.
pub fn start_afresh_if_changed(state: &State, files: &CargoFiles, target: &Path) -> Result<bool> {
    let now = &files.record;
    if state.record().is_some_and(|last| last.code.changes_to(&now.code).is_empty()) {
        return Ok(false);
    }
    let forgotten = rebuild::forget_outputs(state, &now.packages, target)?;
    if !forgotten.is_empty() {
        ui::status(
            "Cleared",
            format_args!("the CUDA code of {}, to be built again", list(forgotten)),
        );
    }
    Ok(true)
}

/// The user's `[env]` wins, and so may keep a crate from what we set up.
fn warn_of_own_variables(setup: &Setup<'_>) -> Result<()> {
    let differs = |(name, ours): &(&String, &std::ffi::OsString)| {
        setup.build.config.env_entry(name).is_some_and(|(theirs, _)| theirs != **ours)
    };
    let variables = setup.variables(&SearchLists::new())?;
    let kept: Vec<_> = variables.iter().filter(differs).map(|(name, _)| name).collect();
    if !kept.is_empty() {
        ui::warning(format_args!(
            "your own `[env]` keeps its {}, in place of what `cargo cuda-platform env` shows",
            list(kept)
        ));
    }
    Ok(())
}

fn check(options: &BuildOptions, root: &Path) -> Result<()> {
    let synced = State::of_workspace(root).synced().ok_or_else(|| {
        Error::new(ErrorKind::Setting, "this machine has not been synced").hint(RUN_SYNC)
    })?;
    let found = check::run(options, root, &synced)?;
    let is_current = found.is_current && found.path.is_none();
    match (is_current, &Vec::from_iter(found.changes.into_iter().chain(found.path))[..]) {
        (false, changes) => Err(out_of_sync(changes)),
        (true, []) => ui::result("In sync"),
        (true, changes) => ui::result(format_args!("In sync, although {}", changes.join("; "))),
    }
}

fn remove(root: &Path) -> Result<()> {
    let state = State::of_workspace(root);
    let lock = state.lock(LOCK_LIMIT)?;
    // Without our files the line does nothing, so they go even where it cannot.
    let had_line = Include::read(root).and_then(|include| include.remove()).unwrap_or_else(|why| {
        ui::warning(format_args!("the `include` line is left to you: {}", why.summary()));
        true
    });
    match state.remove(lock)? || had_line {
        true => ui::result("Removed the sync; the toolkit stays in the store"),
        false => ui::result("There is no sync to remove"),
    }
}
