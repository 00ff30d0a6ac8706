//! Directories that are in another place on each machine, and names for them that are not.
//!
//! The tools get the real paths, so that `__FILE__` is what nvcc would make it. A result in which no
//! such path is left serves every machine.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::{bytes, module_id};

/// Each directory with its name, the longest first. Both end in a slash.
#[derive(Clone, Debug, Default)]
pub struct MovableDirs(Vec<(String, String)>);

impl MovableDirs {
    /// Those of the build script whose variables `variable` gives; none if it is no build script.
    pub fn of_package<'a>(variable: impl Fn(&str) -> Option<&'a OsStr>) -> Self {
        let mut dirs = Self::default();
        let path = |name| variable(name).map(PathBuf::from);
        let (Some(root), Some(out_dir)) = (path("CARGO_MANIFEST_DIR"), path("OUT_DIR")) else {
            return dirs;
        };
        let [name, version] = ["CARGO_PKG_NAME", "CARGO_PKG_VERSION"]
            .map(|it| variable(it).unwrap_or_default().display());
        dirs.add(&root, &format!("{name} {version}"));
        dirs.add(&out_dir, &format!("output of {name} {version}"));
        // A crate may keep its kernels beside it, or one level further out.
        for (level, dir) in root.ancestors().enumerate().skip(1).take(2) {
            dirs.add(dir, &format!("{level} above {name} {version}"));
        }
        let others = [
            (out_dir.ancestors().nth(2).map(Path::to_owned), "build"),
            (path("CARGO_HOME"), "cargo"),
        ];
        for (dir, name) in others.into_iter().chain([(path("HOME"), "user")]) {
            dir.iter().for_each(|dir| dirs.add(dir, name));
        }
        dirs
    }

    /// Gives `dir` a `name`, by its real path too. A directory keeps the first name that it gets.
    pub fn add(&mut self, dir: &Path, name: &str) {
        let real = dir.canonicalize().ok().map(|real| (real, format!("real {name}")));
        for (dir, name) in [(dir.to_owned(), name.to_owned())].into_iter().chain(real) {
            // The system's own headers are under these.
            let is_too_wide =
                !dir.is_absolute() || ["/", "/usr"].iter().any(|it| dir == Path::new(it));
            let dir = dir.join("").display().to_string();
            if !is_too_wide && self.0.iter().all(|known| known.0 != dir) {
                self.0.push((dir, format!("\u{1}{name}\u{2}/")));
            }
        }
        self.0.sort_by_key(|(dir, _)| std::cmp::Reverse(dir.len()));
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `path`, with a name in place of the directory that it is in.
    pub fn name_of(&self, path: &str) -> String {
        let named =
            |(dir, name): &(String, String)| Some(format!("{name}{}", path.strip_prefix(dir)?));
        self.0.iter().find_map(named).unwrap_or_else(|| path.to_owned())
    }

    /// The same as a label, which is alike whether or not a link leads to the directory.
    pub(crate) fn label_of(&self, path: &str) -> String {
        self.name_of(path).replacen("\u{1}real ", "\u{1}", 1)
    }

    /// `text` with a name for each directory at the start of a path.
    pub(crate) fn hide(&self, text: &[u8]) -> Vec<u8> {
        self.replace(text, |before, _| before.last().is_none_or(|it| b"\" \n(=".contains(it)))
    }

    /// The reverse.
    pub(crate) fn show(&self, text: &[u8]) -> Vec<u8> {
        self.0.iter().fold(text.to_vec(), |text, (dir, name)| bytes::replace(&text, name, dir))
    }

    /// `code` with names in the strings that are only passed on with a line number, or printed. Any
    /// other use of a path, such as its size, may shape the code and leave no trace in it.
    pub(crate) fn hide_in_reports(&self, code: &[u8]) -> Vec<u8> {
        self.replace(code, |before, path| {
            let (Some(before), Some(end)) = (before.strip_suffix(b"\""), bytes::find(path, b"\""))
            else {
                return false;
            };
            let (before, after) = (before.trim_ascii_end(), path[end + 1..].trim_ascii_start());
            // A system header's macro, such as `assert`, puts a mark around its part of a line.
            let significant = |byte: &&u8| !byte.is_ascii_whitespace() && **byte != 0;
            let next = Vec::from_iter(after.iter().filter(significant).take(2).copied());
            match (before.iter().rev().find(significant), &next[..]) {
                (Some(b',' | b'('), [b',', digit]) => digit.is_ascii_digit(),
                (Some(b'<'), _) => true,
                _ => false,
            }
        })
    }

    /// Those that are in no other. Each of the rest starts with one, so a search needs only these.
    fn outermost(&self) -> impl Iterator<Item = &String> {
        let dirs = || self.0.iter().map(|(dir, _)| dir);
        dirs().filter(move |dir| !dirs().any(|other| other != *dir && dir.starts_with(other)))
    }

    /// `is_wanted` is given the text before a directory, and the text from there on.
    fn replace(&self, text: &[u8], is_wanted: impl Fn(&[u8], &[u8]) -> bool) -> Vec<u8> {
        let found = self.outermost().flat_map(|dir| bytes::find_all(text, dir.as_bytes()));
        let found = BTreeSet::from_iter(found.filter(|at| is_wanted(&text[..*at], &text[*at..])));
        let (mut result, mut copied) = (Vec::with_capacity(text.len()), 0);
        for at in found {
            let longest = self.0.iter().find(|(dir, _)| text[at..].starts_with(dir.as_bytes()));
            if let Some((dir, name)) = longest.filter(|_| at >= copied) {
                result.extend_from_slice(&text[copied..at]);
                result.extend_from_slice(name.as_bytes());
                copied = at + dir.len();
            }
        }
        result.extend_from_slice(&text[copied..]);
        result
    }

    /// Whether one of them is in `output`, as text or as the data of PTX.
    pub(crate) fn are_in(&self, output: &[u8]) -> bool {
        self.outermost()
            .any(|dir| bytes::contains(output, dir) || module_id::is_in_data(output, dir))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_path_that_is_reported_is_hidden_from_the_key() {
        let mut dirs = MovableDirs::default();
        dirs.add("/no/home".as_ref(), "user");
        dirs.add("/no/home/crate".as_ref(), "crate");
        for (code, is_hidden) in [
            (r#"fail("a", "/no/home/crate/a.cu", 12, f)"#, true),
            ("fail(\n\0\"/no/home/a.h\"\n\0,\n\x007)", true),
            (r#"out << "/no/home/a.h" << 1"#, true),
            (r#"sizeof("/no/home/a.h")"#, false),
            (r#"hash("/no/home/a.h", seed)"#, false),
            (r#"f("in /no/home/a.h", 1)"#, false),
        ] {
            let hidden = dirs.hide_in_reports(code.as_bytes());
            assert_eq!(!dirs.are_in(&hidden), is_hidden, "{code}");
            assert_eq!(dirs.show(&hidden), code.as_bytes());
            assert_eq!(dirs.show(&dirs.hide(code.as_bytes())), code.as_bytes());
        }
        assert_eq!(dirs.hide(b"/no/home/crate/a /no/home/b"), b"\x01crate\x02/a \x01user\x02/b");
        assert!(dirs.name_of("/no/home/crate/a.cu").contains("crate\u{2}/a.cu"));
    }
}
