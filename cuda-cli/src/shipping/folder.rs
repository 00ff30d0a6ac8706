//! Filling the bundle's folder, where only what an earlier bundle wrote may be replaced.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use cuda_platform_build::internal::path_text;
use cuda_platform_build::{Error, ErrorKind, Result};
use cuda_platform_core::files;
use cuda_platform_select::Context;

use super::contents::{Content, Contents};

/// The list of a bundle's files: a line that names the format, then on each line a BLAKE3 hash of
/// the contents, a space and a path. For a link the hash is that of its target.
const LIST: &str = ".cuda-platform-bundle";
const FIRST_LINE: &str = "bundle-2\n";

/// A list that starts so has only the paths.
const FIRST_LINE_1: &str = "bundle-1\n";

/// A path in the bundle, and the hash of what is there.
type Written = (PathBuf, String);

pub struct Folder {
    dir: PathBuf,
    earlier: BTreeSet<Written>,
}

impl Folder {
    pub fn open(dir: &Path) -> Result<Self> {
        if dir.exists() && !dir.is_dir() {
            return Err(Error::new(ErrorKind::Input, format!("{} is not a folder", dir.display()))
                .hint("name a new folder, or an earlier bundle"));
        }
        let list = fs::read_to_string(dir.join(LIST)).unwrap_or_default();
        let hashed = list.strip_prefix(FIRST_LINE).unwrap_or_default().lines();
        let hashed = hashed.filter_map(|line| line.split_once(' '));
        let hashed = hashed.map(|(hash, place)| (PathBuf::from(place), hash.to_owned()));
        // That list was written last, so a file that has changed since is newer than it.
        let changed = |path: &Path| path.symlink_metadata().ok().as_ref().and_then(last_change);
        let unchanged = |place: &str| {
            let path = dir.join(place);
            (changed(&path)? <= changed(&dir.join(LIST))?)
                .then(|| Some((place.into(), hash_at(&path)?)))?
        };
        let plain =
            list.strip_prefix(FIRST_LINE_1).unwrap_or_default().lines().filter_map(unchanged);
        let is_inside = |(path, _): &Written| {
            path.components().all(|part| matches!(part, Component::Normal(_)))
        };
        Ok(Self { dir: dir.to_owned(), earlier: hashed.chain(plain).filter(is_inside).collect() })
    }

    pub fn fill(&self, Contents(contents): &Contents) -> Result<()> {
        let hashed = |(place, item): (&PathBuf, &Content)| Ok((place.clone(), hash_of(item)?));
        let new: BTreeSet<Written> = contents.iter().map(hashed).collect::<Result<_>>()?;
        let places =
            BTreeSet::from_iter(contents.keys().chain(self.earlier.iter().map(|it| &it.0)));
        let there = places.into_iter().filter(|it| self.dir.join(it).symlink_metadata().is_ok());
        let there = there.map(|it| (it.clone(), hash_at(&self.dir.join(it)).unwrap_or_default()));
        let (ours, theirs): (BTreeSet<Written>, BTreeSet<Written>) =
            there.partition(|found| self.earlier.contains(found) || new.contains(found));
        if let Some((place, _)) = theirs.iter().find(|(place, _)| contents.contains_key(place)) {
            let path = self.dir.join(place);
            let message = format!("{} exists, and is not from an earlier bundle", path.display());
            return Err(
                Error::new(ErrorKind::Input, message).hint("remove it, or name another folder")
            );
        }
        // Listed first, the files of a run that is cut short are still known as ours.
        self.write_list(ours.union(&new))?;
        let missing = BTreeMap::from_iter(new.difference(&ours).cloned());
        for (place, item) in contents.iter().filter(|(place, _)| missing.contains_key(*place)) {
            write(&self.dir.join(place), item)?;
        }
        for (stale, _) in ours.iter().filter(|(place, _)| !contents.contains_key(place)) {
            files::remove(&self.dir.join(stale))?;
            // Only an empty folder goes.
            let folders = stale.ancestors().skip(1).filter(|folder| folder.file_name().is_some());
            folders.for_each(|folder| drop(fs::remove_dir(self.dir.join(folder))));
        }
        self.write_list(new.iter())
    }

    fn write_list<'a>(&self, written: impl Iterator<Item = &'a Written>) -> Result<()> {
        let lines = written
            .map(|(place, hash)| Ok(format!("{hash} {}\n", path_text(place)?)))
            .collect::<Result<String>>()?;
        Ok(files::write_atomic(&self.dir.join(LIST), FIRST_LINE.to_owned() + &lines)?)
    }
}

/// A file is replaced and not written over, since the earlier program may be running.
fn write(path: &Path, item: &Content) -> Result<()> {
    let (source, edited) = match item {
        Content::Link(target) => return Ok(files::symlink(target, path)?),
        Content::Copy(source) => (source, None),
        Content::Edited(source, bytes) => (source, Some(bytes)),
    };
    let mut source = File::open(source).cannot("read", source)?;
    Ok(files::replace(path, |file| {
        match edited {
            Some(bytes) => file.write_all(bytes)?,
            None => drop(io::copy(&mut source, file)?),
        }
        file.set_permissions(source.metadata()?.permissions())
    })?)
}

fn hash_of(item: &Content) -> Result<String> {
    let hash = match item {
        Content::Link(target) => blake3::hash(target.as_os_str().as_encoded_bytes()),
        Content::Edited(_, bytes) => blake3::hash(bytes),
        Content::Copy(source) => blake3::hash(&crate::binary::map(source)?),
    };
    Ok(hash.to_string())
}

fn hash_at(path: &Path) -> Option<String> {
    hash_of(&path.read_link().map_or_else(|_| Content::Copy(path.to_owned()), Content::Link)).ok()
}

/// The time of a file's last change, a rename included where the system keeps that.
fn last_change(metadata: &fs::Metadata) -> Option<impl PartialOrd + use<>> {
    #[cfg(unix)]
    let time = {
        use std::os::unix::fs::MetadataExt;
        Some((metadata.ctime(), metadata.ctime_nsec()))
    };
    #[cfg(not(unix))]
    let time = metadata.modified().ok();
    time
}
