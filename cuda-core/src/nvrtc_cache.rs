//! The files of the NVRTC cache, which programs write and the CLI looks after.
//!
//! An entry is one file, named by its key. It holds the SHA-256 of that name and the payload, and
//! then the payload. No lock is taken: a file appears by renaming, and a damaged one is a miss.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sha2::{Digest, Sha256};

use crate::{files, layout};

/// The directory under `home`. Its name carries the version of the format.
const CURRENT: &str = "nvrtc-v2";
/// The directory of the previous format. Its entries can be stale, and are never used. Their
/// checksums are made in the same way.
const RETIRED: &str = "nvrtc-v1";

/// A file that grows by one byte for each [`TALLY_UNIT`] stored, until the cache is next trimmed.
/// Appending needs no lock, and its length is read without listing the directory.
const TALLY: &str = "tally";
const TALLY_UNIT: u64 = 4096;

/// The NVRTC cache under one `home`.
#[derive(Clone, Debug)]
pub struct NvrtcCache {
    dir: PathBuf,
}

impl NvrtcCache {
    pub fn at(home: &Path) -> Self {
        Self { dir: home.join(CURRENT) }
    }

    /// The payload that is stored under `key`. A damaged entry is an error of kind `InvalidData`.
    pub fn get(&self, key: &str) -> io::Result<Vec<u8>> {
        let path = self.dir.join(key);
        let payload = read(&path)?;
        // Trimming removes the files with the oldest mtime first, so a hit updates it. A read-only
        // cache is never trimmed, so a failure is harmless.
        let file = File::options().write(true).open(path);
        let _ = file.and_then(|file| file.set_modified(SystemTime::now()));
        Ok(payload)
    }

    /// Stores `payload` under `key`, a SHA-256 in hexadecimal, and keeps the cache within `limit`.
    ///
    /// Each trim leaves a tenth of the limit free, and the next comes when that has been used.
    pub fn put(&self, key: &str, payload: &[u8], limit: u64) -> io::Result<()> {
        let contents = [&checksum(key.as_bytes(), payload), payload].concat();
        files::write_atomic(&self.dir.join(key), &contents)?;
        let units = (contents.len() as u64).div_ceil(TALLY_UNIT);
        let (tally, slack) = (self.dir.join(TALLY), limit / 10);
        let counted =
            File::options().create(true).append(true).open(&tally).and_then(|mut file| {
                file.write_all(&vec![0; units as usize])?;
                Ok(file.metadata()?.len() * TALLY_UNIT)
            });
        // Another user of a shared cache may own the tally, and then it is started afresh.
        if !counted.is_ok_and(|bytes| bytes <= slack) {
            let _ = fs::remove_file(tally);
            self.trim(limit - slack);
        }
        Ok(())
    }

    /// Keeps the most recently used files that fit in `room`. What a killed process left half
    /// written ages out in the same way.
    fn trim(&self, mut room: u64) {
        let is_ours = |path: &PathBuf| {
            is_entry(path) || name(path).starts_with(files::TEMPORARY_PREFIX.as_bytes())
        };
        let dated = layout::entries(&self.dir).into_iter().filter(is_ours).filter_map(|path| {
            let metadata = path.metadata().ok()?;
            Some((metadata.modified().ok()?, metadata.len(), path))
        });
        let mut files: Vec<_> = dated.collect();
        files.sort();
        for (_, size, path) in files.into_iter().rev() {
            match room.checked_sub(size) {
                Some(left) => room = left,
                None => drop(fs::remove_file(path)),
            }
        }
    }

    /// The file of every entry, in the current format and the retired one.
    pub fn entries(&self) -> Vec<PathBuf> {
        let dirs = [self.dir.with_file_name(RETIRED), self.dir.clone()];
        dirs.iter().flat_map(|dir| layout::entries(dir)).filter(|path| is_entry(path)).collect()
    }

    /// The [entries](Self::entries) that do not match their checksums.
    pub fn damaged(&self) -> Vec<PathBuf> {
        let mut entries = self.entries();
        entries.retain(|path| read(path).is_err_and(|it| it.kind() == io::ErrorKind::InvalidData));
        entries
    }

    /// Removes every entry, and gives the number of bytes freed.
    pub fn clean(&self) -> io::Result<u64> {
        let _ = fs::remove_file(self.dir.join(TALLY));
        let remove = |path: &PathBuf| {
            let size = path.metadata().map_or(0, |metadata| metadata.len());
            match fs::remove_file(path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(0),
                removed => removed.map(|()| size).map_err(files::cannot("remove", path)),
            }
        };
        self.entries().iter().map(remove).sum()
    }
}

fn name(path: &Path) -> &[u8] {
    path.file_name().unwrap_or_default().as_encoded_bytes()
}

fn is_entry(path: &Path) -> bool {
    let is_digest = name(path).len() == 64 && name(path).iter().all(u8::is_ascii_hexdigit);
    is_digest && path.symlink_metadata().is_ok_and(|metadata| metadata.is_file())
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let bytes = fs::read(path)?;
    match bytes.split_first_chunk() {
        Some((sum, payload)) if *sum == checksum(name(path), payload) => Ok(payload.to_vec()),
        _ => {
            let message = format!("{} is damaged", path.display());
            Err(io::Error::new(io::ErrorKind::InvalidData, message))
        }
    }
}

/// The checksum includes the file's name, so that a file under the wrong name is a miss.
fn checksum(name: &[u8], payload: &[u8]) -> [u8; 32] {
    Sha256::new().chain_update(name).chain_update(payload).finalize().into()
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use super::*;

    fn key(number: u32) -> String {
        format!("{number:064}")
    }

    #[test]
    fn damage_is_a_miss_until_the_next_write() {
        let home = tempfile::tempdir().unwrap();
        let cache = NvrtcCache::at(home.path());
        let (first, second) = (cache.dir.join(key(1)), cache.dir.join(key(2)));
        cache.put(&key(1), b"payload", u64::MAX).unwrap();
        let whole = fs::read(&first).unwrap();
        for index in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[index] ^= 1;
            for damaged in [&whole[..index], &flipped] {
                fs::write(&first, damaged).unwrap();
                assert_eq!(cache.get(&key(1)).unwrap_err().kind(), io::ErrorKind::InvalidData);
            }
        }
        fs::write(&second, whole).unwrap();
        assert!(cache.get(&key(2)).is_err());
        cache.put(&key(1), b"payload", u64::MAX).unwrap();
        assert_eq!(cache.get(&key(1)).unwrap(), b"payload");
        assert_eq!(cache.damaged(), [second]);
    }

    #[test]
    fn the_least_recently_used_entry_makes_room() {
        let home = tempfile::tempdir().unwrap();
        let cache = NvrtcCache::at(home.path());
        for number in [1, 2] {
            cache.put(&key(number), &[0; 100], 300).unwrap();
            let file = File::options().write(true).open(cache.dir.join(key(number))).unwrap();
            file.set_modified(UNIX_EPOCH + Duration::from_secs(number.into())).unwrap();
        }
        cache.get(&key(1)).unwrap();
        cache.put(&key(3), &[0; 100], 300).unwrap();
        assert_eq!(cache.entries(), [1, 3].map(|number| cache.dir.join(key(number))));
        assert_eq!(cache.clean().unwrap(), 264);
        assert!(layout::entries(&cache.dir).is_empty());
    }

    #[test]
    fn the_limit_holds_although_few_writes_scan_the_cache() {
        let home = tempfile::tempdir().unwrap();
        let cache = NvrtcCache::at(home.path());
        let (payload, mut scans) = ([0; TALLY_UNIT as usize - 32], 0);
        for number in 0..220 {
            cache.put(&key(number), &payload, 100 * TALLY_UNIT).unwrap();
            scans += usize::from(!cache.dir.join(TALLY).exists());
            assert!(cache.entries().len() <= 100);
        }
        assert_eq!(scans, 20);
    }

    #[test]
    fn the_retired_format_is_looked_after_but_never_served() {
        let home = tempfile::tempdir().unwrap();
        let cache = NvrtcCache::at(home.path());
        NvrtcCache { dir: home.path().join("nvrtc-v1") }.put(&key(1), b"old", u64::MAX).unwrap();
        assert_eq!(cache.get(&key(1)).unwrap_err().kind(), io::ErrorKind::NotFound);
        assert_eq!((cache.entries().len(), cache.damaged().len()), (1, 0));
        assert_eq!((cache.clean().unwrap(), cache.entries().len()), (35, 0));
    }
}
