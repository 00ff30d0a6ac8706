//! Turning files, folders and inline code into a list of sources.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use cuda_platform_select::Context;

use super::flags::Flags;
use super::paths::Paths;
use crate::Result;
use crate::cargo::outputs;
use crate::kernels::describe::{Description, Input, bad_input, pattern};

/// The extensions that a folder is searched for.
pub const DEVICE: &[&str] = &["cu"];
pub const DEVICE_AND_HOST: &[&str] = &["cu", "cpp", "cc", "cxx"];

#[derive(Clone, Debug)]
pub struct SourceFile {
    pub name: String,
    /// Its absolute path.
    pub path: PathBuf,
    /// The path that patterns are matched against and that messages give.
    pub shown: PathBuf,
}

impl SourceFile {
    pub fn is_cuda(&self) -> bool {
        has_extension(&self.path, DEVICE)
    }

    pub fn matches(&self, pattern: &str) -> bool {
        pattern::matches(pattern, &self.shown, &self.path)
    }
}

/// The sources that `description` name, each once. Inline ones are written to `OUT_DIR`.
pub fn collect(
    description: &Description,
    paths: &Paths,
    flags: &Flags,
    extensions: &[&str],
    warn: impl Fn(String),
) -> Result<Vec<SourceFile>> {
    let mut sources = Vec::new();
    for input in &description.inputs {
        match input {
            Input::File(path) => {
                let path = paths.absolute(path);
                if !path.is_file() {
                    let hint = "a relative path starts at the folder of Cargo.toml; use `dir` for \
                                a folder";
                    return Err(bad_input(
                        format!("the kernel source {path:?} is not a file"),
                        hint,
                    ));
                }
                sources.push(source(paths.relative(&path), path)?);
            }
            Input::Dir(dir) => {
                let dir = paths.absolute(dir);
                if !dir.is_dir() {
                    let hint =
                        "a relative path starts at the folder of Cargo.toml; use `file` for a file";
                    return Err(bad_input(
                        format!("the kernel folder {dir:?} is not a folder"),
                        hint,
                    ));
                }
                let mut found = Vec::new();
                search(&dir, extensions, &mut HashSet::new(), &mut found)?;
                for path in found {
                    // Patterns must not match the folders above one that is outside the crate,
                    // since those differ from machine to machine.
                    let base = if dir.starts_with(&paths.root) {
                        &paths.root
                    } else {
                        dir.parent().unwrap_or(&dir)
                    };
                    sources
                        .push(source(path.strip_prefix(base).unwrap_or(&path).to_owned(), path)?);
                }
            }
            Input::Inline { name, code } => {
                let file = inline_file_name(name)?;
                let in_out_dir = format!("cuda-platform-sources/{file}");
                let path = paths.out_dir.join(&in_out_dir);
                if sources.iter().any(|earlier: &SourceFile| earlier.path == path) {
                    return Err(bad_input(
                        format!("two inline sources are named {name:?}"),
                        "give each its own name",
                    ));
                }
                // `__FILE__`, and so `assert`, would otherwise put this build's `OUT_DIR` in the
                // code. A debugger needs the real path.
                let line = format!("#line 1 \"{file}\"\n");
                let line = if flags.has_debug_information() { "" } else { &line };
                let code = code.trim_start_matches('\u{feff}');
                outputs::write(&paths.out_dir, &in_out_dir, format!("{line}{code}"))?;
                sources.push(source(file.into(), path)?);
            }
        }
    }
    // A pattern may rightly match nothing, as when one builder serves several outputs.
    let unmatched = description.excluded.iter().filter(|it| !sources.iter().any(|s| s.matches(it)));
    unmatched.filter_map(|it| pattern::foreign_syntax(it)).for_each(warn);
    let mut seen = HashSet::new();
    sources.retain(|source| {
        seen.insert(source.path.clone())
            && !description.excluded.iter().any(|pattern| source.matches(pattern))
    });
    if sources.is_empty() {
        let hint = "name them with `file`, `source` or `dir`, which takes .cu files, and check \
                    any `exclude`";
        return Err(bad_input("there are no kernel sources to compile".to_owned(), hint));
    }
    Ok(sources)
}

fn source(shown: PathBuf, path: PathBuf) -> Result<SourceFile> {
    let name = crate::cargo::directive::path_text(path.file_stem().unwrap_or_default().as_ref())?
        .to_owned();
    Ok(SourceFile { name, path, shown })
}

fn inline_file_name(name: &str) -> Result<String> {
    let is_odd = |c: char| c.is_control() || r#"/\:*?"<>|"#.contains(c);
    if name.is_empty() || name.starts_with('.') || name.contains(is_odd) {
        return Err(bad_input(
            format!("{name:?} cannot name an inline source"),
            "use a plain name such as \"saxpy\"",
        ));
    }
    Ok(if has_extension(name.as_ref(), DEVICE_AND_HOST) {
        name.to_owned()
    } else {
        format!("{name}.cu")
    })
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension()
        .is_some_and(|found| extensions.iter().any(|wanted| found.eq_ignore_ascii_case(wanted)))
}

/// Follows links, entering each folder once.
fn search(
    dir: &Path,
    extensions: &[&str],
    seen: &mut HashSet<PathBuf>,
    found: &mut Vec<PathBuf>,
) -> Result<()> {
    if !seen.insert(dir.canonicalize().cannot("read", dir)?) {
        return Ok(());
    }
    let entries =
        fs::read_dir(dir).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.cannot("read", dir)?;
    paths.sort();
    // Editors keep their backups and locks under such names.
    paths.retain(|path| !path.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b"."));
    for path in paths {
        if !path.is_dir() {
            found.extend(has_extension(&path, extensions).then_some(path));
        } else if !path.join("CACHEDIR.TAG").exists() {
            // `CACHEDIR.TAG` marks cargo's target folder, which is not searched.
            search(&path, extensions, seen, found)?;
        }
    }
    Ok(())
}
