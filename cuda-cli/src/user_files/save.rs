//! Writing a file that is the user's, which keeps its owner, its permissions and its other names.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::path::Path;

use cuda_platform_build::Result;
use cuda_platform_core::files;
use cuda_platform_select::Context;

/// Gives the file at `path` the contents `text`, unless it has them.
pub fn save(path: &Path, text: &str) -> Result<()> {
    // A link to a file that several projects share must stay a link, even a dangling one.
    let path = &path.canonicalize().unwrap_or_else(|_| path.to_owned());
    if path.is_symlink() {
        let hint = "create the folder that the link leads into, or remove the link";
        return fs::write(path, text).cannot("write", path).map_err(|error| error.hint(hint));
    }
    let Ok(old) = path.metadata() else { return Ok(files::write_atomic(path, text)?) };
    // A device or a pipe is written to, and never replaced.
    if !old.is_file() {
        return fs::write(path, text).cannot("write", path);
    }
    let original = fs::read(path).cannot("read", path)?;
    if original == text.as_bytes() {
        return Ok(());
    }
    let mut keeps_identity = true;
    let replaced = files::replace(path, |file| {
        take_identity(file, &old).inspect_err(|_| keeps_identity = false)?;
        file.write_all(text.as_bytes())
    });
    if keeps_identity { Ok(replaced?) } else { overwrite(path, &original, text) }
}

/// Writes into the file itself, which is not one step, and so is only the second choice.
fn overwrite(path: &Path, original: &[u8], text: &str) -> Result<()> {
    // Without truncation first, the original always has room to go back in.
    let write = |bytes: &[u8]| {
        let mut file = File::options().write(true).open(path)?;
        file.write_all(bytes).and_then(|()| file.set_len(bytes.len() as u64))
    };
    write(text.as_bytes()).inspect_err(|_| drop(write(original))).cannot("write", path)
}

/// Gives the new `file` the owner and permissions of the `old` one. It fails if only root could, or
/// if the old one has other names, which would keep the old text.
fn take_identity(file: &File, old: &Metadata) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        if old.nlink() > 1 {
            return Err(io::ErrorKind::TooManyLinks.into());
        }
        fchown(file, Some(old.uid()), Some(old.gid()))?;
    }
    file.set_permissions(old.permissions())
}
