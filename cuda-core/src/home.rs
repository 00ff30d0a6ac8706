//! Where the store and the caches live when the `home` setting is not given.

use std::ffi::OsString;
use std::path::PathBuf;

/// The user's own folder, which `~` stands for.
pub fn user_folder(var: &dyn Fn(&str) -> Option<OsString>) -> Option<PathBuf> {
    absolute(var(if cfg!(windows) { "USERPROFILE" } else { "HOME" }))
}

/// `cuda-platform` in the user's cache folder, if the user has one.
pub fn default_home(var: &dyn Fn(&str) -> Option<OsString>) -> Option<PathBuf> {
    let cache = absolute(var(if cfg!(windows) { "LOCALAPPDATA" } else { "XDG_CACHE_HOME" }))
        .or_else(|| Some(user_folder(var)?.join(".cache")))?;
    Some(cache.join("cuda-platform"))
}

fn absolute(value: Option<OsString>) -> Option<PathBuf> {
    value.map(PathBuf::from).filter(|path| path.is_absolute())
}
