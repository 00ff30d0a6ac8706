//! Measuring, checking and shrinking the cache.

use std::fs;
use std::io;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use cuda_platform_core::{files, layout};

use super::{Cache, entry};

/// A half-written entry of this age was left by a process that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(60 * 60);

/// A number of entries, and their size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// The number of entries.
    pub entries: usize,
    /// Their size.
    pub bytes: u64,
}

/// What [`Cache::verify`] found.
#[derive(Clone, Debug, Default)]
pub struct Verified {
    /// The number of entries that are whole.
    pub sound: usize,
    /// The others. The next build that needs one compiles it again.
    pub damaged: Vec<PathBuf>,
}

struct Listed {
    path: PathBuf,
    name: String,
    size: u64,
    used: SystemTime,
}

impl Listed {
    fn is_entry(&self) -> bool {
        self.name.len() == 2 * blake3::OUT_LEN && self.name.bytes().all(|it| it.is_ascii_hexdigit())
    }

    fn is_abandoned(&self) -> bool {
        self.name.starts_with(files::TEMPORARY_PREFIX)
            && self.used.elapsed().is_ok_and(|age| age > ABANDONED_AFTER)
    }
}

impl Cache {
    fn list(&self) -> impl Iterator<Item = Listed> {
        let dirs = layout::entries(&self.entries_dir()).into_iter().filter(|dir| !dir.is_symlink());
        dirs.flat_map(|dir| layout::entries(&dir)).filter_map(|path| {
            let metadata = path.symlink_metadata().ok().filter(fs::Metadata::is_file)?;
            let name = path.file_name()?.to_str()?.to_owned();
            Some(Listed { path, name, size: metadata.len(), used: metadata.modified().ok()? })
        })
    }

    /// Measures the cache.
    pub fn size(&self) -> Usage {
        let sizes = Vec::from_iter(self.list().filter(Listed::is_entry).map(|entry| entry.size));
        Usage { entries: sizes.len(), bytes: sizes.iter().sum() }
    }

    /// Reads every entry, and changes nothing.
    pub fn verify(&self) -> Verified {
        let mut verified = Verified::default();
        for Listed { path, name, .. } in self.list().filter(Listed::is_entry) {
            match fs::read(&path) {
                Ok(bytes) if entry::decode(&name, &bytes).is_some() => verified.sound += 1,
                // Another process has removed it since it was listed.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                _ => verified.damaged.push(path),
            }
        }
        verified
    }

    /// Removes every entry and the statistics, and gives what was removed. Builds that are running
    /// are not disturbed, and files that are not the cache's own stay.
    pub fn clean(&self) -> io::Result<Usage> {
        let remove = |path: &PathBuf| match fs::remove_file(path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Err(files::cannot("remove", path)(error))
            }
            _ => Ok(()),
        };
        let mut removed = Usage::default();
        for file in self.list().filter(|file| file.is_entry() || file.is_abandoned()) {
            remove(&file.path)?;
            removed.entries += usize::from(file.is_entry());
            removed.bytes += file.size;
        }
        if self.totals_file().exists() {
            remove(&self.totals_file())?;
        }
        Ok(removed)
    }

    /// Removes the entries used longest ago if the cache is over `limit`, and gives the size that
    /// is left. It goes a tenth below the limit, so that the next scan is far off.
    pub(super) fn trim(&self, limit: u64) -> u64 {
        let (mut entries, others): (Vec<_>, Vec<_>) = self.list().partition(Listed::is_entry);
        for file in others.iter().filter(|file| file.is_abandoned()) {
            let _ = fs::remove_file(&file.path);
        }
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
}
