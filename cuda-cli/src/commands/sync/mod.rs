//! `sync`: sets this machine up so that plain cargo builds the project's CUDA crates.

pub mod check;
pub mod config;
mod include;
mod rustflags;

use std::path::Path;

use cuda_platform_build::{Error, ErrorKind, Result};
use cuda_platform_core::list;

use self::include::Include;
use crate::project::build::Build;
use crate::project::cargo;
use crate::project::options::BuildOptions;
use crate::project::synced::{self, Facts, Synced};
use crate::setup::Setup;
use crate::terminal::ui;

/// The first cargo whose configuration has `include`.
const OLDEST_CARGO: semver::Version = semver::Version::new(1, 94, 0);

const USE_EXEC: &str = "`cargo cuda-platform exec -- cargo run`";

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
    let mut build = Build::for_sync(options)?;
    build.prepare_for_other_tools();
    let request = build.request()?;
    let setup = Setup::install(&build, &request)?;
    let views = setup.views().map(|view| view.root().to_owned());
    let prefixes = setup.toolkit().into_iter().flat_map(|toolkit| toolkit.prefixes());
    let synced = Synced {
        options: build.options.clone(),
        facts: Facts::now(&request, root, |name| build.search_path(name)),
        paths: views.chain(prefixes.map(Path::to_owned)).collect(),
    };
    let text = config::text(&setup)?;
    let _only_writer = synced::lock(root)?;
    // The user's file is read only now, since they may have edited it during a long download.
    let include = Include::read(root)?;
    let mut has_changed = synced.save(root, &text)?;
    if !include.is_present() {
        include.add()?;
        ui::status("Added", format_args!("one line to {}; commit it", include.path().display()));
        has_changed = true;
    }

    setup.warn();
    for needs in &build.crates {
        let notes = needs.notes.iter().map(|note| setup.expand(note));
        notes.for_each(|note| ui::warning(format_args!("{} {note}", needs.package)));
    }
    warn_of_own_variables(&setup)?;
    rustflags_warning().iter().for_each(ui::warning);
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

/// The user's `[env]` wins, and so may keep a crate from what we set up.
fn warn_of_own_variables(setup: &Setup<'_>) -> Result<()> {
    let differs = |(name, ours): &(&String, &std::ffi::OsString)| {
        setup.build.config.env_entry(name).is_some_and(|(theirs, _)| theirs != **ours)
    };
    let variables = setup.variables()?;
    let kept: Vec<_> = variables.iter().filter(differs).map(|(name, _)| name).collect();
    if !kept.is_empty() {
        ui::warning(format_args!(
            "your own `[env]` keeps its {}, in place of what `cargo cuda-platform env` shows",
            list(kept)
        ));
    }
    Ok(())
}

/// Says so if a variable makes cargo ignore the flags that give programs their run path.
pub fn rustflags_warning() -> Option<String> {
    let name =
        rustflags::OVERRIDING_VARIABLES.iter().find(|name| std::env::var_os(name).is_some())?;
    Some(format!(
        "{name} is set, so cargo ignores the flags with which programs find CUDA's libraries; move \
         yours to `build.rustflags` in .cargo/config.toml, or run with {USE_EXEC}"
    ))
}

fn check(options: &BuildOptions, root: &Path) -> Result<()> {
    let stale = |message: &str| {
        Error::new(ErrorKind::Setting, message).hint("run `cargo cuda-platform sync`")
    };
    let synced = Synced::load(root).ok_or_else(|| stale("this machine has not been synced"))?;
    let found = check::run(Build::one(options)?, root, &synced)?;
    rustflags_warning().iter().for_each(ui::warning);
    match (found.is_current, &found.changes[..]) {
        (false, changes) => Err(stale("the project is out of sync").details(changes)),
        (true, []) => ui::result("In sync"),
        (true, changes) => ui::result(format_args!("In sync, although {}", changes.join("; "))),
    }
}

fn remove(root: &Path) -> Result<()> {
    let lock = synced::lock(root)?;
    let include = Include::read(root)?;
    let had_line = include.is_present();
    if !include.remove()? {
        let path = include.path().display();
        ui::warning(format_args!("the `include` line in {path} was edited, so it is left to you"));
    }
    match Synced::remove(root, lock)? || had_line {
        true => ui::result("Removed the sync; the toolkit stays in the store"),
        false => ui::result("There is no sync to remove"),
    }
}
