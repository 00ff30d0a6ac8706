//! The contents of files, remembered by their metadata.

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::cache::Store;
use crate::digest::{Digest, Key};
use crate::locked;
use crate::text::hazards::{self, Hazard};

/// Files from this size on have their digest kept in the cache.
const LARGE: u64 = 4 << 20;

/// Changes whenever a file or directory does. No program can set the change time back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp(String);

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        let inode = std::os::unix::fs::MetadataExt::ino(metadata);
        #[cfg(not(unix))]
        let inode = 0;
        let modified = metadata.modified().ok().and_then(|it| it.duration_since(UNIX_EPOCH).ok());
        let (modified, changed) = (modified.unwrap_or_default(), changed(metadata));
        Self(format!(
            "{inode:x}-{:x}-{:x}-{:x}",
            metadata.len(),
            modified.as_nanos(),
            changed.as_nanos()
        ))
    }

    /// The stamp, unless the file is so new that another change might leave its times the same.
    pub fn if_reliable(metadata: &Metadata) -> Option<Self> {
        is_older(metadata, SystemTime::now()).then(|| Self::of(metadata))
    }
}

impl AsRef<[u8]> for Stamp {
    fn as_ref(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

#[cfg(unix)]
fn changed(metadata: &Metadata) -> Duration {
    use std::os::unix::fs::MetadataExt;
    Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32)
}

#[cfg(not(unix))]
fn changed(metadata: &Metadata) -> Duration {
    metadata.modified().ok().and_then(|it| it.duration_since(UNIX_EPOCH).ok()).unwrap_or_default()
}

/// Whether the last change was certainly before `moment`.
pub fn is_older(metadata: &Metadata, moment: SystemTime) -> bool {
    let changed = changed(metadata);
    // File times lag by up to one tick of the kernel, and some file systems round them to 2 s.
    let margin = Duration::from_millis(if changed.subsec_nanos() == 0 { 2010 } else { 10 });
    UNIX_EPOCH + changed + margin < moment
}

/// What is at a path.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileState {
    pub path: PathBuf,
    /// `None` if there is no regular file.
    pub digest: Option<Digest>,
    stamp: Option<Stamp>,
}

/// The header names that a file may test for, or why that is not known.
pub type Scan = Arc<Result<Vec<String>, Hazard>>;

/// Reads each file once for as long as it stays the same.
#[derive(Debug, Default)]
pub struct Files {
    known: Mutex<HashMap<PathBuf, (FileState, Option<Scan>)>>,
    /// Keeps threads from all hashing the same compiler.
    reading_large: Mutex<()>,
}

impl Files {
    pub fn state(&self, path: &Path, store: Option<&Store>) -> io::Result<FileState> {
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
    pub fn is_current(&self, old: &FileState, store: Option<&Store>) -> bool {
        let stamp = old.stamp.as_ref();
        stamp.is_some_and(|it| old.path.metadata().is_ok_and(|now| Stamp::of(&now) == *it))
            || self.state(&old.path, store).is_ok_and(|now| now.digest == old.digest)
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
    (metadata, FileState { path: path.to_owned(), digest: None, stamp })
}
