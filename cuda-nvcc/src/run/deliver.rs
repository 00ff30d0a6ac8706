//! Putting a command's outputs in place, as its tools would.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use cuda_platform_core::files;

use crate::plan::StagePlan;
use crate::text::preprocessed::Header;

pub fn all(plan: &StagePlan, contents: &[Vec<u8>], headers: &[Header]) -> io::Result<()> {
    // If we are killed between the two, the old output is still older than its sources.
    depfile(plan, headers)?;
    let mut outputs = plan.outputs.iter().zip(contents);
    outputs.try_for_each(|(output, bytes)| write(&output.path, bytes, output.is_replaced))
}

pub fn depfile(plan: &StagePlan, headers: &[Header]) -> io::Result<()> {
    let Some(depfile) = &plan.depfile else { return Ok(()) };
    write(&plan.cwd.join(&depfile.path), depfile.render(&plan.source, headers).as_bytes(), false)
}

/// A file is swapped in one step wherever nobody can tell that from writing into it.
fn write(path: &Path, bytes: &[u8], is_replaced: bool) -> io::Result<()> {
    let Ok(old) = path.symlink_metadata() else { return files::write_atomic(path, bytes) };
    let is_ordinary = path.metadata().is_ok_and(|it| it.is_file() && it.len() > 0);
    if is_replaced && is_ordinary && files::write_atomic(path, bytes).is_ok() {
        return Ok(());
    }
    let swapped = old.is_file()
        && File::options().write(true).open(path).is_ok()
        && files::replace(path, |file| {
            take_place_of(file, &old).and_then(|()| file.write_all(bytes))
        })
        .is_ok();
    if swapped { Ok(()) } else { fs::write(path, bytes) }
}

/// Fails if the new `file` cannot pass for the `old` one.
fn take_place_of(file: &File, old: &fs::Metadata) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        let new = file.metadata()?;
        if (old.nlink(), old.uid(), old.gid()) != (1, new.uid(), new.gid()) {
            return Err(io::ErrorKind::Unsupported.into());
        }
    }
    file.set_permissions(old.permissions())
}
