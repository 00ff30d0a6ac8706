//! Turning files, folders and inline code into a list of sources.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use cuda_platform_core::files;

use super::bad_input;
use super::builder::Options;
use super::places::Places;
use crate::Result;
use crate::error::Context;

/// The extensions that a folder is searched for.
pub const DEVICE: &[&str] = &["cu"];
pub const DEVICE_AND_HOST: &[&str] = &["cu", "cpp", "cc", "cxx"];

#[derive(Clone, Debug)]
pub enum Input {
    File(PathBuf),
    Dir(PathBuf),
    Inline { name: String, code: String },
}

#[derive(Clone, Debug)]
pub struct Source {
    pub name: String,
    /// In full.
    pub path: PathBuf,
    /// The path that patterns are matched against and that messages give.
    pub shown: PathBuf,
}

impl Source {
    pub fn is_cuda(&self) -> bool {
        has_extension(&self.path, DEVICE)
    }

    /// Whether `pattern` matches consecutive names of the path.
    pub fn matches(&self, pattern: &str) -> bool {
        let wanted: Vec<&str> =
            pattern.split('/').filter(|part| !matches!(*part, "" | "." | "**")).collect();
        let names: Vec<_> = self.shown.iter().map(|name| name.to_string_lossy()).collect();
        let fits = |run: &[_]| {
            wanted
                .iter()
                .zip(run)
                .all(|(wanted, name): (_, &std::borrow::Cow<'_, str>)| glob(wanted, name))
        };
        !wanted.is_empty() && names.windows(wanted.len()).any(fits)
    }

    /// A guess at the time to compile it: its size with that of the headers beside it.
    pub fn weight(&self) -> u64 {
        let (mut total, mut seen, mut waiting) = (0, HashSet::new(), vec![self.path.clone()]);
        while let Some(path) = waiting.pop() {
            let Some(path) = path.canonicalize().ok().filter(|path| seen.insert(path.clone()))
            else {
                continue;
            };
            let text = fs::read_to_string(&path).unwrap_or_default();
            total += text.len() as u64;
            let quoted =
                text.lines().filter_map(|line| line.strip_prefix("#include \"")?.split('"').next());
            waiting.extend(quoted.map(|name| path.with_file_name(name)));
        }
        total
    }
}

/// The sources that `options` name, each once. Inline ones are written to `OUT_DIR`.
pub fn collect(options: &Options, places: &Places, extensions: &[&str]) -> Result<Vec<Source>> {
    let mut sources = Vec::new();
    for input in &options.inputs {
        match input {
            Input::File(path) => {
                let path = places.absolute(path);
                if !path.is_file() {
                    let hint = "a relative path starts at the folder of Cargo.toml; use `dir` for \
                                a folder";
                    return Err(bad_input(
                        format!("the kernel source {path:?} is not a file"),
                        hint,
                    ));
                }
                sources.push(source(places.relative(&path), path)?);
            }
            Input::Dir(dir) => {
                let dir = places.absolute(dir);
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
                    // The names of the folders above one outside the crate are not the crate's
                    // choice.
                    let base = if dir.starts_with(&places.root) {
                        &places.root
                    } else {
                        dir.parent().unwrap_or(&dir)
                    };
                    sources
                        .push(source(path.strip_prefix(base).unwrap_or(&path).to_owned(), path)?);
                }
            }
            Input::Inline { name, code } => {
                let file = inline_file_name(name)?;
                let path = places.out_dir.join("cuda-platform-sources").join(&file);
                if sources.iter().any(|earlier: &Source| earlier.path == path) {
                    return Err(bad_input(
                        format!("two inline sources are named {name:?}"),
                        "give each its own name",
                    ));
                }
                files::write_if_changed(&path, code)?;
                sources.push(source(file.into(), path)?);
            }
        }
    }
    let mut seen = HashSet::new();
    sources.retain(|source| {
        seen.insert(source.path.clone())
            && !options.excluded.iter().any(|pattern| source.matches(pattern))
    });
    if sources.is_empty() {
        let hint = "name them with `file`, `source` or `dir`, which takes .cu files, and check \
                    any `exclude`";
        return Err(bad_input("there are no kernel sources to compile".to_owned(), hint));
    }
    Ok(sources)
}

fn source(shown: PathBuf, path: PathBuf) -> Result<Source> {
    let name = crate::cargo::directive::path_text(path.file_stem().unwrap_or_default().as_ref())?
        .to_owned();
    Ok(Source { name, path, shown })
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
    path.extension().is_some_and(|found| extensions.iter().any(|wanted| found == *wanted))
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
            // The tag marks cargo's target folder.
            search(&path, extensions, seen, found)?;
        }
    }
    Ok(())
}

fn glob(pattern: &str, name: &str) -> bool {
    let name: Vec<char> = name.chars().collect();
    // Whether the pattern so far matches the first `n` characters, for each `n`.
    let mut reached: Vec<bool> = (0..=name.len()).map(|n| n == 0).collect();
    for wanted in pattern.chars() {
        if wanted == '*' {
            (1..reached.len()).for_each(|n| reached[n] |= reached[n - 1]);
        } else {
            (1..reached.len()).rev().for_each(|n| {
                reached[n] = reached[n - 1] && (wanted == '?' || wanted == name[n - 1])
            });
            reached[0] = false;
        }
    }
    reached[name.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_whole_names() {
        let source =
            source("src/moe/moe_wmma.cu".into(), "/crate/src/moe/moe_wmma.cu".into()).unwrap();
        for pattern in ["moe_*.cu", "moe", "src/moe/", "./src/*/*.cu", "**/moe_wmm?.cu", "*"] {
            assert!(source.matches(pattern), "{pattern}");
        }
        for pattern in ["", "wmma.cu", "moe_wmma", "src/*.cu", "crate", "moe_wmma.cu?"] {
            assert!(!source.matches(pattern), "{pattern}");
        }
    }
}
