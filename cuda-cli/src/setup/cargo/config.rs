//! The `[env]` table of the per-machine cargo configuration.
//!
//! Cargo merges the entries of one name across files, and gives up on all of its configuration if
//! one is a string and another a table. So each entry here has the form that the user would write.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::Path;

use cuda_platform_build::Result;
use cuda_platform_build::internal::path_text;
use toml_edit::{InlineTable, Item, Table, Value};

use crate::project::synced::{State, StateFile};
use crate::user_files::toml::TomlFile;

/// How an entry is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// A string, which the shell's value outranks.
    Plain,
    Forced,
    /// Forced, and a path that moves with the project.
    Relative,
    /// A table that the shell's value outranks.
    Unforced,
}

#[derive(Clone, Debug, Default)]
pub struct EnvTable(BTreeMap<String, (String, Form)>);

impl EnvTable {
    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>, form: Form) -> Result<()> {
        let value = path_text(Path::new(&value))?.to_owned();
        self.0.insert(name.to_owned(), (value, form));
        Ok(())
    }

    pub fn remove(&mut self, name: &str) {
        self.0.remove(name);
    }

    pub fn values(&self) -> impl Iterator<Item = (&String, &String)> {
        self.0.iter().map(|(name, (value, _))| (name, value))
    }

    pub fn forced(&self) -> BTreeSet<String> {
        let forced = self.0.iter().filter(|(_, (_, form))| *form == Form::Forced);
        forced.map(|(name, _)| name.clone()).collect()
    }

    /// Hides each entry of another sync, which cargo reads too. An entry cannot be taken away, so one
    /// that we have no use for gets the value that the `shell` has.
    pub fn cover<'a>(
        &mut self,
        other: &State,
        shell: impl Fn(&str) -> Option<&'a OsStr>,
    ) -> Result<()> {
        let files = [StateFile::Config, StateFile::Variables].map(|file| other.path(file));
        let files = Vec::from_iter(files.iter().filter_map(|file| TomlFile::read(file).ok()));
        let tables = files.iter().filter_map(|file| file.get(&["env"])?.as_table_like());
        for (name, theirs) in tables.flat_map(|table| table.iter()) {
            if !self.0.contains_key(name) {
                self.set(name, shell(name).unwrap_or_default(), Form::Unforced)?;
            }
            self.0.entry(name.to_owned()).and_modify(|(_, form)| match *form {
                _ if theirs.is_str() => *form = Form::Plain,
                Form::Plain => *form = Form::Forced,
                _ => {}
            });
        }
        Ok(())
    }

    pub fn to_item(&self) -> Item {
        let entry = |(name, (value, form)): (&String, &(String, Form))| {
            let table = InlineTable::from_iter([
                ("value", Value::from(value)),
                ("force", (*form != Form::Unforced).into()),
                ("relative", (*form == Form::Relative).into()),
            ]);
            (name.clone(), if *form == Form::Plain { Value::from(value) } else { table.into() })
        };
        Item::Table(Table::from_iter(self.0.iter().map(entry)))
    }
}
