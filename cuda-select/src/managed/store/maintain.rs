//! Listing, checking and emptying the store, for the CLI.

use std::collections::HashSet;
use std::fs;
use std::io::ErrorKind::PermissionDenied;
use std::path::{Path, PathBuf};

use cuda_platform_core::layout::{Layout, entries};
use cuda_platform_core::lock::{Access, Lock};
use cuda_platform_core::stamp::Stamp;
use cuda_platform_core::{Origin, Version, digest, files};

use super::manifest::{self, State};
use super::{INSTALLING, MARKER, Store, modes, remove_leftovers};
use crate::error::Context;
use crate::inputs::request::Request;
use crate::inputs::settings::Channel;
use crate::managed::packages::Content;
use crate::toolkit::{self, Defect, Toolkit};
use crate::{Error, ErrorKind, Result};

const KINDS: [&str; 2] = ["packages", "toolkits"];

/// An installed toolkit, or libclang.
#[derive(Clone, Debug)]
pub struct Installed {
    /// What it is.
    pub content: Content,
    /// Where it came from.
    pub channel: Channel,
    /// Its root.
    pub dir: PathBuf,
    /// The bytes in its files, which it may share with other toolkits.
    pub size: u64,
}

impl Installed {
    /// Inspects it as the toolkit `version`.
    pub fn inspect(&self, version: Version, request: &Request<'_>) -> Result<Toolkit, Defect> {
        let layout = Layout::at(&self.dir, request.platform);
        toolkit::inspect(&self.dir, layout, version, Origin::Managed, request)
    }
}

/// A file that is not as it was installed.
#[derive(Clone, Debug)]
pub struct Damage {
    /// The package or toolkit.
    pub dir: PathBuf,
    /// The file, relative to `dir`.
    pub file: PathBuf,
}

/// The result of [`Store::clean`].
#[derive(Clone, Debug, Default)]
pub struct Cleaned {
    /// The bytes that were freed.
    pub freed: u64,
    /// The toolkits that a running build holds, which were kept.
    pub in_use: Vec<PathBuf>,
}

fn size_of(dir: &Path) -> u64 {
    manifest::read(dir).unwrap_or_default().iter().filter_map(|entry| entry.size).sum()
}

impl Store {
    /// The directories under `kind` that have a manifest, or may have one out of our reach.
    /// Anything else there is not ours.
    fn folders(&self, kind: &str) -> Vec<PathBuf> {
        let is_ours = |dir: &PathBuf| match dir.join(MARKER).metadata() {
            Ok(marker) => marker.is_file(),
            Err(error) => error.kind() == PermissionDenied,
        };
        let dirs = entries(&self.dir.join(kind)).into_iter();
        dirs.filter(|dir| !dir.is_symlink() && is_ours(dir)).collect()
    }

    /// Gives every package and toolkit the permissions that it has lost.
    pub fn restore_modes(&self) {
        modes::restore(&self.dir, &self.dir.join("locks"));
        for dir in KINDS.iter().flat_map(|kind| self.folders(kind)) {
            modes::restore(&self.dir, &dir);
        }
    }

    /// All that is installed.
    pub fn installed(&self) -> Vec<Installed> {
        let describe = |dir: PathBuf| {
            let mut parts = dir.file_name()?.to_str()?.split('-');
            let (content, channel) = (parts.next()?.parse().ok()?, parts.next()?);
            let channel = Channel::ALL.into_iter().find(|known| known.to_string() == channel)?;
            Some(Installed { content, channel, size: size_of(&dir), dir })
        };
        self.folders("toolkits").into_iter().filter_map(describe).collect()
    }

    /// The bytes in the store, with a file that several folders share counted once.
    pub fn size(&self) -> u64 {
        let folders = KINDS.iter().flat_map(|kind| self.folders(kind));
        let files = folders.flat_map(|dir| manifest::read(&dir).unwrap_or_default());
        let distinct: HashSet<_> =
            files.filter_map(|entry| Some((entry.size?, entry.sha256, entry.path))).collect();
        distinct.iter().map(|file| file.0).sum()
    }

    /// Hashes every file, and gives those that are missing, changed or without their permissions.
    pub fn verify(&self) -> Vec<Damage> {
        let is_closed = |kind: &&str| {
            fs::read_dir(self.dir.join(kind)).is_err_and(|error| error.kind() == PermissionDenied)
        };
        let closed = KINDS.into_iter().filter(is_closed);
        let mut damage =
            Vec::from_iter(closed.map(|kind| Damage { dir: self.dir.clone(), file: kind.into() }));
        // Hard links share their stamp, so each file is read once.
        let mut sound = HashSet::new();
        for dir in KINDS.iter().flat_map(|kind| self.folders(kind)) {
            let Some(files) = manifest::read(&dir) else {
                damage.push(Damage { file: MARKER.into(), dir });
                continue;
            };
            for entry in files {
                let path = dir.join(&entry.path);
                let mut matches = || {
                    let key = (Stamp::portable(&path.metadata().ok()?), entry.sha256.clone());
                    (sound.contains(&key) || digest::of_file(&path).ok()? == entry.sha256)
                        .then(|| sound.insert(key))
                };
                if entry.state_in(&dir) != State::Sound
                    || entry.size.is_some() && !entry.sha256.is_empty() && matches().is_none()
                {
                    damage.push(Damage { dir: dir.clone(), file: entry.path });
                }
            }
        }
        damage
    }

    /// Removes each package and toolkit for which `wanted` holds, except toolkits that are in use.
    pub fn clean(&self, wanted: impl Fn(&Path) -> bool) -> Result<Cleaned> {
        if !self.dir.exists() {
            return Ok(Cleaned::default());
        }
        self.restore_modes();
        let Some(alone) = Lock::try_take(&self.lock_path(INSTALLING), Access::Exclusive)? else {
            return Err(Error::new(ErrorKind::Io, "a build is installing a toolkit")
                .hint("clean the store when it has finished"));
        };
        let before = self.size();
        let tmp = self.dir.join("tmp");
        // Renaming first means that a clean which is killed leaves no partly deleted folder in
        // place.
        let remove = |dir: &Path| {
            fs::rename(dir, files::scratch_in(&tmp)?.path().join("old")).cannot("remove", dir)
        };
        let mut in_use = Vec::new();
        for dir in self.folders("toolkits").into_iter().filter(|dir| wanted(dir)) {
            match Lock::try_take(
                &self.dir.join("locks").join(dir.file_name().unwrap_or_default()),
                Access::Exclusive,
            )? {
                Some(_unused) => remove(&dir)?,
                None => in_use.push(dir),
            }
        }
        // A toolkit that stays has its own links to the files.
        self.folders("packages")
            .iter()
            .filter(|dir| wanted(dir))
            .try_for_each(|dir| remove(dir))?;
        entries(&tmp).iter().for_each(|of_set| remove_leftovers(of_set, &alone));
        if alone.is_enforced() {
            let _ = fs::remove_dir_all(&tmp);
        }
        Ok(Cleaned { freed: before.saturating_sub(self.size()), in_use })
    }
}
