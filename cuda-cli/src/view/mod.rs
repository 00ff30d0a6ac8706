//! Views: directories of links that look like a whole toolkit from NVIDIA's installer.
//!
//! Other tools assume that layout, and find its root from the path of nvcc. An installed toolkit
//! never changes, so neither the missing names nor the [front](crate::front) can go in there.
//!
//! ```text
//! <home>/views-v1/<release>-<hash>/bin/ptxas, ...        links to the toolkit's programs
//!                                  include, lib64, ...   links to the rest of it
//!                                  lib64/stubs           what `-lcuda` finds
//!                                  .real-toolkit         a link to its root, for our own discovery
//!                                  bin/nvcc, front.json  this program, and its configuration
//! ```
//!
//! A toolkit has one plain view, without the last line, and one more for each configuration of the
//! front. Programs have the plain one in their run path, so that a new configuration relinks nothing.
//!
//! The hash covers the contents, so equal inputs give the same path, and tools that remember it see
//! no change.

mod driver;
mod links;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, io};

use cuda_platform_build::{Result, Toolkit};
use cuda_platform_core::lock::{Access, Lock};
use cuda_platform_core::stamp::Stamp;
use cuda_platform_core::{digest, files};
use cuda_platform_select::{Env, HostCompiler};

use self::links::{LIB, Links, STUBS};
use crate::front::FrontConfig;

pub use links::OTHER_LIBRARIES;

pub const DIRECTORY: &str = "views-v1";
pub const NVCC: &str = "bin/nvcc";

/// In `DIRECTORY`, this lock is taken to write a view. In a view, it is held by those who use it.
pub const LOCK: &str = ".lock";

/// A view, which need not be on the disk yet.
#[derive(Debug)]
pub struct View {
    dir: PathBuf,
    links: Links,
    extra: Extra,
}

/// What a view has besides links.
#[derive(Debug)]
enum Extra {
    Nothing,
    /// The stand-in for `-lcuda`, made from this toolkit's headers with this compiler.
    Driver(Box<(Toolkit, HostCompiler)>),
    /// The front, with the text of its configuration.
    Front(String),
}

impl View {
    /// The view of `toolkit` that has no nvcc.
    pub fn plain(toolkit: &Toolkit, compiler: Option<&HostCompiler>, home: &Path) -> Self {
        let mut links = links::of(toolkit);
        let Some(compiler) = compiler.filter(|_| driver::exists_for(toolkit.layout().platform))
        else {
            return Self::new(toolkit, home, links, Extra::Nothing);
        };
        links.remove(&Path::new(STUBS).join(driver::SCRIPT));
        let extra = Extra::Driver(Box::new((toolkit.clone(), compiler.clone())));
        Self::new(toolkit, home, links, extra)
    }

    /// A view that shows all that this plain one does, and has the front as its nvcc.
    pub fn with_front(&self, toolkit: &Toolkit, config: &FrontConfig) -> Result<Self> {
        let link = |(path, target): (&PathBuf, &PathBuf)| match path.iter().next() {
            Some(top) if top != "bin" && top != path => (top.into(), self.dir.join(top)),
            _ => (path.clone(), target.clone()),
        };
        let links = self.links.iter().map(link).collect();
        let text = serde_json::to_string_pretty(config).map_err(io::Error::from)?;
        Ok(Self::new(toolkit, &config.home, links, Extra::Front(text)))
    }

    fn new(toolkit: &Toolkit, home: &Path, links: Links, extra: Extra) -> Self {
        let text = match &extra {
            Extra::Nothing => "",
            Extra::Driver(_) => driver::SOURCE,
            Extra::Front(config) => config,
        };
        let paths = links.iter().flat_map(|(link, target)| [link, target]);
        let parts = paths.map(|path| path.as_os_str().as_encoded_bytes());
        let hash =
            digest::of_parts(parts.chain([text, env!("CARGO_PKG_VERSION")].map(str::as_bytes)));
        let name = format!("{}-{}", toolkit.version().release, &hash[..16]);
        Self { dir: home.join(DIRECTORY).join(name), links, extra }
    }

    pub fn root(&self) -> &Path {
        &self.dir
    }

    pub fn nvcc(&self) -> PathBuf {
        self.dir.join(NVCC)
    }

    /// Every library of the toolkit, under its plain name too.
    pub fn lib_dir(&self) -> PathBuf {
        self.dir.join(LIB)
    }

    /// For the linker only.
    pub fn stub_dir(&self) -> PathBuf {
        self.dir.join(STUBS)
    }

    /// Whether the view is on the disk as planned. A front must be this very program.
    pub fn is_installed(&self) -> bool {
        let stamp = |path: &Path| path.metadata().ok().map(|metadata| Stamp::portable(&metadata));
        let is_linked = |(link, target): (&PathBuf, &PathBuf)| {
            self.dir.join(link).read_link().is_ok_and(|found| found == *target)
        };
        self.links.iter().all(is_linked)
            && match &self.extra {
                Extra::Nothing => true,
                Extra::Driver(_) => driver::is_in(&self.stub_dir()),
                Extra::Front(config) => {
                    fs::read_to_string(self.dir.join(FrontConfig::FILE))
                        .is_ok_and(|text| text == *config)
                        && env::current_exe().is_ok_and(|this| stamp(&this) == stamp(&self.nvcc()))
                        && self.nvcc().metadata().is_ok_and(|front| files::is_executable(&front))
                }
            }
    }

    /// Creates or repairs the view, and keeps `cache clean` away from it until this process ends.
    pub fn install(&self, env: &Env) -> Result<()> {
        let take = |path: &Path, access| {
            Lock::take(path, access, "set up the nvcc front", Duration::from_secs(60))
        };
        // A home that cannot be written to cannot be cleaned either, so it needs no lock.
        // The system releases it when the process ends.
        std::mem::forget(take(&self.dir.join(LOCK), Access::Shared));
        if self.is_installed() {
            return Ok(());
        }
        let _only_writer = take(&self.dir.with_file_name(LOCK), Access::Exclusive)?;
        // Another process may have written it while this one waited for the lock.
        if self.is_installed() {
            return Ok(());
        }
        for (link, target) in &self.links {
            files::symlink(target, &self.dir.join(link))?;
        }
        match &self.extra {
            Extra::Nothing => Ok(()),
            Extra::Driver(from) => driver::install(&self.stub_dir(), &from.0, &from.1, env),
            Extra::Front(config) => {
                files::write_if_changed(&self.dir.join(FrontConfig::FILE), config)?;
                Ok(place_this_program(&self.nvcc())?)
            }
        }
    }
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
