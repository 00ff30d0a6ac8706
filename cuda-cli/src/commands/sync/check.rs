//! Whether `sync` would change anything, and what has moved on since it ran.

use std::path::Path;

use cuda_platform_build::Result;
use cuda_platform_select::{Installer, Libclang, Plan};

use super::config;
use super::include::Include;
use crate::project::build::Build;
use crate::project::synced::{Facts, SEARCH_PATHS, Synced};
use crate::setup::Setup;

pub struct Check {
    /// Whether `sync` would leave everything as it is.
    pub is_current: bool,
    /// What differs from when it ran. These need not change the outcome.
    pub changes: Vec<String>,
}

/// Downloads and writes nothing.
pub fn run(mut build: Build, root: &Path, synced: &Synced) -> Result<Check> {
    // Shells differ in these all the time, and the lists that were synced keep working.
    for name in SEARCH_PATHS {
        build.search_paths.insert(name, synced.facts.search_paths.get(name).cloned());
    }
    build.prepare_for_other_tools();
    let request = build.request()?;
    let mut changes =
        synced.facts.changes_to(&Facts::now(&request, root, |name| build.search_path(name)));
    let mut is_broken = false;
    if let Some(gone) = synced.paths.iter().find(|path| !path.exists()) {
        changes.push(format!("the store or the toolkit has changed: {} is gone", gone.display()));
        is_broken = true;
    }
    if !Include::read(root)?.is_present() {
        changes.push("the `include` line is gone from cargo's configuration".to_owned());
        is_broken = true;
    }

    let plan = Plan::preview(&request)?;
    let is_current = match (plan.winner(), plan.toolkit()) {
        (Some((winner, _)), None) => {
            changes.push(format!("the store lacks CUDA {winner} with what the crates need"));
            false
        }
        _ if plan.compiler_to_install().is_some() => {
            changes.push("the store lacks the managed gcc".to_owned());
            false
        }
        _ => {
            let libclang = match Libclang::find(&Installer::of(&request))? {
                Libclang::Present(file) if request.features.bindings => Some(file),
                _ => None,
            };
            let setup = Setup::plan(&build, &request, plan.selection(&request)?, libclang)?;
            let is_same = synced.config(root) == Some(config::text(&setup)?);
            let has_views = setup.views().all(|view| view.is_installed());
            if is_same && !has_views && !is_broken {
                changes
                    .push("the store's nvcc front is not this program, or is damaged".to_owned());
            } else if !is_same && changes.is_empty() {
                changes
                    .push("a manifest, a toolkit or cargo's configuration has changed".to_owned());
            }
            is_same && has_views
        }
    };
    Ok(Check { is_current: is_current && !is_broken, changes })
}
