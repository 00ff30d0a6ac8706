//! Compiled programs on disk, a file each.
//!
//! No lock is taken. A file appears by renaming and starts with a checksum, so a damaged one is a
//! miss and is replaced. A cache that cannot be written costs only time.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use cuda_platform_core::{home, layout};
use sha2::{Digest, Sha256};

use super::key::Key;
use crate::{CONFIG, Error, ErrorKind, Result};

/// The name carries the version of the format.
const FOLDER: &str = "nvrtc-v1";
const LIMIT: u64 = 512 << 20;

pub(super) struct Cache {
    dir: PathBuf,
    /// The most bytes that it holds.
    limit: u64,
}

impl Cache {
    /// The cache under the first of:
    ///
    /// 1. `CUDA_PLATFORM_HOME`;
    /// 2. the build's `home` setting, if that folder is on this machine;
    /// 3. the user's cache folder, if the user has one.
    pub fn in_home() -> Option<Self> {
        let var = |name: &str| std::env::var_os(name).filter(|value| !value.is_empty());
        let named = var("CUDA_PLATFORM_HOME").map(PathBuf::from).and_then(|home| {
            let Ok(rest) = home.strip_prefix("~") else { return Some(home) };
            Some(home::user_folder(&var)?.join(rest))
        });
        let built = CONFIG.setting("home").map(PathBuf::from);
        let home = named
            .or(built.filter(|home| home.is_absolute() && home.is_dir()))
            .or_else(|| home::default_home(&var))?;
        Some(Self { dir: home.join(FOLDER), limit: LIMIT })
    }

    pub fn get(&self, key: &Key) -> Option<Vec<u8>> {
        let path = self.dir.join(&key.0);
        let bytes = fs::read(&path).ok()?;
        let parts = bytes.split_first_chunk();
        let Some((_, payload)) = parts.filter(|(sum, payload)| **sum == checksum(key, payload))
        else {
            log::warn!("{} is damaged and will be replaced", path.display());
            return None;
        };
        // Eviction goes by this time, so a cache that is read-only has no use for it.
        let _ = File::options()
            .write(true)
            .open(path)
            .and_then(|file| file.set_modified(SystemTime::now()));
        Some(payload.to_vec())
    }

    pub fn put(&self, key: &Key, payload: &[u8]) {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        // Containers that share a folder can have the same process id.
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
        let count = COUNT.fetch_add(1, Ordering::Relaxed);
        let temporary = self.dir.join(format!("tmp-{}-{now:x}-{count}", std::process::id()));
        let written = fs::create_dir_all(&self.dir)
            .and_then(|()| fs::write(&temporary, [&checksum(key, payload), payload].concat()))
            .and_then(|()| fs::rename(&temporary, self.dir.join(&key.0)));
        if let Err(error) = written {
            log::warn!("cannot cache a kernel in {}: {error}", self.dir.display());
            let _ = fs::remove_file(temporary);
        }
        self.trim();
    }

    /// Keeps the most recently used files that fit. What a killed process left ages out likewise.
    fn trim(&self) {
        let dated = layout::entries(&self.dir).into_iter().filter_map(|path| {
            let metadata = path.metadata().ok()?;
            Some((metadata.modified().ok()?, metadata.len(), path))
        });
        let mut files: Vec<_> = dated.collect();
        files.sort();
        let mut room = self.limit;
        for (_, size, path) in files.into_iter().rev() {
            match room.checked_sub(size) {
                Some(left) => room = left,
                None => drop(fs::remove_file(path)),
            }
        }
    }

    pub fn clear(&self) -> Result<()> {
        layout::entries(&self.dir).iter().try_for_each(|path| match fs::remove_file(path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Err(Error::new(ErrorKind::Io, format!("cannot remove {}: {error}", path.display())))
            }
            _ => Ok(()),
        })
    }
}

/// Covers the key too, so that a file under the wrong name is a miss.
fn checksum(key: &Key, payload: &[u8]) -> [u8; 32] {
    Sha256::new().chain_update(&key.0).chain_update(payload).finalize().into()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn key(name: &str) -> Key {
        Key(name.to_owned())
    }

    #[test]
    fn damage_is_a_miss_until_the_next_write() {
        let dir = tempfile::tempdir().unwrap();
        let cache = Cache { dir: dir.path().join(FOLDER), limit: LIMIT };
        cache.put(&key("a"), b"payload");
        let whole = fs::read(cache.dir.join("a")).unwrap();
        for index in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[index] ^= 1;
            for damaged in [&whole[..index], &flipped] {
                fs::write(cache.dir.join("a"), damaged).unwrap();
                assert_eq!(cache.get(&key("a")), None);
            }
        }
        fs::write(cache.dir.join("b"), whole).unwrap();
        assert_eq!(cache.get(&key("b")), None);
        cache.put(&key("a"), b"payload");
        assert_eq!(cache.get(&key("a")).unwrap(), b"payload");
    }

    #[test]
    fn the_least_recently_used_entry_makes_room() {
        let dir = tempfile::tempdir().unwrap();
        let cache = Cache { dir: dir.path().to_owned(), limit: 300 };
        for (name, second) in [("old", 1), ("newer", 2)] {
            cache.put(&key(name), &[0; 100]);
            let file = File::options().write(true).open(cache.dir.join(name)).unwrap();
            file.set_modified(UNIX_EPOCH + Duration::from_secs(second)).unwrap();
        }
        cache.get(&key("old")).unwrap();
        cache.put(&key("third"), &[0; 100]);
        assert_eq!(layout::entries(&cache.dir), ["old", "third"].map(|name| cache.dir.join(name)));
        cache.clear().unwrap();
        assert!(layout::entries(&cache.dir).is_empty());
    }
}
