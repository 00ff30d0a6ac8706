//! The list of an installed folder's files. Its presence also marks the folder as complete.
//!
//! After a first line that names the format, each line is `size`, `sha256` and `path`, separated by
//! tabs. A link has `-` for its size. The last line is `end`.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use cuda_platform_core::files;

use super::modes;
use crate::{Error, ErrorKind, Result};

/// The file that lists an installed folder's contents, and so marks the folder as the store's.
pub const FILE_NAME: &str = ".cuda-platform-files";

const FIRST_LINE: &str = "files-1\n";
const LAST_LINE: &str = "end\n";

#[derive(Clone, Debug)]
pub struct Entry {
    pub path: PathBuf,
    /// `None` for a link.
    pub size: Option<u64>,
    /// Empty where it is not known.
    pub sha256: String,
}

impl Entry {
    /// The state of this file under `dir`, as far as it shows without reading it.
    pub fn state_in(&self, dir: &Path) -> State {
        match (dir.join(&self.path).symlink_metadata(), self.size) {
            (Ok(_), None) => State::Sound,
            (Ok(found), Some(size)) if size == found.len() => {
                if modes::are_sound(&self.path, &found) { State::Sound } else { State::LostModes }
            }
            _ => State::Broken,
        }
    }
}

/// The state of a file or a folder, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Sound,
    /// It is whole, and lacks a permission.
    LostModes,
    /// It is missing, short or out of reach.
    Broken,
}

pub fn write(dir: &Path, entries: &[Entry]) -> Result<()> {
    let mut text = FIRST_LINE.to_owned();
    for Entry { path, size, sha256 } in entries {
        let size = size.map_or("-".to_owned(), |size| size.to_string());
        let path = path.to_str().filter(|path| !path.contains(['\n', '\r'])).ok_or_else(|| {
            Error::new(ErrorKind::Install, format!("a package has a file named {path:?}"))
        })?;
        text += &format!("{size}\t{sha256}\t{path}\n");
    }
    let path = dir.join(FILE_NAME);
    files::write_atomic(&path, text + LAST_LINE)?;
    Ok(backdate(&path)?)
}

pub fn read(dir: &Path) -> Option<Vec<Entry>> {
    let text = fs::read_to_string(dir.join(FILE_NAME)).ok()?;
    let entry = |line: &str| {
        let (size, rest) = line.split_once('\t')?;
        let (sha256, path) = rest.split_once('\t')?;
        Some(Entry { path: path.into(), size: size.parse().ok(), sha256: sha256.to_owned() })
    };
    text.strip_prefix(FIRST_LINE)?
        .strip_suffix(LAST_LINE)?
        .split_terminator('\n')
        .map(entry)
        .collect()
}

/// Whether `dir` has every file that it was installed with. Cleaners of scratch disks delete files
/// one by one, and a crash of the machine can leave one short.
pub fn is_intact(dir: &Path) -> bool {
    state(dir) != State::Broken
}

/// The state of the worst file in `dir`.
pub fn state(dir: &Path) -> State {
    let Some(entries) = read(dir) else { return State::Broken };
    entries.iter().map(|entry| entry.state_in(dir)).max().unwrap_or(State::Sound)
}

/// Makes `path` look old. Cargo reruns a script for a watched file that is newer than its start.
fn backdate(path: &Path) -> std::io::Result<()> {
    let year_2000 = UNIX_EPOCH + Duration::from_secs(946_684_800);
    std::fs::File::options()
        .write(true)
        .open(path)
        .and_then(|file| file.set_modified(year_2000))
        .map_err(files::cannot("set the time of", path))
}
