//! The cache's files, and looking after them.

use std::io;
use std::path::{Path, PathBuf};

use cuda_platform_core::entry_store::{EntryStore, Format, Usage, Verified};
use cuda_platform_core::files;

use super::stats::{Stats, Totals};
use super::{entry, shared_json};

/// The cache of stages under one `home`.
#[derive(Clone, Debug)]
pub struct Cache {
    pub(super) entries: EntryStore,
}

impl Cache {
    /// The cache under `home`, which need not exist.
    pub fn at(home: &Path) -> Self {
        let checksum = |key: &[u8], payload: &[u8]| {
            blake3::Hasher::new().update(key).update(payload).finalize().into()
        };
        Self {
            entries: EntryStore::new(
                home.join("kernels-v2"),
                Format { is_sharded: true, checksum },
            ),
        }
    }

    /// The cache's own directory.
    pub fn dir(&self) -> &Path {
        self.entries.dir()
    }

    pub(super) fn totals_file(&self) -> PathBuf {
        self.dir().join("totals.json")
    }

    pub(crate) fn ledger_file(&self) -> PathBuf {
        self.dir().join("running.json")
    }

    /// The statistics.
    pub fn stats(&self) -> Stats {
        shared_json::read::<Totals>(&self.totals_file()).stats
    }

    /// The entry `key`, as [`Cache::add`] takes it.
    pub fn read(&self, key: &str) -> io::Result<Vec<u8>> {
        self.entries.get(key)
    }

    /// Whether `key` and `payload` can be a stage's result. No other entry suits another machine.
    pub fn is_result(key: &str, payload: &[u8]) -> bool {
        let record = entry::decode(payload).and_then(|parts| parts.first().copied());
        let fields = record.and_then(|it| serde_json::from_slice::<serde_json::Map<_, _>>(it).ok());
        key.len() == 64
            && key.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
            && fields.is_some_and(|fields| {
                fields.keys().all(|it| ["time", "tag", "anchors"].contains(&it.as_str()))
            })
    }

    /// Stores a [result](Cache::is_result), unless there is one for `key`. Gives whether it did.
    pub fn add(&self, key: &str, payload: &[u8]) -> io::Result<bool> {
        let is_new = Self::is_result(key, payload) && self.entries.get(key).is_err();
        if is_new { self.entries.put(key, payload).map(|()| true) } else { Ok(false) }
    }

    /// Removes the entries used longest ago, if there are over `limit` bytes.
    pub fn keep_within(&self, limit: u64) {
        self.entries.keep_within(limit);
    }

    /// Measures the cache.
    pub fn size(&self) -> Usage {
        self.entries.size()
    }

    /// Reads every entry, and changes nothing.
    pub fn verify(&self) -> Verified {
        self.entries.verify()
    }

    /// Removes every entry and the statistics, and gives what was removed. Builds that are running
    /// are not disturbed, and files that are not the cache's own stay.
    pub fn clean(&self) -> io::Result<Usage> {
        let removed = self.entries.clean()?;
        if self.totals_file().exists() {
            files::remove(&self.totals_file())?;
        }
        Ok(removed)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn parts_are_read_back_and_any_damage_is_seen() {
        let home = tempfile::tempdir().unwrap();
        let (store, mut rng) = (Cache::at(home.path()).entries, fastrand::Rng::with_seed(8));
        let read_as = |key: &str, bytes: &[u8]| {
            files::create_parent(&store.path(key)).unwrap();
            fs::write(store.path(key), bytes).unwrap();
            store.get(key).ok()
        };
        for _ in 0..500 {
            let parts =
                Vec::from_iter((0..rng.usize(..4)).map(|_| vec![rng.u8(..); rng.usize(..40)]));
            store.put("key", &entry::encode(parts.iter().map(Vec::as_slice))).unwrap();
            assert_eq!(entry::decode(&store.get("key").unwrap()).unwrap(), parts);
            let mut bytes = fs::read(store.path("key")).unwrap();
            assert_eq!(read_as("other", &bytes), None);
            let at = rng.usize(..bytes.len());
            assert_eq!(read_as("key", &bytes[..at]), None);
            bytes[at] ^= rng.u8(1..);
            assert_eq!(read_as("key", &bytes), None);
        }
    }
}
