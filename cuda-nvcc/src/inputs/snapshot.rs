//! A record of the files and directories that preprocessing used, to tell whether it would give
//! the same text again.
//!
//! The preprocessor reports which names it looked for, and in which directories it looks. We do not
//! work out which file wins. We record what is at every name in every directory, so that any file
//! that appears, changes or goes is noticed.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use cuda_platform_core::stamp::{self, Stamp};
use serde::{Deserialize, Serialize};

use super::files::{FileDigests, FileState};
use crate::cache::CacheAccess;

/// Where a command may have looked for files.
#[derive(Clone, Debug, Default)]
pub struct Lookups {
    /// The directories in which each of `names` may have been looked for.
    pub search: BTreeSet<PathBuf>,
    pub names: BTreeSet<String>,
    /// The names that may also have been looked for in one particular directory.
    pub beside: BTreeMap<PathBuf, BTreeSet<String>>,
    /// The files whose state is known already, by path.
    pub files: BTreeMap<PathBuf, FileState>,
}

impl Lookups {
    pub fn merge(&mut self, other: &Self) {
        self.search.extend(other.search.iter().cloned());
        self.names.extend(other.names.iter().cloned());
        for (dir, names) in &other.beside {
            self.beside.entry(dir.clone()).or_default().extend(names.iter().cloned());
        }
        self.files.extend(other.files.clone());
    }
}

#[derive(Debug, Serialize, Deserialize)]
struct DirState {
    path: PathBuf,
    stamp: Option<Stamp>,
    /// The entries that are part of some name, or `None` if there is no directory.
    entries: Option<BTreeSet<String>>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct InputSnapshot {
    /// The components of all names, in lower case because some file systems ignore case.
    name_parts: BTreeSet<String>,
    dirs: Vec<DirState>,
    files: Vec<FileState>,
}

/// Names, split into lower-case components.
#[derive(Default)]
struct NameTree {
    is_name: bool,
    children: BTreeMap<String, NameTree>,
}

struct Walker<'a> {
    name_parts: BTreeSet<String>,
    dirs: BTreeMap<PathBuf, DirState>,
    files: BTreeMap<PathBuf, FileState>,
    read: &'a dyn Fn(&Path) -> io::Result<FileState>,
}

impl Walker<'_> {
    /// Notes the components of `names`, and gives a tree of the relative names and one of the absolute.
    fn add_names(&mut self, names: &BTreeSet<String>) -> [NameTree; 2] {
        let mut trees = [NameTree::default(), NameTree::default()];
        for name in names {
            let mut node = &mut trees[usize::from(name.starts_with('/'))];
            for part in name.split('/').filter(|part| !["", "."].contains(part)) {
                self.name_parts.insert(part.to_lowercase());
                node = node.children.entry(part.to_lowercase()).or_default();
            }
            node.is_name = true;
        }
        trees
    }

    fn walk(&mut self, path: &Path, tree: &NameTree) -> io::Result<()> {
        if tree.is_name && !self.files.contains_key(path) {
            self.files.insert(path.to_owned(), (self.read)(path)?);
        }
        if tree.children.is_empty() {
            return Ok(());
        }
        if !self.dirs.contains_key(path) {
            self.dirs.insert(path.to_owned(), list(path, &self.name_parts)?);
        }
        let Some(entries) = &self.dirs[path].entries else { return Ok(()) };
        let entries = entries.iter().map(String::as_str).chain([".."]);
        let child =
            |entry: &str| Some((path.join(entry), tree.children.get(&entry.to_lowercase())?));
        for (path, child) in Vec::from_iter(entries.filter_map(child)) {
            self.walk(&path, child)?;
        }
        Ok(())
    }
}

fn list(path: &Path, name_parts: &BTreeSet<String>) -> io::Result<DirState> {
    let stamp = path.metadata().ok().as_ref().and_then(Stamp::if_reliable);
    let entries = match path.read_dir() {
        Ok(listing) => {
            let mut entries = BTreeSet::new();
            for entry in listing {
                let name = entry?.file_name().into_string().ok();
                entries.extend(name.filter(|name| name_parts.contains(&name.to_lowercase())));
            }
            Some(entries)
        }
        Err(error) if [ErrorKind::NotFound, ErrorKind::NotADirectory].contains(&error.kind()) => {
            None
        }
        Err(error) => return Err(error),
    };
    Ok(DirState { path: path.to_owned(), stamp, entries })
}

impl InputSnapshot {
    pub fn take(
        lookups: &Lookups,
        files: &FileDigests,
        store: Option<&CacheAccess>,
    ) -> io::Result<Self> {
        let mut walker = Walker {
            name_parts: BTreeSet::new(),
            dirs: BTreeMap::new(),
            files: lookups.files.clone(),
            read: &|path| files.state(path, store),
        };
        // A directory's listing keeps only the entries that occur in some name, so all names must be
        // known before the first directory is listed.
        let [relative, absolute] = walker.add_names(&lookups.names);
        let beside =
            Vec::from_iter(lookups.beside.iter().map(|(dir, it)| (dir, walker.add_names(it))));
        walker.walk("/".as_ref(), &absolute)?;
        for dir in &lookups.search {
            walker.walk(dir, &relative)?;
        }
        for (dir, [relative, _]) in &beside {
            walker.walk(dir, relative)?;
        }
        let Walker { name_parts, dirs, files, .. } = walker;
        Ok(Self {
            name_parts,
            dirs: dirs.into_values().collect(),
            files: files.into_values().collect(),
        })
    }

    /// Whether everything is as it was recorded.
    pub fn is_current(&self, files: &FileDigests, store: Option<&CacheAccess>) -> bool {
        let is_dir_current = |old: &DirState| {
            let stamp = old.stamp.as_ref();
            stamp.is_some_and(|it| old.path.metadata().is_ok_and(|now| Stamp::of(&now) == *it))
                || list(&old.path, &self.name_parts).is_ok_and(|now| now.entries == old.entries)
        };
        self.dirs.iter().all(is_dir_current)
            && self.files.iter().all(|old| files.is_current(old, store))
    }

    /// The stamps of its files as they are now, which show a change that was undone.
    pub fn stamps_now(&self) -> Vec<Option<Stamp>> {
        self.files.iter().map(|file| file.path.metadata().ok().map(|it| Stamp::of(&it))).collect()
    }

    /// Whether both describe the same files, whatever their times.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let files = |it: &Self| {
            Vec::from_iter(it.files.iter().map(|it| (it.path.clone(), it.digest.clone())))
        };
        let dirs = |it: &Self| {
            Vec::from_iter(it.dirs.iter().map(|it| (it.path.clone(), it.entries.clone())))
        };
        files(self) == files(other) && dirs(self) == dirs(other)
    }

    /// Whether nothing in it has changed since `moment`, not even a link on the way to it. Only
    /// then is it known to be what a preprocessor saw that started at that moment.
    pub fn predates(&self, moment: SystemTime) -> bool {
        let paths = || {
            self.dirs.iter().map(|dir| &dir.path).chain(self.files.iter().map(|file| &file.path))
        };
        let is_old =
            |path: &Path| path.metadata().ok().is_none_or(|it| stamp::is_older(&it, moment));
        let is_no_new_link = |path: &Path| {
            let link = path.symlink_metadata().ok().filter(|it| it.is_symlink());
            link.is_none_or(|link| stamp::is_older(&link, moment))
        };
        let on_the_way = BTreeSet::from_iter(paths().flat_map(|path| path.ancestors()));
        paths().all(|path| is_old(path)) && on_the_way.into_iter().all(is_no_new_link)
    }
}
