//! Directories for nvcc, whose names it must be able to pass on.

use std::path::{Path, PathBuf};

use cuda_platform_core::files::{self, TempDir};

use crate::{Error, ErrorKind, Result};

/// Whether `c` is lost or interpreted on its way through nvcc, which hands its arguments to a shell
/// in double quotes.
pub fn is_mangled_by_nvcc(c: char) -> bool {
    c.is_control() || c == '"' || (cfg!(unix) && matches!(c, '$' | '`' | '\\'))
}

/// A name for the toolkit's `path` that nvcc passes on as it is: this one, or the one
/// without links.
pub fn name_for_nvcc(path: &Path) -> Result<PathBuf> {
    let odd = |path: &Path| path.to_string_lossy().chars().find(|c| is_mangled_by_nvcc(*c));
    let Some(c) = odd(path) else { return Ok(path.to_owned()) };
    path.canonicalize().ok().filter(|real| odd(real).is_none()).ok_or_else(|| {
        let message =
            format!("nvcc cannot work in {path:?}: it would let a shell interpret the {c:?}");
        Error::new(ErrorKind::Input, message)
            .hint("set CUDA_PLATFORM_HOME to a folder with a plain name, or move the toolkit")
    })
}

/// Whether nvcc can keep its temporary files in `dir`. It also puts their names in comma-separated
/// `key=value` lists.
fn suits_temporaries(dir: &Path) -> bool {
    dir.to_str().is_some_and(|text| {
        !text.contains(|c| is_mangled_by_nvcc(c) || matches!(c, ',' | '\'' | '=' | ' '))
    })
}

/// A directory for nvcc's temporary files: in `preferred` if its name suits, else in the system's.
pub fn scratch_for_nvcc(preferred: Option<&Path>) -> Result<TempDir> {
    if let Some(dir) = preferred.filter(|dir| suits_temporaries(dir)) {
        return Ok(files::scratch_in(dir)?);
    }
    // A user's name on Windows often has a space in it, and nvcc copes with that much.
    let system = std::env::temp_dir();
    if system.to_str().is_none_or(|text| text.contains(|c| is_mangled_by_nvcc(c) || c == ',')) {
        let message = format!("nvcc cannot keep its temporary files in {system:?}");
        return Err(
            Error::new(ErrorKind::Input, message).hint("set TMPDIR to a folder with a plain name")
        );
    }
    Ok(files::scratch_in(&system)?)
}
