//! A directory of cache entries that many processes share. The compile engine has one, and NVRTC
//! another.
//!
//! An entry is one file, named by its key. It holds a checksum of that name and the payload, and
//! then the payload. Reading and writing take no lock: a file appears by renaming, and a damaged one
//! is a miss. Its mtime is the time of its last use, which decides what is removed first.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};

use crate::{digest, files, layout, shared_file};

/// A running total of the entries' bytes, so that a write need not list the directory. It is empty
/// or missing until a scan has measured them.
const TOTAL: &str = "total";

/// A half-written entry of this age was left by a process that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(60 * 60);

/// What differs between the stores on the disk.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    /// Whether the entry `ab12` is at `entries/ab/ab12`, and not in the store's own directory.
    pub is_sharded: bool,
    /// Of a key and a payload. With the key in it, a file under another name counts as damaged.
    pub checksum: fn(&[u8], &[u8]) -> [u8; 32],
}

/// A number of entries, and their size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// The number of entries.
    pub entries: usize,
    /// Their size.
    pub bytes: u64,
}

/// What a check of every entry found.
#[derive(Clone, Debug, Default)]
pub struct Verified {
    /// The number of entries that are whole.
    pub sound: usize,
    /// The others. The next build that needs one compiles it again.
    pub damaged: Vec<PathBuf>,
}

/// Keys are digests of 32 bytes, in hexadecimal.
#[derive(Clone, Debug)]
pub struct EntryStore {
    dir: PathBuf,
    format: Format,
}

/// An entry, or what a killed process left of one.
struct StoredFile {
    path: PathBuf,
    is_entry: bool,
    size: u64,
    used: SystemTime,
}

impl EntryStore {
    /// The store in `dir`, which need not exist.
    pub fn new(dir: PathBuf, format: Format) -> Self {
        Self { dir, format }
    }

    /// The store of NVRTC's programs, which programs write and the command line looks after.
    pub fn of_nvrtc(home: &Path) -> Self {
        let checksum = |key: &[u8], payload: &[u8]| {
            Sha256::new().chain_update(key).chain_update(payload).finalize().into()
        };
        Self::new(home.join("nvrtc-v2"), Format { is_sharded: false, checksum })
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn path(&self, key: &str) -> PathBuf {
        match key.get(..2).filter(|_| self.format.is_sharded) {
            Some(shard) => self.dir.join("entries").join(shard).join(key),
            None => self.dir.join(key),
        }
    }

    /// The payload that is stored under `key`. A damaged entry is an error of kind `InvalidData`.
    pub fn get(&self, key: &str) -> io::Result<Vec<u8>> {
        let path = self.path(key);
        let payload = self.read(&path)?;
        // A read-only store is never trimmed, so a failure is harmless.
        let file = File::options().read(true).write(cfg!(windows)).open(path);
        let _ = file.and_then(|file| file.set_modified(SystemTime::now()));
        Ok(payload)
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let (bytes, key) = (fs::read(path)?, path.file_name().unwrap_or_default());
        match bytes.split_first_chunk() {
            Some((sum, payload))
                if *sum == (self.format.checksum)(key.as_encoded_bytes(), payload) =>
            {
                Ok(payload.to_vec())
            }
            _ => {
                let message = format!("{} is damaged", path.display());
                Err(io::Error::new(io::ErrorKind::InvalidData, message))
            }
        }
    }

    /// Stores `payload` under `key`. Call [`keep_within`](Self::keep_within) after the last write.
    pub fn put(&self, key: &str, payload: &[u8]) -> io::Result<()> {
        let (path, sum) = (self.path(key), (self.format.checksum)(key.as_bytes(), payload));
        let replaced = path.metadata().map_or(0, |old| old.len());
        files::replace(&path, |file| {
            self.restrict(file)?;
            file.write_all(&sum).and_then(|()| file.write_all(payload))
        })?;
        let size = (sum.len() + payload.len()) as u64;
        let counted =
            self.update_total(|total| Some(total?.saturating_add(size).saturating_sub(replaced)));
        // Another user of a shared store may own the total, and then it is measured afresh.
        if counted.is_err() {
            let _ = fs::remove_file(self.dir.join(TOTAL));
        }
        Ok(())
    }

    /// An entry has parts of its source and of the macros' values. So only those may read it who may
    /// write to the folder above the store, which is how users share one.
    fn restrict(&self, entry: &File) -> io::Result<()> {
        #[cfg(unix)]
        {
            use std::os::unix::fs::PermissionsExt;
            let shared = self.dir.with_file_name("").metadata()?.permissions().mode() & 0o022;
            let mode = entry.metadata()?.permissions().mode() & (0o600 | shared | shared << 1);
            // Not every file system has permissions.
            let _ = entry.set_permissions(fs::Permissions::from_mode(mode));
        }
        #[cfg(not(unix))]
        let _ = entry;
        Ok(())
    }

    /// Removes the entries used longest ago if the store is over `limit`.
    pub fn keep_within(&self, limit: u64) {
        // During a scan the total is of what others add, so none of them starts a scan too.
        let is_within = |total: &u64| *total <= limit;
        let before = self.update_total(|total| total.filter(is_within).or(Some(0)));
        if before.is_ok_and(|total| total.filter(is_within).is_none()) {
            let left = self.trim(limit);
            let _ = self.update_total(|added| Some(added?.saturating_add(left)));
        }
    }

    /// Gives the total as it was before the `change`.
    fn update_total(
        &self,
        change: impl FnOnce(Option<u64>) -> Option<u64>,
    ) -> io::Result<Option<u64>> {
        shared_file::update(&self.dir.join(TOTAL), |text| {
            let before = str::from_utf8(text).ok().and_then(|text| text.parse().ok());
            *text = change(before).map(|total| total.to_string()).unwrap_or_default().into();
            before
        })
    }

    /// Gives the size that is left. It goes a tenth below the limit, so that the next scan is far off.
    fn trim(&self, limit: u64) -> u64 {
        let (mut entries, abandoned): (Vec<_>, Vec<_>) =
            self.list().partition(|file| file.is_entry);
        abandoned.iter().for_each(|file| drop(fs::remove_file(&file.path)));
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.used));
        let mut left: u64 = entries.iter().map(|entry| entry.size).sum();
        let goal = if left > limit { limit - limit / 10 } else { limit };
        while left > goal
            && let Some(oldest) = entries.pop()
        {
            let _ = fs::remove_file(&oldest.path);
            left -= oldest.size;
        }
        left
    }

    fn list(&self) -> impl Iterator<Item = StoredFile> {
        let mut dirs = vec![self.dir.clone()];
        if self.format.is_sharded {
            dirs = layout::entries(&self.dir.join("entries"));
            dirs.retain(|dir| !dir.is_symlink());
        }
        dirs.into_iter().flat_map(|dir| layout::entries(&dir)).filter_map(|path| {
            let metadata = path.symlink_metadata().ok().filter(fs::Metadata::is_file)?;
            let (is_entry, used) = (digest::is_name_of(&path), metadata.modified().ok()?);
            let is_abandoned = path.file_name()?.to_str()?.starts_with(files::TEMPORARY_PREFIX)
                && used.elapsed().is_ok_and(|age| age > ABANDONED_AFTER);
            (is_entry || is_abandoned).then_some(StoredFile {
                path,
                is_entry,
                size: metadata.len(),
                used,
            })
        })
    }

    /// The file of every entry.
    pub fn entries(&self) -> Vec<PathBuf> {
        self.list().filter(|file| file.is_entry).map(|file| file.path).collect()
    }

    pub fn size(&self) -> Usage {
        let sizes =
            Vec::from_iter(self.list().filter(|file| file.is_entry).map(|entry| entry.size));
        Usage { entries: sizes.len(), bytes: sizes.iter().sum() }
    }

    /// Reads every entry, and changes nothing.
    pub fn verify(&self) -> Verified {
        let mut verified = Verified::default();
        for path in self.entries() {
            match self.read(&path) {
                Ok(_) => verified.sound += 1,
                // Another process has removed it since it was listed.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(_) => verified.damaged.push(path),
            }
        }
        verified
    }

    /// Removes every entry, and gives what was removed. Builds that are running are not disturbed,
    /// and files that are not the store's own stay.
    pub fn clean(&self) -> io::Result<Usage> {
        let mut removed = Usage::default();
        for file in self.list() {
            removed.bytes += files::remove(&file.path)?;
            removed.entries += usize::from(file.is_entry);
        }
        let _ = fs::remove_file(self.dir.join(TOTAL));
        Ok(removed)
    }
}

#[cfg(test)]
mod tests {
    use std::time::UNIX_EPOCH;

    use super::*;

    fn key(number: u32) -> String {
        format!("{number:064}")
    }

    #[test]
    fn damage_is_a_miss_until_the_next_write() {
        let home = tempfile::tempdir().unwrap();
        let cache = EntryStore::of_nvrtc(home.path());
        let (first, second) = (cache.dir.join(key(1)), cache.dir.join(key(2)));
        cache.put(&key(1), b"payload").unwrap();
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
        cache.put(&key(1), b"payload").unwrap();
        assert_eq!(cache.get(&key(1)).unwrap(), b"payload");
        assert_eq!(cache.verify().damaged, [second]);
    }

    #[test]
    fn the_least_recently_used_entry_makes_room() {
        let home = tempfile::tempdir().unwrap();
        let cache = EntryStore::of_nvrtc(home.path());
        for number in [1, 2] {
            cache.put(&key(number), &[0; 100]).unwrap();
            cache.keep_within(300);
            let file = File::options().write(true).open(cache.dir.join(key(number))).unwrap();
            file.set_modified(UNIX_EPOCH + Duration::from_secs(number.into())).unwrap();
        }
        cache.get(&key(1)).unwrap();
        cache.put(&key(3), &[0; 100]).unwrap();
        cache.keep_within(300);
        assert_eq!(cache.entries(), [1, 3].map(|number| cache.dir.join(key(number))));
        assert_eq!(cache.clean().unwrap().bytes, 264);
        assert!(layout::entries(&cache.dir).is_empty());
    }

    #[test]
    fn the_limit_holds_although_few_writes_scan_the_cache() {
        let home = tempfile::tempdir().unwrap();
        let cache = EntryStore::of_nvrtc(home.path());
        // Only a scan removes this.
        let (abandoned, mut scans) = (cache.dir.join("tmp-abandoned"), 0);
        for number in 0..220 {
            cache.put(&key(number), &[0; 68]).unwrap();
            File::create(&abandoned).unwrap().set_modified(UNIX_EPOCH).unwrap();
            cache.keep_within(100 * 100);
            scans += usize::from(!abandoned.exists());
            assert!(cache.entries().len() <= 100);
        }
        assert_eq!(scans, 12, "one to measure the store, and one for each tenth beyond its limit");
    }

    #[test]
    fn an_entry_is_the_sha256_of_its_key_and_payload_and_then_the_payload() {
        let home = tempfile::tempdir().unwrap();
        let sum = hex::decode("6632f209ac1d23f2903ac65d57e3477c4e1e28f39be2558c16ca9470c4aa2602")
            .unwrap();
        files::write_atomic(
            &home.path().join("nvrtc-v2").join(key(1)),
            [&sum[..], b"old"].concat(),
        )
        .unwrap();
        assert_eq!(EntryStore::of_nvrtc(home.path()).get(&key(1)).unwrap(), b"old");
    }
}
