//! Filling the bundle's folder, where only the files of an earlier bundle may be replaced.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Component, Path, PathBuf};

use cuda_platform_build::internal::path_text;
use cuda_platform_build::{Error, ErrorKind, Result};
use cuda_platform_core::files;
use cuda_platform_select::Context;

use super::contents::Contents;

/// The list of a bundle's files: a line that names the format, then a path on each line.
const LIST: &str = ".cuda-platform-bundle";
const FIRST_LINE: &str = "bundle-1\n";

pub struct Folder {
    dir: PathBuf,
    earlier: BTreeSet<PathBuf>,
}

impl Folder {
    pub fn open(dir: &Path) -> Result<Self> {
        if dir.exists() && !dir.is_dir() {
            return Err(Error::new(ErrorKind::Input, format!("{} is not a folder", dir.display()))
                .hint("name a new folder, or an earlier bundle"));
        }
        let list = fs::read_to_string(dir.join(LIST)).unwrap_or_default();
        let listed = list.strip_prefix(FIRST_LINE).unwrap_or_default().lines().map(PathBuf::from);
        let is_inside =
            |path: &PathBuf| path.components().all(|part| matches!(part, Component::Normal(_)));
        Ok(Self { dir: dir.to_owned(), earlier: listed.filter(is_inside).collect() })
    }

    pub fn fill(&self, Contents(contents): &Contents) -> Result<()> {
        let is_taken = |place: &&PathBuf| {
            !self.earlier.contains(*place) && self.dir.join(place).symlink_metadata().is_ok()
        };
        if let Some(place) = contents.keys().find(is_taken) {
            let message = format!(
                "{} exists, and is not from an earlier bundle",
                self.dir.join(place).display()
            );
            return Err(
                Error::new(ErrorKind::Input, message).hint("remove it, or name another folder")
            );
        }
        // Listed first, the files of a run that is cut short are still known as ours.
        self.write_list(self.earlier.iter().chain(contents.keys()))?;
        for (place, source) in contents {
            let mut source = File::open(source).cannot("read", source)?;
            // Replaced and not written over, since the earlier program may be running.
            files::replace(&self.dir.join(place), |file| {
                io::copy(&mut source, file)?;
                file.set_permissions(source.metadata()?.permissions())
            })?;
        }
        for stale in self.earlier.iter().filter(|place| !contents.contains_key(*place)) {
            let path = self.dir.join(stale);
            if path.is_file() {
                fs::remove_file(&path).cannot("remove", &path)?;
            }
            // Only an empty folder goes.
            let folders = stale.ancestors().skip(1).filter(|folder| folder.file_name().is_some());
            folders.for_each(|folder| drop(fs::remove_dir(self.dir.join(folder))));
        }
        self.write_list(contents.keys())
    }

    fn write_list<'a>(&self, places: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
        let lines = places
            .map(|place| Ok(format!("{}\n", path_text(place)?)))
            .collect::<Result<String>>()?;
        Ok(files::write_atomic(&self.dir.join(LIST), FIRST_LINE.to_owned() + &lines)?)
    }
}
