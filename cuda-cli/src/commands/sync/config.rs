//! The per-machine cargo configuration.

use cuda_platform_build::Result;
use cuda_platform_build::internal::{path_text, run_path};
use toml_edit::{DocumentMut, InlineTable, Item, Table, Value};

use super::rustflags;
use crate::project::cargo::CargoConfig;
use crate::setup::{Setup, Variables};

const HEADER: &str =
    "# Written by `cargo cuda-platform sync` for this machine. Run that again; do not edit.\n";

/// A configuration with `variables` as its `[env]`, except those that the user's own files set.
/// Theirs would win anyway, and cargo refuses to merge a string with a table.
///
/// Each is forced, so that a build is the same from any shell, from an editor and under `exec`.
pub fn with_variables(variables: &Variables, user: &CargoConfig) -> Result<DocumentMut> {
    let mut env = Table::new();
    for (name, value) in variables.iter().filter(|(name, _)| user.env_entry(name).is_none()) {
        let value = Value::from(path_text(value.as_ref())?);
        let entry = InlineTable::from_iter([("value", value), ("force", true.into())]);
        env.insert(name, toml_edit::value(entry));
    }
    let mut document = DocumentMut::new();
    document.insert("env", Item::Table(env));
    Ok(document)
}

/// The text of the file that makes plain cargo use `setup`.
pub fn text(setup: &Setup<'_>) -> Result<String> {
    let user = &setup.build.config;
    let mut variables = setup.variables()?;
    // Cargo passes on its own LD_LIBRARY_PATH, but goes by ours when it asks whether a script that
    // watches the variable must rerun. So this value only has to stay the same.
    if let Some(value) = variables.get_mut("LD_LIBRARY_PATH") {
        *value = setup.run_dirs().into_iter().next().unwrap_or_default().into();
    }
    let mut document = with_variables(&variables, user)?;
    if setup.toolkit().is_some() && !setup.request.platform.is_windows() {
        rustflags::add(&mut document, &link_flags(setup)?, user, &setup.build.target);
    }
    Ok(format!("{HEADER}{document}"))
}

/// The flags with which a program is linked to the toolkit's libraries, and finds them by itself.
fn link_flags(setup: &Setup<'_>) -> Result<Vec<String>> {
    let mut flags = Vec::new();
    // These come before the directories of build scripts, some of which name /usr/local/cuda.
    for dir in setup.link_dirs() {
        flags.push(format!("-Lnative={}", path_text(&dir)?));
    }
    // The older tag, RPATH, also serves the libraries that these open, and LD_LIBRARY_PATH does not
    // override it. A bundle has its libraries in `lib`.
    flags.push("-Clink-arg=-Wl,--disable-new-dtags,-rpath,$ORIGIN/lib".to_owned());
    for dir in setup.run_dirs() {
        // Unlike `-Wl,`, `-Xlinker` does not split a path at its commas.
        let args = ["-Xlinker", "-rpath", "-Xlinker", run_path(&dir)?];
        flags.extend(args.map(|arg| format!("-Clink-arg={arg}")));
    }
    Ok(flags)
}
