//! A sync that a front runs, in the middle of a build.
//!
//! It puts right all that it can without a change to the code that build scripts make. Those have run
//! already, or are running, so for such a change it fails, and the user's own `sync` has them run again.

use std::env;

use cuda_platform_build::Result;
use cuda_platform_select::CLIENT_LIMIT;

use crate::front::refresh::RefreshArgs;
use crate::project::build::Build;
use crate::project::cargo::CargoOptions;
use crate::project::options::BuildOptions;
use crate::project::survey::Survey;
use crate::project::synced::{Overrides, Record, State, StateFile, out_of_sync};
use crate::setup::{CargoFiles, Setup};

pub fn run(args: &RefreshArgs) -> Result<()> {
    let state = State::at(&args.state);
    // A project that cannot be written to needs no lock, and may well turn out to be in sync.
    let _only_writer = state.lock(CLIENT_LIMIT);
    let mut last = state.required_record()?;
    let overrides = last.environment.overrides();
    // Another link may have done the work while this one waited.
    let is_done = last.packages.stamp == last.packages.stamp_now(&last.root)
        && (args.packages || last.stamp == last.stamp_now(&overrides))
        && args.linked.iter().all(|component| last.linking.components.contains(component));
    if is_done {
        return Ok(());
    }

    enter_shell_of(&last, &overrides)?;
    let options = state.synced().map(|synced| synced.options).unwrap_or_default();
    let cargo = CargoOptions { manifest_path: Some(last.root.join("Cargo.toml")), ..options.cargo };
    let mut build = Build::for_purpose(&BuildOptions { cargo, ..options }, &last.purpose)?;
    let survey = Survey::take(&mut build, &last.root)?;
    if args.packages {
        last.packages = survey.packages;
        return state.save(StateFile::Record, &last);
    }

    let linked = last.linked.iter().chain(&args.linked).copied().collect();
    build.require(&linked);
    let mut request = build.request()?;
    // A container that only builds has no driver, and the program is still for the machine outside.
    request.probe.driver = request.probe.driver.or(last.driver.clone().map(Into::into));
    let changes = |setup: &Setup<'_>| match last.code.changes_to(&setup.code()) {
        changes if changes.is_empty() || survey.packages.with_cuda.is_empty() => Ok(()),
        changes => Err(out_of_sync(&changes)),
    };
    let setup = Setup::install(&build, &request)?;
    changes(&setup)?;
    let mut files = CargoFiles::new(&setup, &survey, &state, linked)?;
    // An override holds for one build.
    files.record.environment.shell.extend(last.environment.shell);
    let is_same = files.are_in(&state);
    files.save(&state, &overrides).or_else(|error| if is_same { Ok(()) } else { Err(error) })
}

/// Gives this process the folder and the variables that `sync` had, in place of cargo's.
fn enter_shell_of(record: &Record, overrides: &Overrides) -> Result<()> {
    let shell = record.environment.shell.iter();
    for (name, value) in shell.filter(|(name, _)| !overrides.contains_key(*name)) {
        // SAFETY: this process has started no thread yet.
        unsafe {
            match value {
                Some(value) => env::set_var(name, value),
                None => env::remove_var(name),
            }
        }
    }
    Ok(env::set_current_dir(&record.root)?)
}
