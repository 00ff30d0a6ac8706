//! File operations whose errors name the file, and whose readers never see half a write.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{error, fmt};

pub use tempfile::TempDir;

/// The prefix of every temporary file and directory, by which those of a killed process are known.
pub const TEMPORARY_PREFIX: &str = "tmp-";

/// An I/O error together with the operation and the path that it concerns.
#[derive(Debug)]
struct FileError {
    verb: String,
    path: PathBuf,
    cause: io::Error,
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot {} {}: {}", self.verb, self.path.display(), self.cause)
    }
}

impl error::Error for FileError {
    fn source(&self) -> Option<&(dyn error::Error + 'static)> {
        Some(&self.cause)
    }
}

/// For `map_err`: makes an error read `cannot <verb> <path>: <cause>`, and keeps its kind.
pub fn cannot(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |cause| {
        io::Error::new(cause.kind(), FileError { verb: verb.into(), path: path.into(), cause })
    }
}

/// Has `fill` write a new file, which then takes the place of `path` in one step.
pub fn replace(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let write = || {
        create_parent(path)?;
        // tempfile's own files are private to their owner, and a store or cache may be shared.
        let mut temporary = tempfile::Builder::new()
            .prefix(TEMPORARY_PREFIX)
            .make_in(path.with_file_name(""), |name| File::create_new(name))?;
        fill(temporary.as_file_mut())?;
        temporary.into_temp_path().persist(path).map_err(io::Error::from)
    };
    write().map_err(cannot("write", path))
}

/// Replaces `path` in one step, creating its directory if need be.
pub fn write_atomic(path: &Path, contents: impl AsRef<[u8]>) -> io::Result<()> {
    replace(path, |file| file.write_all(contents.as_ref()))
}

/// Leaves `path` and its mtime alone if it has these contents, so that rustc does not rerun.
pub fn write_if_changed(path: &Path, contents: impl AsRef<[u8]>) -> io::Result<()> {
    if fs::read(path).is_ok_and(|old| old == contents.as_ref()) {
        Ok(())
    } else {
        write_atomic(path, contents)
    }
}

pub fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

/// Removes the file if it is there, and gives the bytes that it had.
pub fn remove(path: &Path) -> io::Result<u64> {
    let size = path.symlink_metadata().map_or(0, |metadata| metadata.len());
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(0),
        removed => removed.map(|()| size).map_err(cannot("remove", path)),
    }
}

/// A new directory in `parent`, which is removed when the value is dropped.
pub fn scratch_in(parent: &Path) -> io::Result<TempDir> {
    fs::create_dir_all(parent)
        .and_then(|()| tempfile::Builder::new().prefix(TEMPORARY_PREFIX).tempdir_in(parent))
        .map_err(cannot("create a folder in", parent))
}

/// Whether the file's owner may run it. Where files have no modes, any may be run.
pub fn is_executable(metadata: &Metadata) -> bool {
    #[cfg(unix)]
    return std::os::unix::fs::MetadataExt::mode(metadata) & 0o100 != 0;
    #[cfg(not(unix))]
    metadata.is_file()
}

/// Gives `target` the second name `link`, in place of any file of that name.
pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    #[cfg(unix)]
    let (is_made, make) = (
        || link.read_link().is_ok_and(|old| old == target),
        || std::os::unix::fs::symlink(target, link),
    );
    // A symbolic link needs a privilege on Windows, where a DLL that is in use cannot be replaced.
    #[cfg(not(unix))]
    let (target, stamp_of) = (link.with_file_name(target), |path: &Path| {
        path.metadata().map(|it| crate::stamp::Stamp::portable(&it)).ok()
    });
    #[cfg(not(unix))]
    let (is_made, make) = (
        || stamp_of(link).is_some_and(|old| Some(old) == stamp_of(&target)),
        || fs::hard_link(&target, link).or_else(|_| fs::copy(&target, link).map(drop)),
    );
    if is_made() {
        return Ok(());
    }
    let _ = fs::remove_file(link);
    create_parent(link).map_err(cannot("create the folder of", link))?;
    // Another process may be making the same link.
    make().or_else(|error| is_made().then_some(()).ok_or(error)).map_err(cannot("create", link))
}

/// Every file and link under `dir`, relative to it and sorted. Links are not followed.
pub fn walk(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in walkdir::WalkDir::new(dir).min_depth(1).sort_by_file_name() {
        let entry = entry.map_err(io::Error::from).map_err(cannot("read", dir))?;
        if !entry.file_type().is_dir() {
            found.extend(entry.path().strip_prefix(dir).map(Path::to_owned));
        }
    }
    Ok(found)
}

/// Whether the file system that `path` is on, or would be made on, is mounted with `noexec`.
pub fn forbids_programs(path: &Path) -> bool {
    #[cfg(target_os = "linux")]
    let flags = |dir: &Path| {
        let name = std::ffi::CString::new(dir.as_os_str().as_encoded_bytes()).ok()?;
        // SAFETY: all zeros are a valid `statvfs`, and the call only writes to it.
        unsafe {
            let mut facts: libc::statvfs = std::mem::zeroed();
            (libc::statvfs(name.as_ptr(), &mut facts) == 0)
                .then_some(facts.f_flag & libc::ST_NOEXEC)
        }
    };
    #[cfg(not(target_os = "linux"))]
    let flags = |_: &Path| None::<u64>;
    path.ancestors().find_map(flags).is_some_and(|flags| flags != 0)
}
