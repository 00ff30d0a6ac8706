//! The files that we put in `OUT_DIR`, which must not outlive the call that made them.
//!
//! Cargo keeps `OUT_DIR` from one run of a script to the next. Left there, the PTX of a source that
//! has been renamed would go on being embedded. So each file is listed, and the next run starts by
//! removing what the list names.

use std::fs;
use std::path::Path;

#[cfg(feature = "kernels")]
use cuda_platform_core::files;
use cuda_platform_core::stamp::Stamp;
#[cfg(feature = "kernels")]
use cuda_platform_select::{Context, Result};

/// Each line has a file's stamp, a space, and its path from `OUT_DIR`.
const LIST: &str = "cuda-platform-outputs";

/// The directories that each run of the script starts without: for nvcc's outputs, and for the
/// links that cargo watches.
pub const WORK_DIR: &str = "cuda-platform-work";
pub const WATCH_DIR: &str = "cuda-platform-watch";

/// Writes `contents` to the file `name` in `out_dir`.
#[cfg(feature = "kernels")]
pub fn write(out_dir: &Path, name: &str, contents: impl AsRef<[u8]>) -> Result<()> {
    files::write_if_changed(&out_dir.join(name), contents)?;
    add(out_dir, name)
}

/// Lists a file that another tool has written.
#[cfg(feature = "kernels")]
pub fn add(out_dir: &Path, name: &str) -> Result<()> {
    use std::io::Write;
    let (file, list) = (out_dir.join(name), out_dir.join(LIST));
    let line = format!("{} {name}\n", Stamp::portable(&file.metadata().cannot("read", &file)?));
    let list_file = fs::File::options().create(true).append(true).open(&list);
    list_file.and_then(|mut list| list.write_all(line.as_bytes())).cannot("write", &list)
}

/// Removes what the last run of the script listed, unless the script has since replaced it.
pub fn remove_stale(out_dir: &Path) {
    let list = fs::read_to_string(out_dir.join(LIST)).unwrap_or_default();
    for (stamp, name) in list.lines().filter_map(|line| line.split_once(' ')) {
        let file = out_dir.join(name);
        if file.metadata().is_ok_and(|metadata| Stamp::portable(&metadata).as_str() == stamp) {
            let _ = fs::remove_file(file);
        }
    }
    let _ = fs::remove_file(out_dir.join(LIST));
    for dir in [WORK_DIR, WATCH_DIR] {
        let _ = fs::remove_dir_all(out_dir.join(dir));
    }
}
