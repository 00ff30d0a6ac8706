//! The kernel cache of release 0.1.0, which builds no longer use but users may still have.
//!
//! An entry is the file `kernels-v1/<digest>/<digest>`. Its first line is the checksum of its
//! second, which starts `kernel-1;checksum,<sum>;` and so gives the checksum of all the rest.

use std::fs;
use std::path::{Path, PathBuf};

use cuda_platform_build::Result;
use cuda_platform_core::layout;
use cuda_platform_core::lock::{Access, Lock};

use super::is_digest;

fn key_dirs(home: &Path) -> impl Iterator<Item = PathBuf> {
    let all = layout::entries(&home.join("kernels-v1")).into_iter();
    all.filter(|path| is_digest(path) && path.is_dir() && !path.is_symlink())
}

pub fn entries(home: &Path) -> Vec<PathBuf> {
    key_dirs(home).flat_map(|dir| super::files_named_by_digest(&dir)).collect()
}

/// Removes all that no build is working on, and gives the bytes of the entries that went.
pub fn clean(home: &Path) -> Result<u64> {
    let mut freed = 0;
    for dir in key_dirs(home) {
        // Another project may still be on that release, whose builds hold this lock.
        let Some(_held) = Lock::try_take(&dir.join("lock"), Access::Exclusive)? else { continue };
        freed += super::remove(&super::files_named_by_digest(&dir))?;
        for path in layout::entries(&dir) {
            let name = path.file_name().unwrap_or_default().as_encoded_bytes();
            if name == b"lock" || name.starts_with(b"tmp-") {
                let _ = fs::remove_file(path);
            }
        }
        // This fails, as it should, if the directory has files that are not ours.
        let _ = fs::remove_dir(dir);
    }
    Ok(freed)
}

pub fn is_damaged(entry: &Path) -> bool {
    fs::read(entry).is_ok_and(|bytes| !is_whole(&bytes))
}

fn is_whole(entry: &[u8]) -> bool {
    let mut parts = entry.splitn(3, |byte| *byte == b'\n');
    let (Some(sum), Some(head), Some(output)) = (parts.next(), parts.next(), parts.next()) else {
        return false;
    };
    sum == checksum(head).as_bytes()
        && head.starts_with(format!("kernel-1;checksum,{};", checksum(output)).as_bytes())
}

/// The format's own checksum, which multiplies and shifts blocks of 16 bytes.
fn checksum(bytes: &[u8]) -> String {
    const ODD: u128 = 0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835;
    let (blocks, rest) = bytes.as_chunks();
    let mut last = [0; 16];
    last[..rest.len()].copy_from_slice(rest);
    let sum = blocks.iter().chain([&last]).fold(ODD, |sum, block| {
        let mixed = (sum ^ u128::from_le_bytes(*block)).wrapping_mul(ODD);
        mixed ^ (mixed >> 61)
    });
    format!("{sum:032x}-{}", bytes.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_flipped_byte_and_no_cut_goes_unnoticed() {
        let whole = b"eb0d156ed1ceceb9919f459e71659125-67\n\
            kernel-1;checksum,099ff08849f06a72297098675631bcfe-11;warnings,;end\n\
            line\nof ptx";
        assert!(is_whole(whole));
        for at in 0..whole.len() {
            let mut flipped = *whole;
            flipped[at] ^= 1;
            assert!(!is_whole(&flipped) && !is_whole(&whole[..at]), "byte {at}");
        }
    }
}
