//! The paths that NVRTC looked at in one compile, and what it found there.
//!
//! A cached program is valid while each file has the same contents and each missing one is still
//! missing.

use std::collections::BTreeMap;
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::Path;

use cuda_platform_core::digest;
use cuda_platform_core::stamp::Stamp;

use super::binary::{push_text, take_text};

/// A relative path is checked in the current working directory.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Lookups(BTreeMap<String, Found>);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Found {
    Nothing,
    Directory,
    /// While a file has its `stamp`, it need not be read again.
    File {
        digest: String,
        stamp: Option<Stamp>,
    },
}

impl Found {
    /// `None` for what cannot be compared later, such as a pipe or an unreadable file.
    fn at(path: &Path, earlier: Option<&Self>) -> Option<Self> {
        let metadata = match path.metadata() {
            Err(error) if matches!(error.kind(), NotFound | NotADirectory) => {
                return Some(Self::Nothing);
            }
            other => other.ok()?,
        };
        if metadata.is_dir() {
            return Some(Self::Directory);
        }
        // Other systems have no time of change that a program cannot set back.
        let stamp = Stamp::if_reliable(&metadata).filter(|_| cfg!(unix));
        match earlier {
            Some(Self::File { stamp: old, .. }) if stamp.is_some() && *old == stamp => {
                earlier.cloned()
            }
            _ if metadata.is_file() => {
                let text = std::fs::read(path).ok()?;
                let is_timeless = !tells_time(&String::from_utf8_lossy(&text));
                is_timeless
                    .then(|| Some(Self::File { digest: digest::of_file(path).ok()?, stamp }))?
            }
            _ => None,
        }
    }
}

/// Whether `code` may expand to the time of its compile, which no cache can serve.
pub(super) fn tells_time(code: &str) -> bool {
    ["__DATE__", "__TIME__", "__TIMESTAMP__"].iter().any(|name| code.contains(name))
}

impl Lookups {
    /// Adds what is at `path` now, unless it was looked at before. `None` if that is uncertain.
    #[cfg_attr(not(watches_nvrtc), allow(dead_code))]
    pub fn add(&mut self, path: &Path) -> Option<()> {
        let name = path.to_str()?;
        if name.is_empty() || self.0.contains_key(name) {
            return Some(());
        }
        let found = Found::at(path, None)?;
        // NVRTC 13.2 and 13.5 put the working directory before a relative name. So such a path may
        // have been named in either way, and must match in both.
        let relative = path.strip_prefix(std::env::current_dir().ok()?).ok().and_then(Path::to_str);
        if let Some(relative) = relative.filter(|relative| !relative.is_empty()) {
            self.0.entry(relative.to_owned()).or_insert_with(|| found.clone());
        }
        self.0.insert(name.to_owned(), found);
        Some(())
    }

    pub fn are_current(&self) -> bool {
        self.0.iter().all(|(path, then)| match (then, Found::at(path.as_ref(), Some(then))) {
            (Found::File { digest: old, .. }, Some(Found::File { digest, .. })) => *old == digest,
            (_, now) => now.as_ref() == Some(then),
        })
    }

    /// Each path with its kind, digest and stamp as C strings, and then an empty string.
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for (path, found) in &self.0 {
            let fields: [&str; 4] = match found {
                Found::Nothing => [path, "nothing", "", ""],
                Found::Directory => [path, "directory", "", ""],
                Found::File { digest, stamp } => {
                    [path, "file", digest, stamp.as_ref().map_or("", Stamp::as_str)]
                }
            };
            fields.into_iter().for_each(|field| push_text(&mut bytes, field));
        }
        push_text(&mut bytes, "");
        bytes
    }

    /// Takes what [`encode`](Self::encode) wrote from the start of `bytes`.
    pub fn decode(bytes: &mut &[u8]) -> Option<Self> {
        let mut lookups = Self::default();
        while let Some(path) = Some(take_text(bytes)?).filter(|path| !path.is_empty()) {
            let (kind, digest, stamp) = (take_text(bytes)?, take_text(bytes)?, take_text(bytes)?);
            let found = match kind.as_str() {
                "nothing" => Found::Nothing,
                "directory" => Found::Directory,
                "file" => Found::File { digest, stamp: (!stamp.is_empty()).then(|| stamp.into()) },
                _ => return None,
            };
            lookups.0.insert(path, found);
        }
        Some(lookups)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn lookups_are_current_until_a_path_that_was_looked_at_changes() {
        let dir = tempfile::tempdir().unwrap();
        let mut random = fastrand::Rng::with_seed(6);
        let path = |index: usize| dir.path().join(format!("é {index}.h"));
        let mut contents = [None; 4];
        for _ in 0..300 {
            let mut lookups = Lookups::default();
            (0..3).for_each(|index| lookups.add(&path(index)).unwrap());
            lookups.add(dir.path()).unwrap();
            let (before, changed) = (contents, random.usize(..4));
            contents[changed] = random.choice([None, Some("1"), Some("2")]).unwrap();
            match contents[changed] {
                Some(text) => fs::write(path(changed), text).unwrap(),
                None => drop(fs::remove_file(path(changed))),
            }

            let bytes = lookups.encode();
            assert_eq!(Lookups::decode(&mut &bytes[..random.usize(..bytes.len())]), None);
            assert_eq!(Lookups::decode(&mut &bytes[..]).as_ref(), Some(&lookups));
            assert_eq!(lookups.are_current(), before[..3] == contents[..3]);
        }
    }
}
