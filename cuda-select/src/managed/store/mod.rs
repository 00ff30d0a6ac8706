//! The managed toolkits, shared by all of a user's projects.
//!
//! ```text
//! <home>/store-v1/packages/<name>-<version>-<hash>/    each download, once
//!                 toolkits/<content>-<channel>-<hash>/   a set of packages, joined by hard links
//!                 locks/, tmp/
//! ```
//!
//! A folder is filled in `tmp` and renamed into place with its manifest, so one that exists was
//! whole. It never changes afterwards; one that has lost a file is replaced, and one that has lost
//! permissions gets them back.

mod assemble;
mod maintain;
mod manifest;
mod modes;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cuda_platform_core::lock::{Access, Lock};
use cuda_platform_core::{digest, files, layout};

use crate::error::Context;
use crate::inputs::settings::Channel;
use crate::managed::catalog::Package;
use crate::managed::clients::{CLIENT_LIMIT, Clients};
use crate::managed::packages::PackageSet;
use crate::{Error, ErrorKind, Result};

pub use maintain::{Cleaned, Damage, Installed};
pub use manifest::FILE_NAME as MARKER;

const FOLDER: &str = "store-v1";
/// The lock that installs hold shared and `cache clean` holds exclusively.
const INSTALLING: &str = "installing";

impl PackageSet {
    /// The name of the lock and of the temporary directory that installing this set uses.
    fn stem(&self) -> String {
        format!("{}-{}", self.content, self.channel)
    }

    fn folder_name(&self) -> String {
        format!(
            "{}-{}",
            self.stem(),
            &digest::of_parts(self.packages.iter().map(Package::folder_name))[..16]
        )
    }
}

/// A step of an install, for the CLI's progress bars.
#[derive(Debug)]
pub enum Progress<'a> {
    /// A client is starting to get `packages`, and writes under `scratch`.
    Fetching {
        /// What is being installed.
        set: &'a PackageSet,
        /// Those of its packages that the store lacks.
        packages: &'a [&'a Package],
        /// The folder that grows as they arrive.
        scratch: &'a Path,
    },
    /// That client has ended, whether or not it succeeded.
    Fetched,
}

/// The packages and toolkits that have been downloaded, which all projects share.
#[derive(Clone, Debug)]
pub struct Store {
    dir: PathBuf,
}

impl Store {
    /// The store under `home`, which need not exist.
    pub fn in_home(home: &Path) -> Self {
        Self { dir: home.join(FOLDER) }
    }

    /// The store's own folder.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    fn package_dir(&self, package: &Package) -> PathBuf {
        self.dir.join("packages").join(package.folder_name())
    }

    /// Where `set` is, or would be if it were installed.
    pub fn set_dir(&self, set: &PackageSet) -> PathBuf {
        self.dir.join("toolkits").join(set.folder_name())
    }

    fn lock_path(&self, name: &str) -> PathBuf {
        self.dir.join("locks").join(name)
    }

    /// Whether `package` has been downloaded.
    pub fn has(&self, package: &Package) -> bool {
        let dir = self.package_dir(package);
        dir.join(MARKER).try_exists().unwrap_or_else(|_| self.is_usable(&dir))
    }

    /// Whether the package or toolkit `dir` is whole, once any permissions that it lost are back.
    fn is_usable(&self, dir: &Path) -> bool {
        manifest::state(dir) == manifest::State::Sound || {
            modes::restore(&self.dir, dir);
            manifest::is_intact(dir)
        }
    }

    /// The folder of `set`, if it is installed and has all of its files.
    pub fn find(&self, set: &PackageSet) -> Option<PathBuf> {
        let dir = self.set_dir(set);
        Self::hold(&dir);
        self.is_usable(&dir).then_some(dir).inspect(|dir| link_libnvvm(dir))
    }

    /// Whether `dir` is an installed folder that has since lost a file or a permission.
    pub fn is_damaged(dir: &Path) -> bool {
        dir.join(manifest::FILE_NAME).exists() && manifest::state(dir) != manifest::State::Sound
    }

    /// Prevents `cache clean` from removing the installed folder `dir` until this process ends.
    pub fn hold(dir: &Path) {
        let (Some(store), Some(name)) = (dir.parent().and_then(Path::parent), dir.file_name())
        else {
            return;
        };
        let path = store.join("locks").join(name);
        // A store that cannot be written to cannot be cleaned either.
        if let Some(Ok(lock)) = dir
            .exists()
            .then(|| Lock::take(&path, Access::Shared, "clean the store", Duration::from_secs(60)))
        {
            // The system releases the lock when the process ends.
            std::mem::forget(lock);
        }
    }

    /// Installs `set`. `client` is called only if something must be downloaded.
    pub(crate) fn install<'a>(
        &self,
        set: &PackageSet,
        client: impl Fn() -> Result<Clients<'a>>,
        progress: &dyn Fn(Progress<'_>),
    ) -> Result<PathBuf> {
        let stem = set.stem();
        let unwritable = |error: Error| match error.kind() {
            ErrorKind::Io
                if !self.lock_path(&stem).exists()
                    || fs::File::options().write(true).open(self.lock_path(&stem)).is_err() =>
            {
                error.hint("set CUDA_PLATFORM_HOME to a folder that can be written to")
            }
            _ => error,
        };
        let take = |name: &str, access, task: &str| {
            Lock::take(&self.lock_path(name), access, task, CLIENT_LIMIT).map_err(Error::from)
        };
        let only_installer = take(
            &stem,
            Access::Exclusive,
            &format!("install {} from {}", set.content, set.channel),
        )
        .map_err(unwritable)?;
        let _no_clean_meanwhile = take(INSTALLING, Access::Shared, "clean the store")?;
        if let Some(dir) = self.find(set) {
            return Ok(dir);
        }
        let tmp = self.dir.join("tmp").join(&stem);
        remove_leftovers(&tmp, &only_installer);
        let installed = self.fill(set, &tmp, client, progress);
        if only_installer.is_enforced() {
            let _ = fs::remove_dir(&tmp);
        }
        installed.inspect(|dir| Self::hold(dir))
    }

    fn fill<'a>(
        &self,
        set: &PackageSet,
        tmp: &Path,
        client: impl Fn() -> Result<Clients<'a>>,
        progress: &dyn Fn(Progress<'_>),
    ) -> Result<PathBuf> {
        let missing: Vec<&Package> =
            set.packages.iter().filter(|p| !self.is_usable(&self.package_dir(p))).collect();
        // NVIDIA's archives come one by one anyway, and each that is finished is then kept.
        let together =
            |a: &&Package, b: &&Package| a.platform == b.platform && a.channel != Channel::Nvidia;
        for packages in missing.chunk_by(together) {
            let client = client()?;
            let scratch = files::scratch_in(tmp)?;
            progress(Progress::Fetching { set, packages, scratch: scratch.path() });
            let fetched = client.fetch(packages, scratch.path());
            progress(Progress::Fetched);
            for (package, unpacked) in packages.iter().zip(fetched?) {
                publish(tmp, &self.package_dir(package), |dir| {
                    assemble::package(package, &unpacked, dir)
                })?;
            }
        }
        let dir = self.set_dir(set);
        let packages: Vec<PathBuf> =
            set.packages.iter().map(|package| self.package_dir(package)).collect();
        publish(tmp, &dir, |dir| assemble::toolkit(set, &packages, dir))?;
        link_libnvvm(&dir);
        Ok(dir)
    }
}

/// For device LTO, nvlink opens `nvvm/lib64/libnvvm.so`, which wheels have in `lib`. The link is in no
/// manifest, so that a toolkit which was stored without it is still whole, and gains it.
fn link_libnvvm(toolkit: &Path) {
    let link = toolkit.join("nvvm/lib64");
    if !link.exists() && toolkit.join("lib/libnvvm.so").exists() {
        // A store that cannot be written to serves everything else.
        let _ = files::symlink("../lib".as_ref(), &link);
    }
}

/// Removes from `tmp` what earlier holders of `lock` left when they were killed. Where the lock
/// keeps nobody out, only their age tells those from the folders of a running install.
fn remove_leftovers(tmp: &Path, lock: &Lock) {
    const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 3600);
    for path in layout::entries(tmp) {
        let age = || path.metadata().ok()?.modified().ok()?.elapsed().ok();
        if lock.is_enforced() || age().is_some_and(|age| age > ABANDONED_AFTER) {
            let _ = fs::remove_dir_all(&path);
        }
    }
}

/// Has `fill` write a folder under `tmp`, then moves it to `destination` with its manifest.
fn publish(
    tmp: &Path,
    destination: &Path,
    fill: impl FnOnce(&Path) -> Result<Vec<manifest::Entry>>,
) -> Result<()> {
    let scratch = files::scratch_in(tmp)?;
    let new = scratch.path().join("new");
    manifest::write(&new, &fill(&new)?)?;
    files::create_parent(destination).cannot("create the folder of", destination)?;
    // Another process may publish the same folder at any moment, and then use it. So only one that
    // is seen to be in the way, and damaged, is moved aside.
    if fs::rename(&new, destination).is_ok() || manifest::is_intact(destination) {
        return Ok(());
    }
    let _ = fs::rename(destination, scratch.path().join("damaged"));
    match fs::rename(&new, destination) {
        Err(_) if manifest::is_intact(destination) => Ok(()),
        renamed => renamed.cannot("create", destination),
    }
}
