//! The folder of an installed program's libraries.
//!
//! The program may be running, and other installs may be filling the folder too. So each file arrives
//! by a rename, and old ones go only afterwards.

use std::fs;
use std::path::{Path, PathBuf};

use cuda_platform_build::Result;
use cuda_platform_core::files;
use cuda_platform_select::Context;

use crate::shipping::{Content, Contents};

/// It is in the folder from before cargo runs until the libraries are there.
const UNFINISHED: &str = ".unfinished";

pub struct Kept<'a>(&'a Path);

impl<'a> Kept<'a> {
    pub fn in_folder(dir: &'a Path) -> Self {
        Self(dir)
    }

    /// Gives whether an earlier install has begun and not ended.
    pub fn begin(&self) -> Result<bool> {
        let mark = self.0.join(UNFINISHED);
        let was_there = mark.exists();
        files::write_atomic(&mark, "")?;
        Ok(was_there)
    }

    pub fn add(&self, contents: &Contents) -> Result<()> {
        let scratch = files::scratch_in(self.0)?;
        for (number, (place, item)) in contents.0.iter().enumerate() {
            let (new, path) = (scratch.path().join(number.to_string()), self.0.join(place));
            match item {
                Content::Link(target) => files::symlink(target, &new)?,
                Content::Copy(file) | Content::Edited(file, _) => {
                    let file = file.canonicalize().cannot("read", file)?;
                    // On one file system this takes no room for as long as the store has the file too.
                    let made =
                        fs::hard_link(&file, &new).or_else(|_| fs::copy(&file, &new).map(drop));
                    made.cannot("write", &path)?;
                }
            }
            files::create_parent(&path).cannot("create the folder of", &path)?;
            fs::rename(&new, &path).cannot("write", &path)?;
        }
        Ok(())
    }

    pub fn remove_all_but(&self, contents: &Contents) -> Result<()> {
        let is_old = |place: &PathBuf| {
            let is_temporary = place.to_string_lossy().starts_with(files::TEMPORARY_PREFIX);
            !contents.0.contains_key(place) && !is_temporary && place != Path::new(UNFINISHED)
        };
        let mut old = files::walk(self.0)?.into_iter().filter(is_old);
        Ok(old.try_for_each(|place| files::remove(&self.0.join(place)).map(drop))?)
    }

    pub fn end(&self) -> Result<()> {
        files::remove(&self.0.join(UNFINISHED))?;
        // A program that needs no library gets no folder. One that is not empty stays.
        let _ = self.0.ancestors().take(3).try_for_each(fs::remove_dir);
        Ok(())
    }
}
