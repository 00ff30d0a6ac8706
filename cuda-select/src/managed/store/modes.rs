//! Permissions that a store has lost, as it does when it is copied through a zip file or by a CI
//! cache.

use std::fs::Metadata;
use std::path::Path;

use cuda_platform_core::files;

/// Whether the file at the relative `path` is a program. A list of files does not record modes.
pub(super) fn is_program(path: &Path) -> bool {
    let is_in = |name| path.parent().is_some_and(|parent| parent.ends_with(name));
    let is_helper = is_in("compute-sanitizer") || path.starts_with("libexec");
    is_in("bin") || is_helper && path.extension().is_none()
}

/// Whether the file at the relative `path`, which has this `metadata`, has the permissions it needs.
pub(super) fn are_sound(path: &Path, metadata: &Metadata) -> bool {
    #[cfg(unix)]
    let is_readable = std::os::unix::fs::MetadataExt::mode(metadata) & 0o400 != 0;
    #[cfg(not(unix))]
    let is_readable = true;
    is_readable && (!is_program(path) || files::is_executable(metadata))
}

/// Gives their permissions back to the store's own folders, and to everything in its folder `dir`.
/// What belongs to another user stays as it is.
#[cfg(unix)]
pub(super) fn restore(store: &Path, dir: &Path) {
    restore_one(store, false);
    for name in ["locks", "packages", "tmp", "toolkits"] {
        restore_one(&store.join(name), false);
    }
    let mut pending = vec![dir.to_owned()];
    while let Some(path) = pending.pop() {
        if restore_one(&path, path.strip_prefix(dir).is_ok_and(is_program)) {
            pending.extend(cuda_platform_core::layout::entries(&path));
        }
    }
}

/// Gives whether `path` is a folder.
#[cfg(unix)]
fn restore_one(path: &Path, is_program: bool) -> bool {
    use std::os::unix::fs::PermissionsExt;
    let Some(found) = path.symlink_metadata().ok().filter(|found| !found.is_symlink()) else {
        return false;
    };
    let old = found.permissions().mode();
    // A store may be shared, so whoever may read a program or a folder may run or enter it.
    let runnable = old | 0o500 | (old & 0o044) >> 2;
    let new = match found.is_dir() {
        true if old & 0o500 == 0o500 => old,
        true => runnable | 0o200,
        false if is_program => runnable,
        false => old | 0o400,
    };
    if new != old {
        let _ = std::fs::set_permissions(path, PermissionsExt::from_mode(new));
    }
    found.is_dir()
}

#[cfg(not(unix))]
pub(super) fn restore(_: &Path, _: &Path) {}
