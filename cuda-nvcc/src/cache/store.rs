//! The cache as a build uses it. Whatever goes wrong here costs a compile and a warning.

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use cuda_platform_core::files;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::stats::Totals;
use super::{Cache, Stats, entry, shared_file};
use crate::digest::Digest;
use crate::warnings::{Topic, Warnings};

#[derive(Debug)]
pub struct Store {
    cache: Cache,
    limit: u64,
    warnings: Arc<Warnings>,
}

impl Store {
    pub fn new(cache: Cache, limit: u64, warnings: Arc<Warnings>) -> Self {
        Self { cache, limit, warnings }
    }

    fn path(&self, key: &Digest) -> PathBuf {
        self.cache.entries_dir().join(&key.as_str()[..2]).join(key.as_str())
    }

    /// The record and the files that were stored under `key`.
    pub fn get<T: DeserializeOwned>(&self, key: &Digest) -> Option<(T, Vec<Vec<u8>>)> {
        let path = self.path(key);
        let bytes = fs::read(&path).ok()?;
        let Some(parts) = entry::decode(key.as_str(), &bytes) else {
            let text = format!("{} was damaged, and is made again", path.display());
            self.warnings.add(Topic::DamagedCache, text);
            let _ = fs::remove_file(&path);
            return None;
        };
        // The time of the last use decides what is removed first.
        let file = File::options().read(true).write(cfg!(windows)).open(&path);
        let _ = file.and_then(|file| file.set_modified(SystemTime::now()));
        let (record, files) = parts.split_first()?;
        Some((serde_json::from_slice(record).ok()?, files.iter().map(|it| it.to_vec()).collect()))
    }

    /// Gives whether the entry was stored.
    pub fn put<T: Serialize>(&self, key: &Digest, record: &T, files: &[&[u8]]) -> bool {
        // Only a path that is not UTF-8 has no JSON.
        let Ok(record) = serde_json::to_vec(record) else { return false };
        let bytes =
            entry::encode(key.as_str(), [&record[..]].into_iter().chain(files.iter().copied()));
        let path = self.path(key);
        let replaced = path.metadata().map_or(0, |old| old.len());
        if let Err(error) = files::write_atomic(&path, &bytes) {
            let text = format!("compiled kernels are not being cached: {error}");
            self.warnings.add(Topic::UnwritableCache, text);
            return false;
        }
        let _ = shared_file::update(&self.cache.totals_file(), |totals: &mut Totals| {
            totals.bytes =
                totals.bytes.map(|sum| (sum + bytes.len() as u64).saturating_sub(replaced));
        });
        true
    }

    /// Counts a command that has ended, and makes room if the cache is over its limit.
    pub fn count(&self, change: impl FnOnce(&mut Stats)) {
        let update = |totals: &mut Totals| {
            change(&mut totals.stats);
            let needs_scan = totals.bytes.is_none_or(|bytes| bytes > self.limit);
            // From here on the total is of what others add, so none of them starts a scan too.
            totals.bytes = totals.bytes.filter(|_| !needs_scan).or(Some(0));
            needs_scan
        };
        if shared_file::update(&self.cache.totals_file(), update).unwrap_or(false) {
            let left = self.cache.trim(self.limit);
            let _ = shared_file::update(&self.cache.totals_file(), |totals: &mut Totals| {
                totals.bytes = Some(totals.bytes.unwrap_or(0) + left);
            });
        }
    }
}
