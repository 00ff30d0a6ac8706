//! The one line in the project's committed cargo configuration.
//!
//! It is added and removed as text, so that every other byte of the file stays as it was.
//!
//! A cargo from before `include` passes over a list of names, and stops at a table, which an optional
//! file needs. So for a project that supports such a cargo, the line names a second file to commit,
//! and that one has the table.

use std::fs;
use std::path::{Path, PathBuf};

use cuda_platform_build::{Error, ErrorKind, Result};
use cuda_platform_select::Context;
use toml_edit::{Document, Item};

use crate::project::cargo::{CargoConfig, SYNCED_CONFIG};
use crate::user_files::save::save;
use crate::user_files::toml::{BYTE_ORDER_MARK, TomlFile};

const RELAY: &str = "include-cuda-platform.toml";

/// What the line names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Included {
    Direct,
    Relay,
}

impl Included {
    fn path(self) -> &'static str {
        if self == Self::Direct { SYNCED_CONFIG } else { RELAY }
    }

    fn text(self) -> String {
        match self {
            Self::Direct => format!("{{ path = \"{SYNCED_CONFIG}\", optional = true }}"),
            Self::Relay => format!("\"{RELAY}\""),
        }
    }

    /// What is added to a file with no `include`, to its list, and to its `[[include]]` tables.
    fn additions(self, end: &str) -> [String; 3] {
        let (text, path) = (self.text(), self.path());
        [
            format!("include = [{text}]{end}"),
            format!("{text}, "),
            format!("{end}[[include]]{end}path = \"{path}\"{end}optional = true{end}"),
        ]
    }
}

pub struct Include(TomlFile);

impl Include {
    pub fn read(root: &Path) -> Result<Self> {
        TomlFile::read(&CargoConfig::file_in(&root.join(".cargo"))).map(Self)
    }

    fn relay(&self) -> PathBuf {
        self.0.path.with_file_name(RELAY)
    }

    fn has(&self, entry: Included) -> bool {
        self.0.includes().iter().any(|path| path == entry.path())
    }

    pub fn is_present(&self) -> bool {
        self.has(Included::Direct) || self.has(Included::Relay) && self.relay().exists()
    }

    /// Makes cargo include our configuration, and gives the files that this has changed.
    pub fn ensure(&self, suits_old_cargo: bool) -> Result<Vec<PathBuf>> {
        let is_relayed = suits_old_cargo || self.has(Included::Relay);
        let entry = if is_relayed { Included::Relay } else { Included::Direct };
        let mut written = Vec::new();
        if is_relayed && !self.relay().exists() {
            let [line, ..] = Included::Direct.additions("\n");
            save(&self.relay(), &line)?;
            written.push(self.relay());
        }
        if !self.has(entry) {
            // A line that the user has rewritten stays, and does its job.
            let Some(rest) = self.without(Included::Direct) else { return Ok(written) };
            save(&self.0.path, &rest.with(entry)?)?;
            written.insert(0, self.0.path.clone());
        }
        Ok(written)
    }

    fn with(&self, entry: Included) -> Result<String> {
        let mut text = self.0.text().to_owned();
        let start = text.len() - text.trim_start_matches(BYTE_ORDER_MARK).len();
        let [line, list_item, table] = entry.additions(self.0.line_end());
        let parsed = Document::parse(text[start..].to_owned()).ok();
        let (at, addition) = match parsed.as_ref().and_then(|document| document.get("include")) {
            None => (start, line),
            Some(Item::ArrayOfTables(_)) => (text.len(), table),
            // Cargo lets a later file of the list override an earlier one, so ours goes first.
            Some(item) => match item.as_array().and_then(|list| list.span()) {
                Some(span) => (start + span.start + 1, list_item),
                None => {
                    let message = format!("`include` in {} is not a list", self.0.path.display());
                    return Err(Error::new(ErrorKind::Setting, message)
                        .hint("write it as `include = [\"FILE\"]`"));
                }
            },
        };
        text.insert_str(at, &addition);
        Ok(text)
    }

    /// `None` if the user has rewritten the entry.
    fn without(&self, entry: Included) -> Option<Self> {
        if !self.has(entry) {
            return Some(Self(self.0.clone()));
        }
        let (text, additions) = (self.0.text(), entry.additions(self.0.line_end()));
        let found = additions.iter().flat_map(|added| text.match_indices(added));
        let rests = found.map(|(at, added)| [&text[..at], &text[at + added.len()..]].concat());
        // The same words may stand in a comment, and there they are the user's.
        let mut rests = rests.filter_map(|rest| TomlFile::parse(&self.0.path, rest).ok()).map(Self);
        rests.find(|rest| !rest.has(entry))
    }

    /// Gives whether there was a line.
    pub fn remove(&self) -> Result<bool> {
        let (path, rest) = (&self.0.path, self.without(Included::Direct));
        let rest = rest.and_then(|rest| rest.without(Included::Relay)).ok_or_else(|| {
            Error::new(ErrorKind::Setting, format!("it was edited in {}", path.display()))
        })?;
        let had_line = rest.0.text() != self.0.text();
        if had_line && rest.0.text().is_empty() && !path.is_symlink() {
            fs::remove_file(path).cannot("remove", path)?;
        } else if had_line {
            save(path, rest.0.text())?;
        }
        cuda_platform_core::files::remove(&self.relay())?;
        Ok(had_line)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_line_comes_and_goes_without_touching_another_byte() {
        for original in [
            "# mine\n[build]\njobs   =  2",
            "\u{feff}[env]\r\nA = 'b'\nC = 'd'\r\n",
            "include = [\n  'a.toml', # first\n]\n",
            "\u{feff}include=[]",
            "[[include]]\npath = 'a.toml'",
            &format!("# include = [{}]\n[build]\njobs = 2\n", Included::Direct.text()),
            &format!("# include = [{}, 'b.toml']\ninclude = ['a.toml']\n", Included::Direct.text()),
        ] {
            let root = tempfile::tempdir().unwrap();
            let file = root.path().join(".cargo/config.toml");
            cuda_platform_core::files::write_atomic(&file, original).unwrap();
            let read = || Include::read(root.path()).unwrap();
            let before = read().0.includes();
            assert!(!read().is_present());
            for suits_old_cargo in [false, true] {
                assert!(!read().ensure(suits_old_cargo).unwrap().is_empty());
                assert!(read().is_present(), "{original:?}");
                assert_eq!(read().has(Included::Relay), suits_old_cargo);
                assert_eq!(read().0.includes().len(), before.len() + 1);
            }
            // The second time, there is nothing to remove.
            for had_line in [true, false] {
                assert_eq!(read().remove().unwrap(), had_line);
                assert_eq!(fs::read_to_string(&file).unwrap(), original);
                assert!(!read().relay().exists());
            }
        }
    }
}
