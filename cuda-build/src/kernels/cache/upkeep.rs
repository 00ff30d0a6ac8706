//! Measuring, checking and shrinking the cache.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use cuda_platform_core::layout;
use cuda_platform_core::lock::{Access, Lock};

use super::{Cache, LOCK, Listed, entries, entry, is_digest};
use crate::Result;
use crate::error::Context;

/// A number of entries, and their size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub entries: usize,
    pub bytes: u64,
}

impl Usage {
    fn add(&mut self, entry: &Listed) {
        self.entries += 1;
        self.bytes += entry.size;
    }
}

/// What [`Cache::verify`] found.
#[derive(Clone, Debug, Default)]
pub struct Verified {
    pub sound: usize,
    /// No build uses these: the next one that needs one compiles it again.
    pub damaged: Vec<PathBuf>,
}

impl Cache {
    fn folders(&self) -> impl Iterator<Item = PathBuf> {
        layout::entries(&self.dir)
            .into_iter()
            .filter(|path| is_digest(path) && !path.is_symlink() && path.is_dir())
    }

    fn all(&self) -> impl Iterator<Item = Listed> {
        self.folders().flat_map(|folder| entries(&folder))
    }

    pub fn size(&self) -> Usage {
        let mut usage = Usage::default();
        self.all().for_each(|entry| usage.add(&entry));
        usage
    }

    /// Reads every entry, and changes nothing.
    pub fn verify(&self) -> Verified {
        let mut verified = Verified::default();
        for Listed { path, .. } in self.all() {
            match entry::read(&path, |_| true) {
                Some(_) => verified.sound += 1,
                // Another process may have removed it since it was listed.
                None => verified.damaged.extend(path.exists().then_some(path)),
            }
        }
        verified
    }

    /// Removes every entry but those that a build is working on, and gives what was removed.
    pub fn clean(&self) -> Result<Usage> {
        let mut removed = Usage::default();
        for folder in self.folders() {
            remove(&folder, |_| true, &mut removed)?;
        }
        Ok(removed)
    }

    /// If this run added anything, removes the entries used longest ago until `limit` is kept.
    pub(in crate::kernels) fn trim_if_grown(&self, limit: u64) {
        if !self.grown.load(Ordering::Relaxed) {
            return;
        }
        let mut all = Vec::new();
        for folder in self.folders() {
            let found = entries(&folder);
            if found.is_empty() {
                // A compile that failed or was killed left this.
                let _ = remove(&folder, |_| false, &mut Usage::default());
            }
            all.extend(found);
        }
        all.sort_by_key(|entry| entry.used);
        let (total, mut removed) =
            (all.iter().map(|entry| entry.size).sum::<u64>(), Usage::default());
        for oldest in &all {
            let Some(folder) =
                oldest.path.parent().filter(|_| total.saturating_sub(removed.bytes) > limit)
            else {
                break;
            };
            let _ = remove(folder, |entry| entry.path == oldest.path, &mut removed);
        }
    }
}

/// Removes the `chosen` entries and any half-written one, unless a build holds the folder.
fn remove(folder: &Path, chosen: impl Fn(&Listed) -> bool, removed: &mut Usage) -> Result<()> {
    let Some(_lock) = Lock::try_take(&folder.join(LOCK), Access::Exclusive)? else { return Ok(()) };
    for entry in entries(folder).iter().filter(|entry| chosen(entry)) {
        fs::remove_file(&entry.path).cannot("remove", &entry.path)?;
        removed.add(entry);
    }
    let is_temporary = |path: &PathBuf| {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"tmp-"))
    };
    layout::entries(folder)
        .into_iter()
        .filter(is_temporary)
        .for_each(|path| drop(fs::remove_file(path)));
    if entries(folder).is_empty() {
        // At worst a build that has just opened this lock repeats another's compile. The folder
        // stays if it has files that are not ours.
        let _ = fs::remove_file(folder.join(LOCK)).and_then(|()| fs::remove_dir(folder));
    }
    Ok(())
}
