//! Filling a package's folder from what a client unpacked, and a toolkit's from its packages.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use cuda_platform_core::files;
use cuda_platform_core::layout::shared_library_name;

use super::manifest::{self, Entry};
use crate::error::Context;
use crate::managed::catalog::Package;
use crate::managed::clients::Unpacked;
use crate::managed::gcc;
use crate::managed::packages::{Content, PackageSet};
use crate::{Error, ErrorKind, Result};

/// What to put at each relative path.
type Tree = BTreeMap<PathBuf, Item>;

enum Item {
    File { source: PathBuf, sha256: String },
    Link(PathBuf),
}

impl Item {
    fn of(source: PathBuf, sha256: String) -> Self {
        source.read_link().map_or(Self::File { source, sha256 }, Self::Link)
    }
}

pub(super) fn package(package: &Package, unpacked: &[Unpacked], dir: &Path) -> Result<Vec<Entry>> {
    let mut tree = Tree::new();
    let wanted = unpacked.iter().filter(|file| !gcc::is_unwanted(package, &file.relative));
    for Unpacked { source, relative, sha256 } in wanted {
        let item = Item::of(source.clone(), sha256.clone());
        let stays_inside = match &item {
            Item::File { .. } => source.is_file(),
            Item::Link(target) => is_inside(&relative.with_file_name("").join(target)),
        };
        if !stays_inside || !relative.components().all(|part| matches!(part, Component::Normal(_)))
        {
            let message = format!(
                "{} of {} is not a file inside the package",
                relative.display(),
                package.name
            );
            return Err(Error::new(ErrorKind::Install, message));
        }
        tree.insert(relative.clone(), item);
    }
    let entries = build(tree, dir)?;
    entries
        .iter()
        .filter(|entry| entry.size.is_some())
        .try_for_each(|entry| make_runnable_by_all(dir, &entry.path))?;
    Ok(entries)
}

pub(super) fn toolkit(set: &PackageSet, packages: &[PathBuf], dir: &Path) -> Result<Vec<Entry>> {
    let mut tree = Tree::new();
    for package in packages {
        let entries = manifest::read(package).ok_or_else(|| {
            Error::new(
                ErrorKind::Io,
                format!("{} was removed during the install", package.display()),
            )
            .hint("build again")
        })?;
        for Entry { path, sha256, .. } in entries {
            if let Some(place) = for_release(&path, set.content) {
                tree.entry(place).or_insert_with(|| Item::of(package.join(path), sha256));
            }
        }
    }
    if !set.packages.iter().any(|package| package.platform.is_windows()) {
        add_usual_links(&mut tree);
    }
    build(tree, dir)
}

/// Up to 2.2, cuTENSOR's archive has `lib/11` and `lib/12`. Moves the right one to `lib`.
fn for_release(path: &Path, content: Content) -> Option<PathBuf> {
    let parts: Vec<&str> = path.iter().filter_map(|part| part.to_str()).collect();
    match parts[..] {
        ["lib", release, file] if release.starts_with(|c: char| c.is_ascii_digit()) => content
            .to_string()
            .starts_with(&format!("{release}."))
            .then(|| Path::new("lib").join(file)),
        _ => Some(path.to_owned()),
    }
}

/// nvcc, CMake and other crates expect `lib64` and `libcublas.so`, which wheels do not have.
fn add_usual_links(tree: &mut Tree) {
    let libraries: Vec<PathBuf> =
        tree.keys().filter(|path| path.parent() == Some("lib".as_ref())).cloned().collect();
    for path in &libraries {
        if let (Some((stem, _)), Some(name)) = (shared_library_name(path), path.file_name()) {
            tree.entry(path.with_file_name(format!("lib{stem}.so")))
                .or_insert(Item::Link(name.into()));
        }
    }
    // conda's packages keep their files under `targets` and rely on other packages for these links.
    let targets: Vec<PathBuf> = tree
        .keys()
        .filter(|path| path.starts_with("targets"))
        .map(|path| path.iter().take(2).collect())
        .collect();
    if let Some(target) = targets.first() {
        tree.entry("include".into()).or_insert(Item::Link(target.join("include")));
        tree.entry("lib64".into()).or_insert(Item::Link(target.join("lib")));
    } else if !libraries.is_empty() {
        tree.entry("lib64".into()).or_insert(Item::Link("lib".into()));
    }
}

fn build(tree: Tree, dir: &Path) -> Result<Vec<Entry>> {
    // All folders are made before any link, so nothing is ever written through a link.
    let mut folders: Vec<&Path> = tree.keys().filter_map(|path| path.parent()).collect();
    folders.dedup();
    for folder in folders.into_iter().map(|folder| dir.join(folder)) {
        fs::create_dir_all(&folder).cannot("create", &folder)?;
    }
    let mut entries = Vec::new();
    for (path, item) in tree {
        let destination = dir.join(&path);
        match item {
            Item::File { source, sha256 } => {
                let placed = fs::hard_link(&source, &destination)
                    .or_else(|_| fs::copy(&source, &destination).map(drop));
                let size = placed
                    .and_then(|()| destination.metadata())
                    .cannot("create", &destination)?
                    .len();
                entries.push(Entry { path, size: Some(size), sha256 });
            }
            Item::Link(_) if destination.is_dir() => {}
            Item::Link(target) => {
                files::symlink(&target, &destination)?;
                entries.push(Entry { path, size: None, sha256: String::new() });
            }
        }
    }
    Ok(entries)
}

/// Whether the relative `path` stays under the folder that it starts from.
fn is_inside(path: &Path) -> bool {
    let step = |depth: usize, part| match part {
        Component::Normal(_) => Some(depth + 1),
        Component::CurDir => Some(depth),
        Component::ParentDir => depth.checked_sub(1),
        Component::RootDir | Component::Prefix(_) => None,
    };
    path.components().try_fold(0, step).is_some()
}

/// Wheels store programs so that only their owner can run them, and a store may be shared.
#[cfg(unix)]
fn make_runnable_by_all(dir: &Path, relative: &Path) -> Result<()> {
    use std::os::unix::fs::PermissionsExt;
    let path = dir.join(relative);
    let mode = path.metadata().cannot("read", &path)?.permissions().mode();
    let is_program = mode & 0o100 != 0 || super::modes::is_program(relative);
    if is_program && mode & 0o111 != 0o111 {
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755))
            .cannot("set the mode of", &path)?;
    }
    Ok(())
}

#[cfg(not(unix))]
fn make_runnable_by_all(_: &Path, _: &Path) -> Result<()> {
    Ok(())
}
