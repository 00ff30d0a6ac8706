//! The kernel cache, which all profiles and projects share.
//!
//! `kernels-v1/<key>/` holds the outputs of one step. The key covers the tools, the flags and the
//! source. The headers are known only after a compile, so each entry in that folder lists the ones
//! that it was made from. Whoever writes or removes in the folder holds its `lock`; readers need
//! none, since an entry arrives by a rename and is checked whole.

mod entry;
mod record;
mod survey;
mod upkeep;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

pub use entry::Output;
pub use survey::{Inputs, Survey};

use crate::Result;
use cuda_platform_core::lock::{Access, Lock};
use cuda_platform_core::{digest, files};

const FOLDER: &str = "kernels-v1";
const LOCK: &str = "lock";

/// After this wait for another build's compiler, the step is run here as well.
const LONGEST_WAIT: Duration = Duration::from_secs(20 * 60);

/// The entries kept for one key, which bounds the time of a miss.
const MOST_VARIANTS: usize = 32;

#[derive(Debug)]
pub struct Cache {
    dir: PathBuf,
    grown: AtomicBool,
}

/// An entry's file.
struct Listed {
    path: PathBuf,
    size: u64,
    used: SystemTime,
}

impl Cache {
    /// The cache under `home`, which need not exist.
    pub fn at(home: &Path) -> Self {
        Self { dir: home.join(FOLDER), grown: AtomicBool::new(false) }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The output for `key` whose headers are as they are now. A damaged entry is a miss, and the
    /// compile that follows replaces it.
    pub(super) fn get(&self, key: &str, survey: &Survey<'_>) -> Option<Output> {
        entries(&self.dir.join(key)).into_iter().find_map(|Listed { path, .. }| {
            let output = entry::read(&path, |inputs| survey.is_current(inputs))?;
            let _ = File::options()
                .write(true)
                .open(&path)
                .and_then(|file| file.set_modified(SystemTime::now()));
            Some(output)
        })
    }

    /// Waits until no other build is making `key`, and keeps the others waiting.
    pub(super) fn claim(&self, key: &str, task: &str) -> Option<Lock> {
        Lock::take(&self.dir.join(key).join(LOCK), Access::Exclusive, task, LONGEST_WAIT).ok()
    }

    pub(super) fn put(&self, key: &str, inputs: &[Inputs], output: &Output) -> Result<()> {
        let folder = self.dir.join(key);
        let name = digest::of_parts(inputs.iter().map(|group| &group.identity));
        files::write_atomic(&folder.join(name), entry::encode(inputs, output))?;
        self.grown.store(true, Ordering::Relaxed);
        entries(&folder)
            .iter()
            .skip(MOST_VARIANTS)
            .for_each(|old| drop(fs::remove_file(&old.path)));
        Ok(())
    }
}

/// Whether `path` is named as our keys and entries are.
fn is_digest(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    name.len() == 64 && name.iter().all(u8::is_ascii_hexdigit)
}

/// The entries in a key's folder, the last used first.
fn entries(folder: &Path) -> Vec<Listed> {
    let listed = |path: PathBuf| {
        let metadata = path.symlink_metadata().ok().filter(fs::Metadata::is_file)?;
        Some(Listed { path, size: metadata.len(), used: metadata.modified().ok()? })
    };
    let paths = cuda_platform_core::layout::entries(folder).into_iter();
    let mut found: Vec<Listed> = paths.filter(|path| is_digest(path)).filter_map(listed).collect();
    found.sort_by_key(|entry| std::cmp::Reverse(entry.used));
    found
}
