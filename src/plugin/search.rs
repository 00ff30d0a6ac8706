//! Where plugins are looked for, and which of them are taken.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::env::consts::DLL_EXTENSION;
use std::path::{Path, PathBuf};

use cuda_platform_core::{dylib, layout};

use super::abi::{Header, Signature};
use super::{Interface, Plugin, Plugins, Skipped, inspect};
use crate::{Error, ErrorKind, Result};

const MASK_VARIABLE: &str = "CUDA_PLATFORM_BACKENDS";
const CPU: &str = "cpu";

/// Where to look for plugins.
///
/// The files with the platform's library extension are read, in order of name, from:
///
/// 1. the folder of the given name beside the executable;
/// 2. that beside the shared library that makes the search, if one does;
/// 3. that in `lib` and `lib64` of the install prefix, which is the parent of either's folder;
/// 4. each folder given to [`Search::dir`].
///
/// The working folder plays no part, and no folder is read twice.
#[derive(Clone, Debug)]
pub struct Search {
    name: String,
    added: Vec<PathBuf>,
}

impl Search {
    /// A search in folders called `name`, such as `myapp-backends`.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), added: Vec::new() }
    }

    /// Adds the folder `dir`. A relative one is taken from the executable's folder.
    pub fn dir(&mut self, dir: impl Into<PathBuf>) -> &mut Self {
        self.added.push(dir.into());
        self
    }

    /// Loads one plugin for each backend of the interface `I`.
    ///
    /// Of the plugins of one name, the one with the newest toolkit that passes its
    /// [`check`](super::Backend::check) is taken, and among equals the first found. If
    /// `CUDA_PLATFORM_BACKENDS` lists names, only those and `cpu` count. Every other file is
    /// [skipped](Plugins::skipped), and is not loaded unless its check had to be asked.
    ///
    /// # Safety
    ///
    /// The plugins' code runs in this process, so the folders must be as trusted as the program.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Input`] if the name is not that of one folder. Finding no plugin is no error.
    pub unsafe fn load<I: Interface>(&self) -> Result<Plugins<I>> {
        let searched = self.folders()?;
        let mask = std::env::var_os(MASK_VARIABLE).unwrap_or_default();
        let mask = Mask::new(&mask.to_string_lossy());
        let mut skipped = Vec::new();
        let mut skip = |path: PathBuf, reason: String| {
            log::info!("skipping {}: {reason}", path.display());
            skipped.push(Skipped { path, reason });
        };

        let mut candidates = Vec::new();
        let is_library = |path: &PathBuf| {
            path.extension().is_some_and(|end| end.eq_ignore_ascii_case(DLL_EXTENSION))
        };
        for path in searched.iter().flat_map(|dir| layout::entries(dir)).filter(is_library) {
            match inspect::header(&path).and_then(|header| wanted::<I>(header, &mask)) {
                Ok(header) => candidates.push((header, path)),
                Err(reason) => skip(path, reason),
            }
        }
        for name in mask.0.iter().filter(|name| candidates.iter().all(|c| c.0.name() != **name)) {
            log::warn!("{MASK_VARIABLE} names {name:?}, but there is no such backend");
        }
        candidates.sort_by_key(|(header, _)| (header.name() == CPU, Reverse(header.release())));

        let mut usable: Vec<Plugin<I>> = Vec::new();
        for (header, path) in candidates {
            let opened = match usable.iter().find(|winner| winner.name() == header.name()) {
                Some(winner) => {
                    Err(format!("{} serves `{}`", winner.path().display(), winner.name()))
                }
                // SAFETY: the caller trusts the folder, and the header has our ABI and interface.
                None => unsafe { Plugin::open(&path, &header) },
            };
            match opened {
                Ok(plugin) => usable.push(plugin),
                Err(reason) => skip(path, reason),
            }
        }
        Ok(Plugins { usable, skipped, searched })
    }

    fn folders(&self) -> Result<Vec<PathBuf>> {
        if Path::new(&self.name).file_name() != Some(self.name.as_ref()) {
            return Err(Error::new(
                ErrorKind::Input,
                format!("{:?} is not the name of a folder", self.name),
            )
            .hint(
                "give `Search::new` a name such as \"myapp-backends\", and paths to `Search::dir`",
            ));
        }
        let folder_of = |file: PathBuf| Some(file.parent()?.to_owned());
        let program = std::env::current_exe().ok().and_then(folder_of);
        // For code in the executable, `dladdr` returns `argv[0]`, which the caller can set freely.
        let library = dylib::file_holding(MASK_VARIABLE.as_ptr().cast())
            .filter(|file| std::env::args_os().next().is_none_or(|first| *file != first))
            .and_then(folder_of);
        let code_dirs = || program.iter().chain(&library);
        let prefixed = code_dirs()
            .filter_map(|home| home.parent())
            .flat_map(|prefix| ["lib", "lib64"].map(|lib| prefix.join(lib)));
        let named = code_dirs().cloned().chain(prefixed).map(|parent| parent.join(&self.name));
        let added = self.added.iter().map(|dir| program.clone().unwrap_or_default().join(dir));
        let mut seen = HashSet::new();
        let is_new = |dir: &PathBuf| seen.insert(dir.canonicalize().unwrap_or(dir.clone()));
        Ok(named.chain(added).filter(|dir| dir.is_absolute()).filter(is_new).collect())
    }
}

fn wanted<I: Interface>(header: Header, mask: &Mask) -> Result<Header, String> {
    let ours = const { Signature::of::<I>() };
    if header.interface() != ours {
        return Err(format!("it serves the interface {}, not {ours}", header.interface()));
    }
    if !mask.allows(&header.name()) {
        return Err(format!("{MASK_VARIABLE} does not list `{}`", header.name()));
    }
    Ok(header)
}

/// The backends that `CUDA_PLATFORM_BACKENDS` allows. An empty list allows all.
struct Mask(Vec<String>);

impl Mask {
    fn new(text: &str) -> Self {
        let names = text.split([',', ';', ' ', '\t']).filter(|name| !name.is_empty());
        Self(names.map(str::to_ascii_lowercase).collect())
    }

    fn allows(&self, name: &str) -> bool {
        self.0.is_empty() || name == CPU || self.0.iter().any(|listed| listed == name)
    }
}
