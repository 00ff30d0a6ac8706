//! Adding our crates to a project's `Cargo.toml`.

use std::path::PathBuf;

use cuda_platform_build::Result;
use toml_edit::{Array, InlineTable, Item};

use super::dependency::{BUILD, BUILD_TABLE, DEPENDENCIES, Dependency, TYPED};
use super::origin::CrateOrigin;
use crate::project::cargo::{self, BUILD_CRATE};
use crate::terminal::ui;
use crate::user_files::toml::TomlFile;

/// How `parent` spells `table`. Cargo reads the old `build_dependencies` only where the other
/// spelling is absent.
fn spelling(parent: &Item, table: &str) -> String {
    let old = table.replace('-', "_");
    if parent.get(table).is_none() && parent.get(&old).is_some() { old } else { table.to_owned() }
}

/// A crate's manifest, with that of its workspace, from which entries may be inherited.
struct Manifests<'a> {
    own: &'a TomlFile,
    workspace: &'a TomlFile,
}

impl<'a> Manifests<'a> {
    /// The workspace's entries, with their keys.
    fn shared(&self) -> impl Iterator<Item = (&'a str, &'a Item)> {
        let table = self.workspace.get(&["workspace", "dependencies"]);
        table.and_then(Item::as_table_like).into_iter().flat_map(|table| table.iter())
    }

    /// The key of the workspace's entry for `dependency`.
    fn shared_key(&self, dependency: &Dependency) -> Option<&'a str> {
        self.shared().find(|(key, entry)| dependency.is(key, entry)).map(|found| found.0)
    }

    /// The crate's own entry for `dependency` in `table`, under any name and for any platform.
    fn entry(&self, dependency: &Dependency, table: &str) -> Option<&'a Item> {
        let platforms = self.own.get(&["target"]).and_then(Item::as_table_like);
        let platforms = platforms.into_iter().flat_map(|all| all.iter().map(|entry| entry.1));
        let parents = [self.own.document.as_item()].into_iter().chain(platforms);
        let tables = parents.filter_map(|it| it.get(spelling(it, table))?.as_table_like());
        let is_it = |(key, entry): &(&str, &Item)| match entry.get("workspace") {
            Some(_) => self.shared_key(dependency) == Some(key),
            None => dependency.is(key, entry),
        };
        tables.flat_map(|table| table.iter()).find(is_it).map(|found| found.1)
    }

    /// Where the crate, or else its workspace, already gets one of ours from.
    fn origin(&self) -> Option<CrateOrigin> {
        let own = |dependency: &Dependency| {
            let mut tables = ["dependencies", BUILD_TABLE, "dev-dependencies"].into_iter();
            tables.find_map(|it| CrateOrigin::of_entry(dependency, self.entry(dependency, it)?))
        };
        let shared = |dependency: &Dependency| {
            let (_, entry) = self.shared().find(|(key, entry)| dependency.is(key, entry))?;
            Some(match CrateOrigin::of_entry(dependency, entry)? {
                CrateOrigin::Checkout(dir) => CrateOrigin::Checkout(self.way_to_root().join(dir)),
                origin => origin,
            })
        };
        DEPENDENCIES.iter().find_map(own).or_else(|| DEPENDENCIES.iter().find_map(shared))
    }

    /// The workspace's folder as seen from the crate's.
    fn way_to_root(&self) -> PathBuf {
        let [dir, root] = [self.own, self.workspace].map(|file| file.path.with_file_name(""));
        dir.strip_prefix(&root).map(|below| below.iter().map(|_| "..").collect()).unwrap_or(root)
    }
}

impl Dependency {
    fn is(&self, key: &str, entry: &Item) -> bool {
        entry.get("package").and_then(Item::as_str).unwrap_or(key) == self.name
    }

    /// Whether our templates can use it: the crate has it under its own name, in every build.
    pub fn is_plain_in(&self, manifest: &TomlFile) -> bool {
        let table = spelling(manifest.document.as_item(), self.table);
        let entry = manifest.get(&[&table, self.name]);
        entry.is_some_and(|entry| entry.get("optional").and_then(Item::as_bool) != Some(true))
    }
}

/// `named` is where the user wants them from. A crate that `lacks_script` will get ours if it can use it, and that needs a feature.
pub fn add_dependencies(
    named: Option<CrateOrigin>,
    manifest: &mut TomlFile,
    lacks_script: bool,
) -> Result<()> {
    let workspace = TomlFile::read(&cargo::locate(Some(&manifest.path), true)?)?;
    let before = Manifests { own: &manifest.clone(), workspace: &workspace };
    let may_inherit = named.is_none();
    // The two crates must come from one place, or cargo would build each of ours twice.
    let source = named.or_else(|| before.origin()).unwrap_or_else(CrateOrigin::of_this_program);
    let mut steps = Vec::new();
    for dependency in &DEPENDENCIES {
        let (name, table) =
            (dependency.name, spelling(manifest.document.as_item(), dependency.table));
        if before.entry(dependency, dependency.table).is_some() {
            steps.push(("Kept", format!("{name} in [{table}]")));
            continue;
        }
        let (entry, from) = match may_inherit && before.shared_key(dependency) == Some(name) {
            true => (InlineTable::from_iter([("workspace", true)]).into(), "the workspace".into()),
            false => (source.entry(dependency)?, source.to_string()),
        };
        manifest.table(&table)?.insert(name, Item::Value(entry));
        steps.push(("Added", format!("{name} to [{table}], from {from}")));
    }
    if lacks_script && BUILD.is_plain_in(manifest) {
        turn_on_typed(manifest);
    }
    manifest.save()?;
    steps.iter().for_each(|(verb, what)| ui::status(verb, what));
    Ok(())
}

fn turn_on_typed(manifest: &mut TomlFile) {
    let table = spelling(manifest.document.as_item(), BUILD_TABLE);
    let table = manifest.document.get_mut(&table).and_then(Item::as_table_like_mut);
    let Some(entry) = table.and_then(|table| table.get_mut(BUILD_CRATE)) else { return };
    if let Some(version) = entry.as_str() {
        *entry = toml_edit::value(InlineTable::from_iter([("version", version)]));
    }
    let table = entry.as_table_like_mut();
    let features =
        table.map(|table| table.entry("features").or_insert(toml_edit::value(Array::new())));
    if let Some(features) = features.and_then(Item::as_array_mut)
        && !features.iter().any(|feature| feature.as_str() == Some(TYPED))
    {
        features.push(TYPED);
    }
    entry.as_inline_table_mut().into_iter().for_each(InlineTable::fmt);
}
