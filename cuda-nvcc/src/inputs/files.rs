//! The contents of files, remembered by their metadata.

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use cuda_platform_core::stamp::Stamp;
use serde::{Deserialize, Serialize};

use crate::cache::CacheAccess;
use crate::digest::{Digest, Key};
use crate::locked;
use crate::text::hazards::{self, Hazard};

/// Files from this size on have their digest kept in the cache.
const LARGE: u64 = 4 << 20;

/// What is at a path.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileState {
    pub path: PathBuf,
    /// `None` if there is no regular file.
    pub digest: Option<Digest>,
    stamp: Option<Stamp>,
    /// The stamp even where it is too new to vouch for the contents.
    #[serde(skip)]
    seen: Option<Stamp>,
}

/// The header names that a file may test for, or why that is not known.
pub type Scan = Arc<Result<Vec<String>, Hazard>>;

/// Reads each file once for as long as it stays the same.
#[derive(Debug, Default)]
pub struct FileDigests {
    known: Mutex<HashMap<PathBuf, (FileState, Option<Scan>)>>,
    /// Keeps threads from all hashing the same compiler.
    reading_large: Mutex<()>,
}

impl FileDigests {
    pub fn state(&self, path: &Path, store: Option<&CacheAccess>) -> io::Result<FileState> {
        let (metadata, mut state) = look(path);
        let Some(metadata) = metadata else { return Ok(state) };
        let is_large = metadata.len() >= LARGE;
        let _turn = is_large.then(|| locked(&self.reading_large));
        if let Some((known, _)) = self.recall(&state) {
            return Ok(known);
        }
        let stamp = state.stamp.as_ref().filter(|_| is_large);
        let key = stamp
            .map(|it| Key::new("file").add(path.as_os_str().as_encoded_bytes()).add(it).finish());
        let kept = store.zip(key);
        state.digest =
            kept.as_ref().and_then(|(store, key)| store.get(key)).map(|(digest, _)| digest);
        if state.digest.is_none() {
            let digest =
                Digest::from(blake3::Hasher::new().update_reader(File::open(path)?)?.finalize());
            if let Some((store, key)) = kept {
                store.put(&key, &digest, &[]);
            }
            state.digest = Some(digest);
        }
        locked(&self.known).insert(path.to_owned(), (state.clone(), None));
        Ok(state)
    }

    /// The state of a source or header, and what it may test for.
    pub fn scan(&self, path: &Path) -> io::Result<(FileState, Scan)> {
        let (metadata, mut state) = look(path);
        metadata.ok_or(io::ErrorKind::NotFound)?;
        if let Some((known, Some(scan))) = self.recall(&state) {
            return Ok((known, scan));
        }
        let text = fs::read(path)?;
        state.digest = Some(Digest::of(&text));
        let scan = Arc::new(hazards::scan(&text));
        locked(&self.known).insert(path.to_owned(), (state.clone(), Some(scan.clone())));
        Ok((state, scan))
    }

    /// Whether `old` still describes its path.
    pub fn is_current(&self, old: &FileState, store: Option<&CacheAccess>) -> bool {
        let stamp = old.stamp.as_ref();
        stamp.is_some_and(|it| old.path.metadata().is_ok_and(|now| Stamp::of(&now) == *it))
            || self.state(&old.path, store).is_ok_and(|now| now.digest == old.digest)
    }

    /// The same, and it has not been changed and changed back since this process looked.
    pub fn is_untouched(&self, old: &FileState, store: Option<&CacheAccess>) -> bool {
        look(&old.path).1.seen == old.seen && self.is_current(old, store)
    }

    fn recall(&self, now: &FileState) -> Option<(FileState, Option<Scan>)> {
        let known = locked(&self.known);
        known
            .get(&now.path)
            .filter(|(old, _)| old.stamp.is_some() && old.stamp == now.stamp)
            .cloned()
    }
}

/// Whether the file begins with the bytes `magic`.
pub fn starts_with(path: &Path, magic: &[u8]) -> bool {
    let mut start = vec![0; magic.len()];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == magic
}

/// The metadata of a regular file, and its state without the digest.
fn look(path: &Path) -> (Option<Metadata>, FileState) {
    let metadata = path.metadata().ok().filter(Metadata::is_file);
    let stamp = metadata.as_ref().and_then(Stamp::if_reliable);
    let seen = metadata.as_ref().map(Stamp::of);
    (metadata, FileState { path: path.to_owned(), digest: None, stamp, seen })
}
