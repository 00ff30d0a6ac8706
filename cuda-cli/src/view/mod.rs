//! Views: directories of links that look like a whole toolkit from NVIDIA's installer.
//!
//! Other tools assume that layout, and find its root from the path of nvcc. An installed toolkit
//! never changes, so neither the missing names nor the [front](crate::front::nvcc) can go in there.
//!
//! ```text
//! <home>/views-v1/<release>-<hash>/bin/ptxas, ...        links to the toolkit's programs
//!                                  include, lib64, ...   links to the rest of it
//!                                  lib64/stubs           what `-lcuda` and `-lnvidia-ml` find
//!                                  .real-toolkit         a link to its root, for our own discovery
//!                                  bin/nvcc, front.json  this program, and its configuration
//! ```
//!
//! A toolkit has one plain view, without the last line, whose libraries are the real ones. In a lazy
//! view `-lcublas` finds a [lazy library](lazy), and `-lcudart` the static one. Each configuration of
//! the front has a view that shows one of those two.
//!
//! The hash covers the contents, so equal inputs give the same path, and tools that remember it see
//! no change.

mod lazy;
mod links;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, io};

use cuda_platform_build::{Result, Toolkit};
use cuda_platform_core::Linkage;
use cuda_platform_core::lock::{Access, Lock};
use cuda_platform_core::{digest, files};
use cuda_platform_select::{Env, HostCompiler, Selection};

use self::lazy::LazyLibrary;
use self::links::{LIB, Links, STUBS};
use crate::front::nvcc::FrontConfig;

pub const DIRECTORY: &str = "views-v1";
pub const NVCC: &str = "bin/nvcc";

const VERSION_FILE: &str = "version.json";

/// In `DIRECTORY`, this lock is taken to write a view. In a view, it is held by those who use it.
pub const LOCK: &str = ".lock";

/// A view, which need not be on the disk yet.
#[derive(Debug)]
pub struct View {
    dir: PathBuf,
    contents: Contents,
}

/// Paths are relative to the view.
#[derive(Debug, Default)]
struct Contents {
    links: Links,
    texts: BTreeMap<PathBuf, String>,
    /// Each lazy library, after the folder of its object.
    lazy: Vec<(&'static str, LazyLibrary)>,
    has_front: bool,
}

impl Contents {
    /// Makes `-l<stem>` find a linker script in `dir`.
    fn add_script(&mut self, dir: &str, stem: &str, text: String) {
        let path = Path::new(dir).join(format!("lib{stem}.so"));
        self.links.remove(&path);
        self.texts.insert(path, text);
    }

    fn add_lazy(&mut self, dir: &'static str, all: Vec<LazyLibrary>, compiler: &HostCompiler) {
        for library in all {
            self.add_script(dir, library.stem, lazy::script(&library.object(), "-ldl", compiler));
            self.lazy.push((dir, library));
        }
    }
}

impl View {
    /// The view of `toolkit` that has no nvcc, and the real libraries.
    pub fn plain(toolkit: &Toolkit, compiler: Option<&HostCompiler>, home: &Path) -> Self {
        let mut contents = Contents { links: links::of(toolkit), ..Contents::default() };
        if !contents.links.contains_key(Path::new(VERSION_FILE)) {
            let (name, version) = ("CUDA SDK", toolkit.version().to_string());
            let text = serde_json::json!({ "cuda": { "name": name, "version": version } });
            contents.texts.insert(VERSION_FILE.into(), format!("{text:#}\n"));
        }
        if let Some(compiler) = compiler.filter(|_| lazy::exists_for(toolkit.layout().platform)) {
            contents.add_lazy(STUBS, LazyLibrary::of_driver(toolkit), compiler);
        }
        Self::new(toolkit, &home.join(DIRECTORY), contents)
    }

    /// A view that shows all that this plain one does, with lazy libraries that look in `folder`.
    /// `None` if there are none for the platform.
    pub fn lazy(
        &self,
        toolkit: &Toolkit,
        compiler: &HostCompiler,
        cudart: Linkage,
        folder: Option<&Path>,
    ) -> Option<Self> {
        if !lazy::exists_for(toolkit.layout().platform) {
            return None;
        }
        let mut links = self.contents.links.clone();
        links.retain(|path, _| !path.starts_with(STUBS));
        links.insert(STUBS.into(), self.stub_dir());
        links.insert(VERSION_FILE.into(), self.dir.join(VERSION_FILE));
        // Many build scripts name `lib64` alone, and count on an installed driver for the rest.
        for (_, library) in &self.contents.lazy {
            for name in [format!("lib{}.so", library.stem), library.object()] {
                links.insert(Path::new(LIB).join(&name), self.stub_dir().join(name));
            }
        }
        let mut contents = Contents { links, ..Contents::default() };
        contents.add_lazy(LIB, LazyLibrary::of_toolkit(toolkit, folder), compiler);
        if cudart == Linkage::Static {
            let script = lazy::script("libcudart_static.a", "-ldl -lpthread -lrt", compiler);
            contents.add_script(LIB, "cudart", script);
        }
        Some(Self::new(toolkit, &self.dir.with_file_name(""), contents))
    }

    /// A view that shows all that this one does, and has the front as its nvcc.
    pub fn with_front(&self, toolkit: &Toolkit, config: &FrontConfig) -> Result<Self> {
        let link = |(path, target): (&PathBuf, &PathBuf)| match path.iter().next() {
            Some(top) if top != "bin" && top != path => (top.into(), self.dir.join(top)),
            _ => (path.clone(), target.clone()),
        };
        let text = serde_json::to_string_pretty(config).map_err(io::Error::from)?;
        let version = (VERSION_FILE.into(), self.dir.join(VERSION_FILE));
        let contents = Contents {
            links: self.contents.links.iter().map(link).chain([version]).collect(),
            texts: [(FrontConfig::FILE.into(), text)].into(),
            lazy: Vec::new(),
            has_front: true,
        };
        Ok(Self::new(toolkit, &self.dir.with_file_name(""), contents))
    }

    fn new(toolkit: &Toolkit, parent: &Path, contents: Contents) -> Self {
        let Contents { links, texts, lazy, .. } = &contents;
        let definitions: String = lazy.iter().map(|(_, library)| library.definitions()).collect();
        let paths = links.iter().flat_map(|(link, target)| [link, target]).chain(texts.keys());
        let texts = (texts.values().map(String::as_str))
            .chain(lazy::SOURCES.map(|(_, source)| source))
            .chain([&definitions, env!("CARGO_PKG_VERSION")]);
        let paths = paths.map(|path| path.as_os_str().as_encoded_bytes());
        let hash = digest::of_parts(paths.chain(texts.map(str::as_bytes)));
        let name = format!("{}-{}", toolkit.version().release, &hash[..16]);
        Self { dir: parent.join(name), contents }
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

    /// The files that it has besides links. They are written last.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        let Contents { texts, lazy, has_front, .. } = &self.contents;
        let objects = lazy.iter().map(|(dir, library)| Path::new(dir).join(library.object()));
        let files = texts.keys().cloned().chain(objects).chain(has_front.then(|| NVCC.into()));
        files.map(|file| self.dir.join(file))
    }

    /// Whether the view is on the disk as planned. A front must be this very program.
    pub fn is_installed(&self) -> bool {
        let Contents { links, texts, has_front, .. } = &self.contents;
        let stamp =
            |path: &Path| path.metadata().and_then(|it| Ok((it.len(), it.modified()?))).ok();
        let is_linked = |(link, target): (&PathBuf, &PathBuf)| {
            self.dir.join(link).read_link().is_ok_and(|found| found == *target)
        };
        let is_written = |(file, text): (&PathBuf, &String)| {
            fs::read_to_string(self.dir.join(file)).is_ok_and(|found| found == *text)
        };
        let is_this_program = || {
            env::current_exe().is_ok_and(|this| {
                stamp(&this).map(|(size, time)| (size, self.date(time))) == stamp(&self.nvcc())
            }) && self.nvcc().metadata().is_ok_and(|front| files::is_executable(&front))
        };
        links.iter().all(is_linked)
            && texts.iter().all(is_written)
            && self.files().all(|file| file.is_file())
            && (!has_front || is_this_program())
    }

    /// Creates or repairs the view, and keeps `cache clean` away from it until this process ends.
    pub fn install(&self, selection: &Selection, env: &Env) -> Result<()> {
        if self.contents.has_front && files::forbids_programs(&self.dir) {
            let why = format!("{} is mounted `noexec`", self.dir.with_file_name("").display());
            return Err(io::Error::other(why).into());
        }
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
        for (link, target) in &self.contents.links {
            files::symlink(target, &self.dir.join(link))?;
        }
        if let (Some(toolkit), Some(compiler)) = (&selection.toolkit, &selection.host_compiler) {
            let compile = |(dir, library): &(&str, LazyLibrary)| {
                library.compile(&self.dir.join(dir), toolkit, compiler, env)
            };
            std::thread::scope(|scope| {
                let all = self.contents.lazy.iter().map(|lazy| scope.spawn(move || compile(lazy)));
                Vec::from_iter(all).into_iter().try_for_each(|thread| {
                    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                })
            })?;
        }
        for (file, text) in &self.contents.texts {
            files::write_if_changed(&self.dir.join(file), text)?;
        }
        if self.contents.has_front {
            self.place_this_program()?;
        }
        Ok(())
    }

    /// The date of the front, if this program has the date `own`. ccache knows a compiler by its size
    /// and date, and each view's front makes other code.
    fn date(&self, own: SystemTime) -> SystemTime {
        let name = digest::of_parts([self.dir.as_os_str().as_encoded_bytes()]);
        let offset = Duration::from_secs(u64::from_str_radix(&name[..6], 16).unwrap_or(0));
        // Some package managers date every file at the start of 1970.
        if own < SystemTime::UNIX_EPOCH + offset { own + offset } else { own - offset }
    }

    /// A link would not do: it would dangle once the command line is uninstalled, and the front could
    /// not tell from its own path which view it was run through.
    fn place_this_program(&self) -> io::Result<()> {
        let mut program = File::open(env::current_exe()?)?;
        let metadata = program.metadata()?;
        files::replace(&self.nvcc(), |front| {
            io::copy(&mut program, front)?;
            front.set_permissions(metadata.permissions())?;
            front.set_modified(self.date(metadata.modified()?))
        })
    }
}
