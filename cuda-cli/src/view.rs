//! Views: directories that look like a whole toolkit, and whose nvcc is the [front](crate::front).
//!
//! Other tools find a toolkit's root from the path of its nvcc, so the front cannot stand alone,
//! and an installed toolkit never changes, so it cannot go in there.
//!
//! ```text
//! <home>/views-v1/<release>-<hash>/bin/nvcc          this program
//!                                  bin/ptxas, ...    links to the toolkit's programs
//!                                  include, ...      links to the rest of the toolkit
//!                                  .real-toolkit     a link to its root, for our own discovery
//!                                  front.json        the front's configuration
//! ```
//!
//! The hash covers the links and the configuration, so equal inputs give the same path, and tools
//! that remember nvcc's path see no change.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use std::{env, io};

use cuda_platform_build::{Result, Toolkit};
use cuda_platform_core::layout::{REAL_TOOLKIT_LINK, entries};
use cuda_platform_core::lock::{Access, Lock};
use cuda_platform_core::{digest, files};

use crate::front::Config;

pub const DIRECTORY: &str = "views-v1";
pub const NVCC: &str = "bin/nvcc";

/// In `DIRECTORY`, this lock is taken to write a view. In a view, it is held by those who use it.
pub const LOCK: &str = ".lock";

/// What tools look for beside nvcc. Linking all of `bin` would, for a toolkit in `/usr` or in a
/// conda environment, put every program of that prefix first on `PATH`.
const BESIDE_NVCC: [&str; 11] = [
    "__nvcc_device_query",
    "bin2c",
    "compute-sanitizer",
    "crt",
    "cu++filt",
    "cudafe++",
    "cuobjdump",
    "fatbinary",
    "nvdisasm",
    "nvlink",
    "ptxas",
];

/// A view, which need not be on the disk yet.
#[derive(Debug)]
pub struct View {
    dir: PathBuf,
    /// Each link's path in the view, and its target.
    links: BTreeMap<PathBuf, PathBuf>,
    config: String,
}

impl View {
    /// The view of `toolkit` whose front works with `config`.
    pub fn plan(toolkit: &Toolkit, config: &Config) -> Result<Self> {
        let links = links(toolkit);
        let text = serde_json::to_string_pretty(config).map_err(io::Error::from)?;
        let paths = links.iter().flat_map(|(link, target)| [link, target]);
        let parts = paths.map(|path| path.as_os_str().as_encoded_bytes());
        let hash =
            digest::of_parts(parts.chain([&text, env!("CARGO_PKG_VERSION")].map(str::as_bytes)));
        let name = format!("{}-{}", toolkit.version().release, &hash[..16]);
        Ok(Self { dir: config.home.join(DIRECTORY).join(name), links, config: text })
    }

    pub fn root(&self) -> &Path {
        &self.dir
    }

    /// The front.
    pub fn nvcc(&self) -> PathBuf {
        self.dir.join(NVCC)
    }

    /// Whether the view is on the disk as planned, with this very program as its front.
    pub fn is_installed(&self) -> bool {
        let stamp = |path: &Path| path.metadata().ok().map(|metadata| files::stamp(&metadata));
        let is_linked = |(link, target): (&PathBuf, &PathBuf)| {
            self.dir.join(link).read_link().is_ok_and(|found| found == *target)
        };
        self.links.iter().all(is_linked)
            && fs::read_to_string(self.dir.join(Config::FILE)).is_ok_and(|text| text == self.config)
            && env::current_exe().is_ok_and(|program| stamp(&program) == stamp(&self.nvcc()))
    }

    /// Creates or repairs the view, and keeps `cache clean` away from it until this process ends.
    pub fn install(&self) -> Result<()> {
        static HELD: Mutex<Vec<Lock>> = Mutex::new(Vec::new());
        let take = |path: &Path, access| {
            Lock::take(path, access, "set up the nvcc front", Duration::from_secs(60))
        };
        // A home that cannot be written to cannot be cleaned either, so it needs no lock.
        let held = take(&self.dir.join(LOCK), Access::Shared);
        HELD.lock().unwrap_or_else(PoisonError::into_inner).extend(held);
        if self.is_installed() {
            return Ok(());
        }
        let _turn = take(&self.dir.with_file_name(LOCK), Access::Exclusive)?;
        // Another process may have written it while this one waited for the lock.
        if !self.is_installed() {
            for (link, target) in &self.links {
                files::symlink(target, &self.dir.join(link))?;
            }
            files::write_if_changed(&self.dir.join(Config::FILE), &self.config)?;
            place_this_program(&self.nvcc())?;
        }
        Ok(())
    }
}

fn links(toolkit: &Toolkit) -> BTreeMap<PathBuf, PathBuf> {
    let mut links = BTreeMap::from([(REAL_TOOLKIT_LINK.into(), toolkit.root().to_owned())]);
    for entry in entries(toolkit.root()) {
        let name = entry.file_name().unwrap_or_default();
        // A hidden file, such as the store's list of files, describes the real directory only.
        if name != "bin" && !name.as_encoded_bytes().starts_with(b".") {
            links.insert(name.into(), entry.clone());
        }
    }
    for name in BESIDE_NVCC {
        let found =
            toolkit.layout().bin.iter().map(|dir| dir.join(name)).find(|path| path.exists());
        links.extend(found.map(|target| (Path::new("bin").join(name), target)));
    }
    links
}

/// A symbolic link would not do: it would dangle once the command line is uninstalled, and the
/// front could not tell from its own path which view it was run through.
fn place_this_program(path: &Path) -> io::Result<()> {
    let program = env::current_exe()?;
    let scratch = files::scratch_in(&path.with_file_name(""))?;
    let draft = scratch.path().join("nvcc");
    let copy = |_| {
        fs::copy(&program, &draft)?;
        // `is_installed` knows the program by its size and mtime.
        File::open(&draft)?.set_modified(program.metadata()?.modified()?)
    };
    let placed =
        fs::hard_link(&program, &draft).or_else(copy).and_then(|()| fs::rename(&draft, path));
    placed.map_err(files::cannot("write", path))
}
