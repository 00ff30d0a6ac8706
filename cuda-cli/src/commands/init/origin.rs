//! Where a new project's dependencies on our crates come from.

use std::fmt;
use std::path::{Path, PathBuf};

use cuda_platform_build::internal::path_text;
use cuda_platform_build::{Error, ErrorKind, Result};
use toml_edit::{InlineTable, Item, Value};

use super::dependency::{DEPENDENCIES, Dependency};
use crate::user_files::toml::TomlFile;

#[derive(Debug, PartialEq, Eq)]
pub enum CrateOrigin {
    /// A requirement, and the registry's name unless it is the default one.
    Registry(String, Option<String>),
    Checkout(PathBuf),
    Git {
        url: String,
        /// `rev`, `tag` or `branch`, and its value.
        reference: Option<(&'static str, String)>,
    },
}

impl CrateOrigin {
    pub fn git(url: &str) -> Self {
        Self::Git { url: url.to_owned(), reference: None }
    }

    pub fn checkout(dir: &Path) -> Result<Self> {
        let has = |dependency: &Dependency| {
            let manifest = TomlFile::read(&dir.join(dependency.folder).join("Cargo.toml"));
            manifest.is_ok_and(|file| {
                file.get(&["package", "name"]).and_then(Item::as_str) == Some(dependency.name)
            })
        };
        if !DEPENDENCIES.iter().all(has) {
            return Err(Error::new(
                ErrorKind::Input,
                format!("{} is not a checkout of cuda-platform", dir.display()),
            )
            .hint("give `--path` the folder that holds `cuda-build`"));
        }
        Ok(Self::Checkout(std::path::absolute(dir)?.components().collect()))
    }

    /// The source of an `entry` that a manifest has for `dependency`.
    pub(super) fn of_entry(dependency: &Dependency, entry: &Item) -> Option<Self> {
        let text = |key: &str| entry.get(key).and_then(Item::as_str).map(str::to_owned);
        if let Some(path) = text("path").map(PathBuf::from) {
            return Some(Self::Checkout(match dependency.folder {
                "" => path,
                folder if path.ends_with(folder) => path.parent()?.to_owned(),
                _ => return None,
            }));
        }
        if let Some(url) = text("git") {
            let reference =
                ["rev", "tag", "branch"].into_iter().find_map(|key| Some((key, text(key)?)));
            return Some(Self::Git { url, reference });
        }
        let requirement = entry.as_str().map(str::to_owned).or(text("version"))?;
        Some(Self::Registry(requirement, text("registry")))
    }

    /// The git repository or checkout that this program was built from, if that still exists, and
    /// else the registry.
    pub fn of_this_program() -> Self {
        let built_in = Path::new(env!("CARGO_MANIFEST_DIR")).parent();
        // Cargo's own checkouts are a cache, which it may empty.
        let is_cargos = |dir: &&Path| dir.ancestors().any(|above| above.ends_with("git/checkouts"));
        let checkout = || Self::checkout(built_in.filter(|dir| !is_cargos(dir))?).ok();
        Self::recorded()
            .or_else(checkout)
            .unwrap_or_else(|| Self::Registry(env!("CARGO_PKG_VERSION").to_owned(), None))
    }

    /// The git source in the record that `cargo install` keeps beside its `bin` folder.
    fn recorded() -> Option<Self> {
        let program = std::env::current_exe().ok()?;
        let record = TomlFile::read(&program.ancestors().nth(2)?.join(".crates.toml")).ok()?;
        let ours = concat!(env!("CARGO_PKG_NAME"), " ", env!("CARGO_PKG_VERSION"), " (git+");
        let mut installed = record.get(&["v1"])?.as_table_like()?.iter();
        installed.find_map(|(key, _)| Self::from_git_id(key.strip_prefix(ours)?.strip_suffix(')')?))
    }

    /// Reads `URL?branch=name#commit`.
    fn from_git_id(id: &str) -> Option<Self> {
        let (url, commit) = id.rsplit_once('#')?;
        let (scheme, rest) = url.split('?').next()?.split_once("://")?;
        let (host, path) = rest.split_at(rest.find('/')?);
        // An escaped path is taken on trust.
        if scheme == "file" && cfg!(unix) && !path.contains('%') && !Path::new(path).exists() {
            return None;
        }
        // A manifest gets committed, so a token must stay out of it.
        let host = if scheme.starts_with("http") { host.rsplit('@').next()? } else { host };
        Some(Self::Git {
            url: format!("{scheme}://{host}{path}"),
            reference: Some(("rev", commit.to_owned())),
        })
    }

    pub(super) fn entry(&self, dependency: &Dependency) -> Result<Value> {
        Ok(match self {
            Self::Registry(requirement, None) => requirement.into(),
            Self::Registry(requirement, Some(name)) => {
                InlineTable::from_iter([("version", requirement), ("registry", name)]).into()
            }
            Self::Checkout(dir) => {
                let path: PathBuf = dir.join(dependency.folder).components().collect();
                InlineTable::from_iter([("path", path_text(&path)?)]).into()
            }
            Self::Git { url, reference } => {
                let reference = reference.iter().map(|(key, value)| (*key, value));
                InlineTable::from_iter([("git", url)].into_iter().chain(reference)).into()
            }
        })
    }
}

impl fmt::Display for CrateOrigin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Registry(..) => f.write_str("the registry"),
            Self::Checkout(dir) => dir.display().fmt(f),
            Self::Git { .. } => f.write_str("git"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recorded_url_keeps_its_commit_and_loses_its_token() {
        let at = |url: &str| {
            Some(CrateOrigin::Git {
                url: url.to_owned(),
                reference: Some(("rev", "0a1b".to_owned())),
            })
        };
        assert_eq!(
            CrateOrigin::from_git_id("https://me:token@localhost/x?branch=b#0a1b"),
            at("https://localhost/x")
        );
        assert_eq!(
            CrateOrigin::from_git_id("ssh://git@localhost/x#0a1b"),
            at("ssh://git@localhost/x")
        );
        assert_eq!(CrateOrigin::from_git_id("file:///a/folder/that/is/gone#0a1b"), None);
    }
}
