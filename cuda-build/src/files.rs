//! Writing files so that no reader sees half of one.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use cuda_platform_core::order;

use crate::Result;
use crate::error::Context;

/// A name that no other thread, process or container is using.
pub fn unique_name() -> String {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    // Containers that share a folder can have the same process id.
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
    format!("tmp-{}-{now:x}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed))
}

/// Replaces `path` in one step, making its folder if need be.
pub fn write_atomic(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let temporary = path.with_file_name(unique_name());
    let written = create_parent(path)
        .and_then(|()| fs::write(&temporary, contents))
        .and_then(|()| fs::rename(&temporary, path));
    written.inspect_err(|_| drop(fs::remove_file(&temporary))).cannot("write", path)
}

/// Leaves `path` and its mtime alone if it has these contents, so that rustc does not rerun.
pub fn write_if_changed(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == contents.as_ref()) {
        Ok(())
    } else {
        write_atomic(path, contents)
    }
}

pub fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

/// Makes `path` look old. Cargo reruns a script for a watched file that is newer than its start.
pub fn backdate(path: &Path) -> Result<()> {
    let year_2000 = UNIX_EPOCH + Duration::from_secs(946_684_800);
    File::options()
        .write(true)
        .open(path)
        .and_then(|file| file.set_modified(year_2000))
        .cannot("set the time of", path)
}

/// Size and mtime as text, which changes when the file is replaced.
pub fn stamp(metadata: &Metadata) -> String {
    let modified = metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    format!("{}-{}", metadata.len(), modified.unwrap_or_default().as_nanos())
}

/// Gives `target` the second name `link`, in place of any file of that name.
pub fn symlink(target: &Path, link: &Path) -> Result<()> {
    if link.read_link().is_ok_and(|old| old == target) {
        return Ok(());
    }
    let _ = fs::remove_file(link);
    create_parent(link).cannot("create the folder of", link)?;
    #[cfg(unix)]
    let made = std::os::unix::fs::symlink(target, link);
    // A link needs a privilege on Windows.
    #[cfg(not(unix))]
    let made = fs::copy(link.with_file_name(target), link).map(drop);
    made.cannot("create", link)
}

/// Every file and link under `dir`, relative to it, in order. Links are not followed.
pub fn walk(dir: &Path) -> Result<Vec<PathBuf>> {
    let (mut found, mut waiting) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(relative) = waiting.pop() {
        let folder = dir.join(&relative);
        for entry in fs::read_dir(&folder).cannot("read", &folder)? {
            let entry = entry.cannot("read", &folder)?;
            let is_dir = entry.file_type().is_ok_and(|kind| kind.is_dir());
            if is_dir { &mut waiting } else { &mut found }.push(relative.join(entry.file_name()));
        }
    }
    order::sort(&mut found);
    Ok(found)
}

/// A folder that is removed when this is dropped.
#[derive(Debug)]
pub struct Scratch(PathBuf);

impl Scratch {
    pub fn new_in(parent: &Path) -> Result<Self> {
        let dir = parent.join(unique_name());
        fs::create_dir_all(&dir).cannot("create a folder in", parent)?;
        Ok(Self(dir))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}
