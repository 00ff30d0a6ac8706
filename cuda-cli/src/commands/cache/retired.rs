//! The folders of caches whose format nothing reads any more.

use std::path::{Path, PathBuf};
use std::{fs, io};

use cuda_platform_core::{digest, files};

const FOLDERS: [&str; 2] = ["kernels-v1", "nvrtc-v1"];

/// The entries, locks and drafts in those folders. Other files there are not ours.
pub fn files(home: &Path) -> Vec<PathBuf> {
    let is_ours = |file: &PathBuf| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        digest::is_name_of(file) || name == "lock" || name.starts_with(files::TEMPORARY_PREFIX)
    };
    let within =
        |dir: PathBuf| files::walk(&dir).into_iter().flatten().map(move |file| dir.join(file));
    FOLDERS.map(|name| home.join(name)).into_iter().flat_map(within).filter(is_ours).collect()
}

/// Removes those files, and the folders that are then empty. Gives the bytes that were freed.
pub fn clean(home: &Path) -> io::Result<u64> {
    let mut freed = 0;
    for file in files(home) {
        freed += files::remove(&file)?;
        let mut dirs = file.ancestors().skip(1).take_while(|dir| *dir != home);
        let _ = dirs.try_for_each(fs::remove_dir);
    }
    Ok(freed)
}
