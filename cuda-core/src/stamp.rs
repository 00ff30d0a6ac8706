//! Telling from a file's metadata that it has not changed, without reading it.

use std::fmt;
use std::fs::Metadata;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Some of a file's metadata as text. Cache keys have it in them, so its form must not change.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Stamp(String);

impl Stamp {
    /// Changes whenever the file or directory does, since no program can set its ctime back.
    /// Windows has no ctime, and there the mtime stands in.
    pub fn of(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        let inode = std::os::unix::fs::MetadataExt::ino(metadata);
        #[cfg(not(unix))]
        let inode = 0;
        let [modified, changed] =
            [modified(metadata), changed(metadata)].map(|time| time.as_nanos());
        Self(format!("{inode:x}-{:x}-{modified:x}-{changed:x}", metadata.len()))
    }

    /// As [`of`](Self::of), unless the file is so new that another change might leave its times the
    /// same.
    pub fn if_reliable(metadata: &Metadata) -> Option<Self> {
        is_older(metadata, SystemTime::now()).then(|| Self::of(metadata))
    }

    /// Only the size and the mtime, which a file keeps in a container image or a restored CI cache.
    /// It is for files that are replaced and never edited, such as compilers.
    pub fn portable(metadata: &Metadata) -> Self {
        Self(format!("{}-{}", metadata.len(), modified(metadata).as_nanos()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// The stamp that was stored as this text.
impl From<String> for Stamp {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl AsRef<[u8]> for Stamp {
    fn as_ref(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

impl fmt::Display for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Whether the last change was certainly before `moment`.
pub fn is_older(metadata: &Metadata, moment: SystemTime) -> bool {
    let changed = changed(metadata);
    // File times lag by up to one tick of the kernel, and some file systems round them to 2 s.
    let margin = Duration::from_millis(if changed.subsec_nanos() == 0 { 2010 } else { 10 });
    UNIX_EPOCH + changed + margin < moment
}

fn modified(metadata: &Metadata) -> Duration {
    metadata
        .modified()
        .ok()
        .and_then(|time| time.duration_since(UNIX_EPOCH).ok())
        .unwrap_or_default()
}

fn changed(metadata: &Metadata) -> Duration {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32)
    }
    #[cfg(not(unix))]
    modified(metadata)
}
