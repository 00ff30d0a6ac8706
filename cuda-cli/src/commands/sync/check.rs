//! Whether `sync` would change anything, and what has moved on since it ran.

use std::env;
use std::path::{Path, PathBuf};

use cuda_platform_build::Result;
use cuda_platform_core::list;
use cuda_platform_select::{Installer, Libclang, Plan};

use super::include::Include;
use crate::project::build::Build;
use crate::project::options::BuildOptions;
use crate::project::survey::Survey;
use crate::project::synced::{Facts, Purpose, Record, State, Synced};
use crate::setup::{CargoFiles, Setup};

#[derive(Default)]
pub struct Check {
    /// Whether `sync` would leave everything but `PATH` as it is.
    pub is_current: bool,
    /// What differs from when it ran. These need not change the outcome.
    pub changes: Vec<String>,
    /// How the shell's `PATH` differs from the one that cargo gives to what it runs.
    pub path: Option<String>,
}

/// Downloads and writes nothing.
pub fn run(options: &BuildOptions, root: &Path, synced: &Synced) -> Result<Check> {
    let state = State::of_workspace(root);
    let Some(record) = state.record() else {
        let changes = vec!["an earlier release synced it, or its record is damaged".to_owned()];
        return Ok(Check { changes, ..Check::default() });
    };
    let mut build = Build::for_purpose(options, &Purpose::Sync)?;
    let path = path_difference(&record);
    if let Some(frozen) = record.environment.shell.get("PATH").filter(|_| path.is_some()) {
        build.set("PATH", frozen.as_deref().unwrap_or_default());
    }
    let survey = Survey::take(&mut build, root)?;
    build.require(&record.linked);
    let request = build.request()?;
    let mut changes = synced.facts.changes_to(&Facts::now(&request, root));
    let mut faults = Vec::new();
    if let Some(gone) = record.linking.search.iter().chain(&record.front).find(|it| !it.exists()) {
        faults.push(format!("the store or the toolkit has changed: {} is gone", gone.display()));
    }
    if !Include::read(root)?.is_present() {
        faults.push("the `include` line is gone from cargo's configuration".to_owned());
    }

    let plan = Plan::preview(&request)?;
    match (plan.winner(), plan.toolkit()) {
        (Some((winner, _)), None) => {
            faults.push(format!("the store lacks CUDA {winner} with what the crates need"));
        }
        _ if plan.compiler_to_install().is_some() => {
            faults.push("the store lacks the managed gcc".to_owned());
        }
        _ => {
            let libclang = match Libclang::find(&Installer::of(&request))? {
                Libclang::Present(file) if request.features.bindings => Some(file),
                _ => None,
            };
            let setup = Setup::plan(&build, &request, plan.selection(&request)?, libclang)?;
            let files = CargoFiles::new(&setup, &survey, &state, record.linked.clone())?;
            faults.extend(record.code.changes_to(&files.record.code));
            if faults.is_empty() && !files.are_in(&state) {
                faults
                    .push("a manifest, a toolkit or cargo's configuration has changed".to_owned());
            } else if faults.is_empty() && !setup.views().all(|view| view.is_installed()) {
                faults.push("the store's nvcc front is not this program, or is damaged".to_owned());
            }
        }
    }
    let is_current = faults.is_empty();
    changes.extend(faults);
    Ok(Check { is_current, changes, path })
}

fn path_difference(record: &Record) -> Option<String> {
    let ours = record.environment.lists.get("PATH")?;
    let frozen = record.environment.configured.get("PATH")?;
    let now = ours.added_to(env::var_os("PATH").as_deref()).ok().filter(|now| now != &**frozen)?;
    let [frozen, now] = [frozen.as_ref(), &*now].map(|it| Vec::from_iter(env::split_paths(it)));
    let only_in = |one: &[PathBuf], other: &[PathBuf]| {
        list(one.iter().filter(|dir| !other.contains(dir)).map(|dir| dir.display()))
    };
    let how = match (only_in(&now, &frozen), only_in(&frozen, &now)) {
        (new, _) if !new.is_empty() => format!("lacks {new}"),
        (_, old) if !old.is_empty() => format!("still has {old}"),
        _ => "is in another order".to_owned(),
    };
    Some(format!("build scripts and `cargo run` get the PATH of the last sync, which {how}"))
}
