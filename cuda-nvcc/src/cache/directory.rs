//! The cache's files, and looking after them.

use std::io;
use std::path::{Path, PathBuf};

use cuda_platform_core::entry_store::{EntryStore, Format, Usage, Verified};
use cuda_platform_core::files;

use super::shared_json;
use super::stats::{Stats, Totals};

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
    use crate::cache::entry;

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
