//! The [views](crate::view) that are on the disk.

use std::fs;
use std::path::{Path, PathBuf};

use cuda_platform_build::Result;
use cuda_platform_core::files;
use cuda_platform_core::layout::{REAL_TOOLKIT_LINK, entries};
use cuda_platform_core::lock::{Access, Lock};

use crate::front::nvcc::FrontConfig;
use crate::view::{DIRECTORY, LOCK, NVCC};

#[derive(Debug)]
pub struct StoredView {
    pub dir: PathBuf,
}

impl StoredView {
    /// The views under `home`. A directory that we did not make is not among them.
    pub fn all(home: &Path) -> Vec<Self> {
        let dirs = entries(&home.join(DIRECTORY)).into_iter();
        let is_view = |dir: &PathBuf| !dir.is_symlink() && dir.join(REAL_TOOLKIT_LINK).is_symlink();
        dirs.filter(is_view).map(|dir| Self { dir }).collect()
    }

    /// The root of the toolkit that it shows.
    pub fn toolkit(&self) -> PathBuf {
        self.dir.join(REAL_TOOLKIT_LINK).read_link().unwrap_or_default()
    }

    /// The bytes that removing it would free. A front that is a hard link takes no space.
    pub fn size(&self) -> u64 {
        let length = |file: &str| {
            let metadata = self.dir.join(file).metadata().ok()?;
            #[cfg(unix)]
            let metadata =
                Some(metadata).filter(|m| std::os::unix::fs::MetadataExt::nlink(m) == 1)?;
            Some(metadata.len())
        };
        [NVCC, FrontConfig::FILE].into_iter().filter_map(length).sum()
    }

    /// The file that keeps its front from working, if there is one.
    pub fn damaged_file(&self) -> Option<PathBuf> {
        // A plain view has neither a front nor its configuration.
        let has_front = [NVCC, FrontConfig::FILE].iter().any(|file| self.dir.join(file).exists());
        let mut needed = [REAL_TOOLKIT_LINK].into_iter().chain(has_front.then_some(NVCC));
        let lacking = needed.find(|file| !self.dir.join(file).exists());
        let unreadable =
            || (has_front && FrontConfig::read(&self.dir).is_err()).then_some(FrontConfig::FILE);
        let front = self.dir.join(NVCC).metadata().ok();
        let inert = front.filter(|front| !files::is_executable(front)).map(|_| NVCC);
        lacking.or(inert).or_else(unreadable).map(|file| self.dir.join(file))
    }

    /// Removes it and gives the bytes that were freed, or `None` if a running `exec` holds it.
    pub fn remove(&self) -> Result<Option<u64>> {
        let Some(_alone) = Lock::try_take(&self.dir.join(LOCK), Access::Exclusive)? else {
            return Ok(None);
        };
        let size = self.size();
        fs::remove_dir_all(&self.dir).map_err(files::cannot("remove", &self.dir))?;
        Ok(Some(size))
    }
}
