//! Opens the driver and the toolkit's libraries on first use, all from one place.

mod error;
mod place;
mod wheels;

use std::ffi::{CStr, c_void};
use std::path::{Path, PathBuf};
use std::ptr::NonNull;
use std::sync::OnceLock;

use crate::driver::{self, Opened, Problem, Timeout, compat};
use crate::dylib::Dylib;
use crate::layout::{self, Layout};
use crate::table::ROWS;
use crate::{Component, Config, ParseError};
use place::{Place, Places};

pub use error::{LoadError, LoadErrorKind};

/// Loads a program's CUDA libraries and keeps them open. `cuda-platform-sys` holds the only
/// instance.
pub struct Loader {
    config: &'static Config,
    places: OnceLock<Places>,
    driver: OnceLock<(Option<Opened>, Vec<Problem>)>,
    libraries: [OnceLock<Result<Loaded, LoadError>>; ROWS.len()],
}

/// A library that is open.
#[derive(Debug)]
pub struct Loaded {
    pub library: Dylib,
    /// Those of its [parts](crate::table::Library::parts) that the release has.
    parts: Vec<Dylib>,
    pub path: PathBuf,
    /// Set if other code had already loaded another copy, which is used instead: the file that we
    /// would have opened.
    pub in_place_of: Option<PathBuf>,
}

impl Loader {
    pub const fn new(config: &'static Config) -> Self {
        Self {
            config,
            places: OnceLock::new(),
            driver: OnceLock::new(),
            libraries: [const { OnceLock::new() }; ROWS.len()],
        }
    }

    /// The driver, loaded into this process, and the libraries that were passed over.
    pub fn driver(&self) -> &(Option<Opened>, Vec<Problem>) {
        self.driver.get_or_init(|| {
            let mut candidates = driver::candidates_here();
            let mut problems = Vec::new();
            // Two drivers in one process would not see each other's contexts.
            let preferred = driver::already_loaded().or_else(|| {
                let compat = self.compat_driver(&candidates, &mut problems)?;
                // Another thread may have loaded the system's driver in the meantime.
                let loaded = driver::already_loaded().filter(|loaded| *loaded != compat);
                loaded.or_else(|| {
                    compat::open_companions(&compat);
                    Some(compat)
                })
            });
            candidates.splice(0..0, preferred);
            let (opened, passed_over) = driver::open_first(&candidates);
            problems.extend(passed_over);
            (opened, problems)
        })
    }

    /// The toolkit's compat driver, if it should be used instead of the first driver in `system`.
    fn compat_driver(&self, system: &[PathBuf], problems: &mut Vec<Problem>) -> Option<PathBuf> {
        let variable = std::env::var("CUDA_PLATFORM_FORWARD_COMPAT").ok();
        let settings = [variable.as_deref(), self.config.setting("forward_compat")];
        if settings.into_iter().flatten().find_map(crate::parse_switch) == Some(false) {
            return None;
        }
        let roots: Vec<PathBuf> = self
            .places()
            .all
            .iter()
            .filter_map(|place| match place {
                Place::Named(root, _) | Place::BesideProgram(root, _) => Some(root.clone()),
                Place::Embedded => self.config.root.map(PathBuf::from),
                Place::Python(_) | Place::System => None,
            })
            .collect();
        let timeout = self.driver_timeout().unwrap_or_default();
        compat::choose(&roots, self.config.version?.release, system, timeout, problems)
    }

    /// How long the driver may take to answer: the variable's limit, else the build's setting.
    pub fn driver_timeout(&self) -> Result<Timeout, ParseError> {
        Timeout::from_env_or(self.config.setting(Timeout::SETTING))
    }

    /// The file that would be opened for one of the toolkit's own libraries, or its bare name if
    /// that is left to the system's loader.
    pub fn file(&self, component: Component) -> Option<PathBuf> {
        self.places().chosen().find(self.built(component)?)
    }

    /// The library of `component`, opened after all that it needs.
    pub fn library(&self, component: Component) -> Result<&Dylib, LoadError> {
        if component == Component::Driver {
            let (opened, problems) = self.driver();
            return opened
                .as_ref()
                .map(|driver| &driver.library)
                .ok_or_else(|| LoadError::no_driver(problems));
        }
        let loaded = self.libraries[component as usize].get_or_init(|| self.open(component));
        loaded.as_ref().map(|loaded| &loaded.library).map_err(Clone::clone)
    }

    /// The address of `name` in the library of `component` or in one of its parts.
    pub fn symbol(
        &self,
        component: Component,
        name: &CStr,
    ) -> Result<Option<NonNull<c_void>>, LoadError> {
        let library = self.library(component)?;
        let loaded = self.libraries[component as usize].get().into_iter().flatten();
        let parts = loaded.flat_map(|loaded| &loaded.parts);
        Ok([library].into_iter().chain(parts).find_map(|library| library.symbol(name)))
    }

    /// The toolkit's libraries that have been opened so far.
    pub fn loaded(&self) -> impl Iterator<Item = (Component, &Loaded)> {
        Component::all().filter_map(|c| Some((c, self.libraries[c as usize].get()?.as_ref().ok()?)))
    }

    /// The folders of the toolkit that this process uses; `None` unless they were found under
    /// `CUDA_PLATFORM_ROOT`, among Python's wheels or beside the program.
    pub fn relocated(&self) -> Option<&[Layout]> {
        self.places().chosen().layouts()
    }

    fn places(&self) -> &Places {
        self.places.get_or_init(|| Places::of(self.config))
    }

    fn built(&self, component: Component) -> Option<&'static Path> {
        let (_, path) = self.config.libraries.iter().find(|(c, _)| *c == component)?;
        Some(Path::new(*path))
    }

    /// NVML must be of the same build as the driver, so it is looked for beside that first.
    fn open_nvml(&self) -> Result<Loaded, LoadError> {
        let opened = self.driver().0.iter().map(|driver| driver.path.clone());
        let mut files = Vec::from_iter(
            opened.chain(driver::candidates_here()).map(|path| path.with_file_name(driver::NVML)),
        );
        files.dedup();
        let mut tried = Vec::new();
        for path in files {
            // SAFETY: the file has NVML's name, and is where the driver is kept.
            match unsafe { Dylib::open(&path) } {
                Ok(library) => {
                    let path = library.path().unwrap_or(path);
                    return Ok(Loaded { library, parts: Vec::new(), path, in_place_of: None });
                }
                Err(reason) => tried.push(reason),
            }
        }
        Err(LoadError::new(
            LoadErrorKind::NotFound,
            format!("cannot load {}, which comes with NVIDIA's driver", driver::NVML),
            &tried,
            "install the driver; in a container, pass `--gpus all` with the `utility` capability",
        ))
    }

    fn open(&self, component: Component) -> Result<Loaded, LoadError> {
        if component == Component::Nvml && self.config.has(component) {
            return self.open_nvml();
        }
        let row = component.row();
        let (Some(built), Some(library)) = (self.built(component), &row.library) else {
            let hint = format!("turn on the `{component}` feature of cuda-platform");
            return Err(LoadError::new(
                LoadErrorKind::NotBuilt,
                format!("this program was built without {component}"),
                &[],
                &hint,
            ));
        };
        let before = row.needs.iter().chain(row.opens.iter().map(|(opened, _)| opened));
        for need in before.filter(|need| self.built(**need).is_some()) {
            self.library(*need)?;
        }
        // An add-on library is often installed apart from the toolkit.
        let chosen = self.places().chosen();
        let name = built.file_name().unwrap_or_default();
        let mut tried = Vec::new();
        let mut refusal = None;
        for place in &self.places().all {
            let reason = match place.find(built) {
                None => "not there".to_owned(),
                Some(_) if !std::ptr::eq(place, chosen) && row.addon.is_none() => {
                    format!("not used: all libraries come from {}", chosen.describe(built))
                }
                Some(path) => match open_file(library, &path) {
                    Ok(loaded) => return Ok(loaded),
                    Err(reason) => {
                        if path.is_absolute() {
                            refusal = Some(reason.clone());
                        }
                        reason
                    }
                },
            };
            tried.push(format!("{}: {reason}", place.describe(built)));
        }
        // An older copy of a library that this one needs is the usual cause of a missing symbol.
        tried.extend(self.loaded().filter_map(|(_, loaded)| {
            let (theirs, ours) = (loaded.path.display(), loaded.in_place_of.as_ref()?.display());
            Some(format!("the process had already loaded {theirs} in place of {ours}"))
        }));
        let headline = format!("cannot load {} of CUDA {}", name.display(), self.config.tag);
        let hint = self.places().remedy(self.config);
        Err(match refusal {
            Some(reason) => {
                LoadError::new(LoadErrorKind::Unloadable, headline, &tried, &hint).caused_by(reason)
            }
            None => LoadError::new(LoadErrorKind::NotFound, headline, &tried, &hint),
        })
    }
}

/// Opens `path` and its sublibraries, unless the process already has a library of that name.
fn open_file(library: &crate::table::Library, path: &Path) -> Result<Loaded, String> {
    // A second copy would not share state with the first, and the system's loader would still bind
    // dependent libraries to the first.
    if let Some(open) = path.file_name().and_then(Dylib::already_open) {
        let actual = open.path().unwrap_or(path.to_owned());
        let differs = path.is_absolute() && actual.canonicalize().ok() != path.canonicalize().ok();
        return Ok(Loaded {
            library: open,
            parts: open_parts(library, &actual),
            path: actual,
            in_place_of: differs.then(|| path.to_owned()),
        });
    }
    // Sublibraries depend on each other in ways that the table may not list, so retry until a pass
    // opens none. If one never opens, the main library reports that when it needs it.
    let mut waiting = layout::sublibraries(library, path);
    loop {
        let before = waiting.len();
        // SAFETY: these are NVIDIA's libraries, from the place that the user or the build chose.
        waiting.retain(|sublibrary| unsafe { Dylib::open(sublibrary) }.is_err());
        if waiting.len() == before {
            break;
        }
    }
    // SAFETY: as above.
    let open = unsafe { Dylib::open(path) }?;
    let path = open.path().unwrap_or(path.to_owned());
    Ok(Loaded { parts: open_parts(library, &path), path, library: open, in_place_of: None })
}

/// Opens the parts beside `path`, the open file of `library`. A call to a function of a missing one
/// gets the status for a missing symbol.
fn open_parts(library: &crate::table::Library, path: &Path) -> Vec<Dylib> {
    // SAFETY: these are NVIDIA's libraries, from the directory of one that is already loaded.
    let open = |part: &PathBuf| unsafe { Dylib::open(part) }.ok();
    layout::parts(library, path).iter().filter_map(open).collect()
}
