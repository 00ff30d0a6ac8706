//! Paths as nvcc and cargo must be given them.
//!
//! nvcc runs in the crate's folder and gets relative paths. That keeps its diagnostics short, and
//! lets other checkouts use what it made.

use std::path::{Path, PathBuf};

use cuda_platform_core::files::TempDir;
use cuda_platform_select::{Env, is_mangled_by_nvcc, scratch_for_nvcc};

use crate::Result;
use crate::cargo::directive::path_text;
use crate::cargo::outputs;
use crate::kernels::describe::bad_input;

/// The directories of the host compiler's and the C library's headers.
const SYSTEM_DIRS: [&str; 4] = ["/usr/include", "/usr/local/include", "/usr/lib", "/usr/lib64"];

pub fn is_system(path: &Path) -> bool {
    SYSTEM_DIRS.iter().any(|dir| path.starts_with(dir))
}

/// The directories of one build script.
#[derive(Debug)]
pub struct Paths {
    /// The crate's folder.
    pub root: PathBuf,
    pub out_dir: PathBuf,
}

impl Paths {
    /// Those of the script that cargo runs with `env`.
    pub fn of_script(env: &Env) -> Result<Self> {
        let out_dir = env.from_cargo("OUT_DIR")?.into();
        Ok(Self { root: env.from_cargo("CARGO_MANIFEST_DIR")?.into(), out_dir })
    }

    /// `path`, which may be relative to the crate, in full and without `.` in it.
    pub fn absolute(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root.join(path).components().collect()
    }

    /// `path` from the crate's folder if it is below that, else in full.
    pub fn relative(&self, path: &Path) -> PathBuf {
        let path = self.absolute(path);
        match path.strip_prefix(&self.root) {
            Ok(rest) if rest.as_os_str().is_empty() => ".".into(),
            Ok(rest) => rest.to_owned(),
            Err(_) => path,
        }
    }

    /// `path` as an argument for nvcc.
    pub fn argument(&self, path: &Path) -> Result<String> {
        let path = self.relative(path);
        let text = path_text(&path)?;
        if let Some(c) = text.chars().find(|c| is_mangled_by_nvcc(*c)) {
            return Err(mangled(text, c));
        }
        Ok(if text.starts_with(['-', '@']) { format!("./{text}") } else { text.to_owned() })
    }

    /// Refuses a source whose absolute path would make nvcc's shell run a command. nvcc passes
    /// that path to its tools only for them to record, so a mere `$NAME` in it does no harm.
    pub fn check_source_name(&self, source: &Path) -> Result<()> {
        let real = source.canonicalize().unwrap_or_else(|_| source.to_owned());
        for path in [source, &real] {
            let text = path.to_string_lossy();
            let found = ["`", "$(", "${", "$[", "\\\""]
                .into_iter()
                .find(|bad| cfg!(unix) && text.contains(bad));
            if let Some(c) = found.and_then(|bad| bad.chars().next()) {
                return Err(mangled(&text, c));
            }
        }
        Ok(())
    }

    /// A new directory for nvcc's outputs, which is removed when the value is dropped.
    pub fn work_dir(&self) -> Result<TempDir> {
        scratch_for_nvcc(Some(&self.out_dir.join(outputs::WORK_DIR)))
    }

    /// A new directory for cargo to watch, which stays until the script runs again.
    #[cfg(unix)]
    pub fn watch_dir(&self) -> Result<PathBuf> {
        Ok(cuda_platform_core::files::scratch_in(&self.out_dir.join(outputs::WATCH_DIR))?.keep())
    }
}

fn mangled(path: &str, c: char) -> crate::Error {
    let message = format!(
        "nvcc cannot be given the path {path:?}: it would let a shell interpret the {c:?} in it"
    );
    bad_input(message, "rename the file or folder")
}
