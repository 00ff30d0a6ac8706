//! The cache as a build uses it. Whatever goes wrong here costs a compile and a warning.

use std::sync::Arc;
use std::{fs, io};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::stats::Totals;
use super::{Cache, Stats, entry, shared_json};
use crate::digest::Digest;
use crate::warnings::{Topic, Warnings};

#[derive(Debug)]
pub struct CacheAccess {
    cache: Cache,
    limit: u64,
    warnings: Arc<Warnings>,
}

impl CacheAccess {
    pub fn new(cache: Cache, limit: u64, warnings: Arc<Warnings>) -> Self {
        Self { cache, limit, warnings }
    }

    /// The record and the files that were stored under `key`.
    pub fn get<T: DeserializeOwned>(&self, key: &Digest) -> Option<(T, Vec<Vec<u8>>)> {
        let payload = match self.cache.entries.get(key.as_str()) {
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                let path = self.cache.entries.path(key.as_str());
                let text = format!("{} was damaged, and is made again", path.display());
                self.warnings.add(Topic::DamagedCache, text);
                let _ = fs::remove_file(path);
                return None;
            }
            read => read.ok()?,
        };
        let parts = entry::decode(&payload)?;
        let (record, files) = parts.split_first()?;
        Some((serde_json::from_slice(record).ok()?, files.iter().map(|it| it.to_vec()).collect()))
    }

    /// Gives whether the entry was stored.
    pub fn put<T: Serialize>(&self, key: &Digest, record: &T, files: &[&[u8]]) -> bool {
        // Only a path that is not UTF-8 has no JSON.
        let Ok(record) = serde_json::to_vec(record) else { return false };
        let payload = entry::encode([&record[..]].into_iter().chain(files.iter().copied()));
        let warn = |error: &io::Error| {
            let text = format!("compiled kernels are not being cached: {error}");
            self.warnings.add(Topic::UnwritableCache, text);
        };
        self.cache.entries.put(key.as_str(), &payload).inspect_err(warn).is_ok()
    }

    /// Counts a command that has ended, and makes room if the cache is over its limit.
    pub fn count(&self, change: impl FnOnce(&mut Stats)) {
        let update = |totals: &mut Totals| change(&mut totals.stats);
        let _ = shared_json::update(&self.cache.totals_file(), update);
        self.cache.entries.keep_within(self.limit);
    }
}
