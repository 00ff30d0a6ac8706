//! The one line in the project's committed cargo configuration.
//!
//! It is added and removed as text, so that every other byte of the file stays as it was.

use std::fs;
use std::path::{Path, PathBuf};

use cuda_platform_build::{Error, ErrorKind, Result};
use cuda_platform_select::Context;
use toml_edit::{Document, Item};

use crate::project::cargo::{CargoConfig, SYNCED_CONFIG};
use crate::user_files::save::save;
use crate::user_files::toml::{BYTE_ORDER_MARK, TomlFile};

pub struct Include(TomlFile);

fn entry() -> String {
    format!("{{ path = \"{SYNCED_CONFIG}\", optional = true }}")
}

impl Include {
    pub fn read(root: &Path) -> Result<Self> {
        TomlFile::read(&CargoConfig::file_in(&root.join(".cargo"))).map(Self)
    }

    pub fn path(&self) -> &PathBuf {
        &self.0.path
    }

    pub fn is_present(&self) -> bool {
        self.0.includes().iter().any(|path| path == SYNCED_CONFIG)
    }

    /// What is added to a file with no `include`, to its list, and to its `[[include]]` tables.
    fn additions(&self) -> [String; 3] {
        let end = self.0.line_end();
        [
            format!("include = [{}]{end}", entry()),
            format!("{}, ", entry()),
            format!("{end}[[include]]{end}path = \"{SYNCED_CONFIG}\"{end}optional = true{end}"),
        ]
    }

    pub fn add(&self) -> Result<()> {
        let mut text = self.0.text().to_owned();
        let start = text.len() - text.trim_start_matches(BYTE_ORDER_MARK).len();
        let [line, list_item, table] = self.additions();
        let parsed = Document::parse(text[start..].to_owned()).ok();
        let (at, addition) = match parsed.as_ref().and_then(|document| document.get("include")) {
            None => (start, line),
            Some(Item::ArrayOfTables(_)) => (text.len(), table),
            // Cargo lets a later file of the list override an earlier one, so ours goes first.
            Some(item) => match item.as_array().and_then(|list| list.span()) {
                Some(span) => (start + span.start + 1, list_item),
                None => {
                    let message = format!("`include` in {} is not a list", self.path().display());
                    return Err(Error::new(ErrorKind::Setting, message)
                        .hint("write it as `include = [\"FILE\"]`"));
                }
            },
        };
        text.insert_str(at, &addition);
        save(self.path(), &text)
    }

    /// Gives false if the user has rewritten the line, which is then theirs to remove.
    pub fn remove(&self) -> Result<bool> {
        if !self.is_present() {
            return Ok(true);
        }
        let (text, additions) = (self.0.text(), self.additions());
        let found = additions.iter().flat_map(|added| text.match_indices(added));
        let mut rests = found.map(|(at, added)| [&text[..at], &text[at + added.len()..]].concat());
        // The same words may stand in a comment, and there they are the user's.
        let lacks_line = |rest: &String| {
            TomlFile::parse(self.path(), rest.clone()).is_ok_and(|file| !Self(file).is_present())
        };
        let Some(rest) = rests.find(lacks_line) else { return Ok(false) };
        if rest.is_empty() && !self.path().is_symlink() {
            fs::remove_file(self.path()).cannot("remove", self.path())?;
        } else {
            save(self.path(), &rest)?;
        }
        Ok(true)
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
            &format!("# include = [{}]\n[build]\njobs = 2\n", entry()),
            &format!("# include = [{}, 'b.toml']\ninclude = ['a.toml']\n", entry()),
        ] {
            let root = tempfile::tempdir().unwrap();
            let file = root.path().join(".cargo/config.toml");
            cuda_platform_core::files::write_atomic(&file, original).unwrap();
            let read = || Include::read(root.path()).unwrap();
            let before = read().0.includes();
            assert!(!read().is_present());
            read().add().unwrap();
            assert!(read().is_present(), "{original:?}");
            assert_eq!(read().0.includes().len(), before.len() + 1);
            // The second time, there is nothing to remove.
            for _ in 0..2 {
                assert!(read().remove().unwrap());
                assert_eq!(fs::read_to_string(&file).unwrap(), original);
            }
        }
    }
}
