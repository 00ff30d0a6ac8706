//! The digest of everything that decides what NVRTC makes of a program.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use sha2::{Digest, Sha256};

use super::{Program, includes};
use crate::Capability;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Key(pub String);

impl Key {
    /// `None` if the program's inputs cannot all be known, so that it must not be cached.
    pub fn of(
        program: &Program,
        gpu: Capability,
        toolkit_dirs: &[PathBuf],
        compiler: &Path,
    ) -> Option<Self> {
        let Program { source, headers, options, include_dirs, functions, target } = program;
        let mut hasher = Hasher(Sha256::new());
        hasher.add_identity(compiler)?;
        hasher.add(target.map_or(format!("for {gpu}"), |code| code.to_string()));
        hasher.add_list(options);
        hasher.add_list(functions);
        for dirs in [include_dirs, toolkit_dirs] {
            hasher.add_list(dirs.iter().map(|dir| dir.as_os_str().as_encoded_bytes()));
        }
        let texts = || [source].into_iter().chain(headers);
        hasher.add_list(texts().flat_map(|text| [&text.name, &text.code]));

        // Each name that is included, with the file that includes it.
        let mut waiting: Vec<(String, PathBuf)> = Vec::new();
        let forced = includes::option_values(options, "-include", "--pre-include");
        waiting
            .extend(forced.into_iter().map(|name| (name.to_owned(), PathBuf::from(&source.name))));
        for text in texts() {
            waiting.extend(included_by(&text.code, Path::new(&text.name))?);
        }
        let flagged = includes::option_values(options, "-I", "--include-path");
        let own_dirs: Vec<&Path> = flagged
            .into_iter()
            .map(Path::new)
            .chain(include_dirs.iter().map(PathBuf::as_path))
            .collect();
        let mut seen = HashSet::new();
        while let Some((name, includer)) = waiting.pop() {
            // Every file that the name could mean counts, so the order of the search does not
            // matter.
            for dir in includer.parent().into_iter().chain(own_dirs.iter().copied()) {
                let path = dir.join(&name);
                let Some(real) = path.canonicalize().ok().filter(|real| real.is_file()) else {
                    continue;
                };
                hasher.add(real.as_os_str().as_encoded_bytes());
                if seen.insert(real) {
                    let code = fs::read(&path).ok()?;
                    hasher.add(&code);
                    waiting.extend(included_by(&String::from_utf8_lossy(&code), &path)?);
                }
            }
            // The toolkit's headers run to megabytes, and change only all together.
            for path in toolkit_dirs.iter().map(|dir| dir.join(&name)).filter(|path| path.is_file())
            {
                hasher.add_identity(&path)?;
            }
        }
        Some(Self(format!("{:x}", hasher.0.finalize())))
    }
}

fn included_by(code: &str, file: &Path) -> Option<Vec<(String, PathBuf)>> {
    let Some(names) = includes::named_in(code) else {
        log::debug!("not caching: {} includes a header that a macro names", file.display());
        return None;
    };
    Some(names.into_iter().map(|name| (name.to_owned(), file.to_owned())).collect())
}

/// Hashes each part with its length, so that no two sequences of parts look alike.
struct Hasher(Sha256);

impl Hasher {
    fn add(&mut self, part: impl AsRef<[u8]>) {
        self.0.update(part.as_ref().len().to_le_bytes());
        self.0.update(part);
    }

    fn add_list<T: AsRef<[u8]>>(&mut self, parts: impl IntoIterator<Item = T>) {
        parts.into_iter().for_each(|part| self.add(part));
        self.0.update(usize::MAX.to_le_bytes());
    }

    /// Stands for a file that is too large to read on every start.
    fn add_identity(&mut self, path: &Path) -> Option<()> {
        let real = path.canonicalize().ok()?;
        let metadata = real.metadata().ok()?;
        let modified = metadata.modified().ok()?.duration_since(UNIX_EPOCH).unwrap_or_default();
        self.add(real.as_os_str().as_encoded_bytes());
        self.add(format!("{} {modified:?}", metadata.len()));
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_input_changes_the_key() {
        let dir = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| {
            let path = dir.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        };
        write("nvrtc", "1");
        write("own/a/outer.h", "#include \"../a/inner.h\"\n#include <cuda_fp16.h>");
        write("own/a/inner.h", "#include \"outer.h\" // 1");
        write("toolkit/cuda_fp16.h", "1");
        let mut program =
            Program::new("k.cu", "#include <a/outer.h>\n#if __has_include(<later.h>)");
        program.include(dir.path().join("own"));
        let key = |program: &Program, sm| {
            let toolkit = [dir.path().join("toolkit")];
            Key::of(program, Capability::from_sm(sm), &toolkit, &dir.path().join("nvrtc"))
                .unwrap()
                .0
        };

        let mut keys = vec![key(&program, 80)];
        write("own/unused.h", "");
        assert_eq!(key(&program, 80), keys[0]);
        keys.push(key(&program, 90));
        keys.push(key(program.define("A", None), 90));
        keys.push(key(program.function("f<int>"), 90));
        keys.push(key(program.header("b.h", "1"), 90));
        keys.push(key(program.target("sm_90a".parse().unwrap()), 90));
        keys.push(key(program.flag("--pre-include=unused.h"), 90));
        for (name, text) in [
            ("own/a/inner.h", "#include \"outer.h\" // 2"),
            ("own/later.h", ""),
            ("own/unused.h", "2"),
            ("toolkit/cuda_fp16.h", "22"),
            ("nvrtc", "22"),
        ] {
            write(name, text);
            keys.push(key(&program, 90));
        }
        assert_eq!(keys.iter().collect::<HashSet<_>>().len(), keys.len(), "{keys:#?}");
    }
}
