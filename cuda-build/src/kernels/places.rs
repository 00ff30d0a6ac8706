//! Paths as nvcc must be given them, and as the cache remembers them.
//!
//! nvcc runs in the crate's folder and gets relative paths. That keeps its diagnostics short, and
//! lets other profiles and other checkouts use what it made.

use std::path::{Component, Path, PathBuf};

use super::bad_input;
use crate::Result;
use crate::cargo::directive::path_text;
use crate::toolkit::is_mangled_by_nvcc;

/// The folders whose names differ between builds that are otherwise the same.
#[derive(Debug)]
pub struct Places {
    pub root: PathBuf,
    pub out_dir: PathBuf,
    /// Each such folder but the root, with the word that stands for it.
    aliases: Vec<(&'static str, PathBuf)>,
}

impl Places {
    pub fn new(root: &Path, out_dir: &Path, toolkit: Option<&Path>) -> Self {
        let mut aliases = vec![("<out>", out_dir.to_owned())];
        if let Some(toolkit) = toolkit {
            // nvcc may name its headers with links resolved.
            let real = toolkit.canonicalize().ok();
            aliases
                .extend([toolkit.to_owned()].into_iter().chain(real).map(|dir| ("<toolkit>", dir)));
        }
        Self { root: root.to_owned(), out_dir: out_dir.to_owned(), aliases }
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

    /// Refuses a source whose full name would make nvcc's shell run something. nvcc passes that
    /// name on as a label, so that a mere `$NAME` in the crate's own path does no harm.
    pub fn check_label(&self, source: &Path) -> Result<()> {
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

    /// A name for `path` that holds in another profile, checkout or copy of the toolkit.
    pub fn portable(&self, path: &Path) -> String {
        let path = self.absolute(path);
        let aliased =
            self.aliases.iter().find_map(|(word, dir)| Some((*word, path.strip_prefix(dir).ok()?)));
        let named = aliased.or_else(|| Some(("<crate>", path.strip_prefix(&self.root).ok()?)));
        named.map_or_else(
            || path.display().to_string(),
            |(word, rest)| format!("{word}/{}", rest.display()),
        )
    }

    /// The file that a [portable](Self::portable) name means in this build.
    pub fn resolve(&self, portable: &str) -> PathBuf {
        let mut dirs =
            self.aliases.iter().map(|(word, dir)| (*word, dir)).chain([("<crate>", &self.root)]);
        let found = dirs.find_map(|(word, dir)| {
            Some(dir.join(portable.strip_prefix(word)?.strip_prefix('/')?))
        });
        found.unwrap_or_else(|| portable.into())
    }

    /// `text` with a word in place of each mention of `OUT_DIR`.
    pub fn hide_out_dir(&self, text: &str) -> String {
        let relative = self.relative(&self.out_dir);
        let hidden = text.replace(&*self.out_dir.to_string_lossy(), "<out>");
        // A short name such as `out` would be found in other words too.
        let is_telling =
            relative.components().filter(|part| matches!(part, Component::Normal(_))).count() > 2;
        if is_telling { hidden.replace(&*relative.to_string_lossy(), "<out>") } else { hidden }
    }

    pub fn show_out_dir(&self, text: &str) -> String {
        text.replace("<out>", &self.relative(&self.out_dir).to_string_lossy())
    }
}

fn mangled(path: &str, c: char) -> crate::Error {
    let message = format!(
        "nvcc cannot be given the path {path:?}: it would let a shell interpret the {c:?} in it"
    );
    bad_input(message, "rename the file or folder")
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn portable_names_follow_the_build() {
        let debug =
            Places::new("/a".as_ref(), "/a/target/debug/out".as_ref(), Some("/store/1".as_ref()));
        let release =
            Places::new("/b".as_ref(), "/target/release/out".as_ref(), Some("/store/2".as_ref()));
        for (here, there) in [
            ("./k/x.cuh", "/b/k/x.cuh"),
            ("../common/x.cuh", "/b/../common/x.cuh"),
            ("target/debug/out/x.h", "/target/release/out/x.h"),
            ("/store/1/include/cuda.h", "/store/2/include/cuda.h"),
            ("/usr/include/math.h", "/usr/include/math.h"),
            ("<out>/x.h", "/b/<out>/x.h"),
        ] {
            assert_eq!(release.resolve(&debug.portable(here.as_ref())), Path::new(there));
        }
    }
}
