//! What a build system must watch to know when a command would give another result.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use cuda_platform_core::nvcc_args::{CommandLine, Opt};
use serde::{Deserialize, Serialize};

use crate::text::header_names;

/// Header names, by the directory of the file that has them.
type NamesByDir = BTreeMap<PathBuf, BTreeSet<String>>;

/// The absolute paths that a result depends on. The toolkit's and the system's are included.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inputs {
    /// The files that were read: sources, headers, response files and libraries.
    pub files: BTreeSet<PathBuf>,
    /// The directories in or below which a new file could change the result. They need not exist.
    pub directories: BTreeSet<PathBuf>,
    /// The names that were looked for beside a file first.
    pub(crate) beside: NamesByDir,
    /// The names that `__has_include` may have tested.
    pub(crate) tested: NamesByDir,
    /// Set if those two are incomplete, because a macro hides a name or the real nvcc ran. It has
    /// what could be a header's name in the macros of the command line.
    pub(crate) macro_names: Option<BTreeSet<String>>,
}

/// Where the preprocessor would find a header that does not exist yet.
#[derive(Debug, Default)]
pub struct HeaderLookups {
    /// The paths that it tries before the search directories. Some of them exist.
    pub paths: BTreeSet<PathBuf>,
    /// The names that it may test for, in any search directory.
    pub optional: BTreeSet<String>,
}

impl Inputs {
    /// All that is known of a command that the real nvcc runs.
    pub(crate) fn of_plain_nvcc(line: &CommandLine) -> Self {
        let mut inputs = Self { files: line.files.iter().cloned().collect(), ..Self::default() };
        inputs.mark_incomplete(line.items(&[Opt::Define]));
        inputs
    }

    /// Notes that the preprocessor's lookups are not all known, and what `macros` it was given.
    pub(crate) fn mark_incomplete(&mut self, macros: impl IntoIterator<Item = impl AsRef<str>>) {
        let names = self.macro_names.get_or_insert_default();
        for definition in macros {
            names.extend(header_names::in_line(definition.as_ref()).map(str::to_owned));
        }
    }

    /// Adds the inputs of another command.
    pub fn merge(&mut self, other: Self) {
        self.files.extend(other.files);
        self.directories.extend(other.directories);
        for (own, others) in [(&mut self.beside, other.beside), (&mut self.tested, other.tested)] {
            others.into_iter().for_each(|(dir, names)| own.entry(dir).or_default().extend(names));
        }
        if let Some(names) = other.macro_names {
            self.macro_names.get_or_insert_default().extend(names);
        }
    }

    /// The lookups made for the files in the directories that `is_wanted` accepts. Where they are
    /// not all known, those files are read for anything that could name a header.
    pub fn header_lookups(&self, is_wanted: impl Fn(&Path) -> bool) -> HeaderLookups {
        let mut lookups = HeaderLookups::default();
        for (dir, names) in self.beside.iter().filter(|(dir, _)| is_wanted(dir)) {
            lookups.paths.extend(names.iter().map(|name| dir.join(name)));
        }
        let tested = self.tested.iter().filter(|(dir, _)| is_wanted(dir));
        lookups.optional.extend(tested.flat_map(|(_, names)| names).cloned());

        let Some(mut candidates) = self.macro_names.clone() else { return lookups };
        let is_binary = |file: &Path| {
            file.extension().is_some_and(|end| ["a", "o", "lib", "obj"].iter().any(|it| end == *it))
        };
        let mut has_test = false;
        for file in
            self.files.iter().filter(|it| it.parent().is_some_and(&is_wanted) && !is_binary(it))
        {
            let names =
                header_names::guess(&String::from_utf8_lossy(&fs::read(file).unwrap_or_default()));
            lookups.paths.extend(names.quoted.iter().map(|name| file.with_file_name(name)));
            candidates.extend(names.testable);
            has_test |= names.has_test;
        }
        lookups.optional.extend(candidates.into_iter().filter(|_| has_test));
        lookups
    }
}
