//! Opens the driver and the toolkit's libraries on first use, all from one place.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::driver::{self, Opened, Problem, compat};
use crate::dylib::Dylib;
use crate::layout::{self, Layout};
use crate::platform::{Platform, System};
use crate::table::ROWS;
use crate::{Component, Config};

const ROOT_VARIABLE: &str = "CUDA_PLATFORM_ROOT";

/// A program's libraries. `cuda-platform-sys` holds the one instance.
pub struct Loader {
    config: &'static Config,
    place: OnceLock<Place>,
    driver: OnceLock<(Option<Opened>, Vec<Problem>)>,
    libraries: [OnceLock<Result<Loaded, LoadError>>; ROWS.len()],
}

/// A library that is open.
#[derive(Debug)]
pub struct Loaded {
    pub library: Dylib,
    pub path: PathBuf,
    /// The file that would have been opened, if something else had loaded another copy first.
    pub in_place_of: Option<PathBuf>,
}

/// Where libraries come from, in the order of the search.
#[derive(Clone, Debug)]
enum Place {
    /// `CUDA_PLATFORM_ROOT`.
    Named(PathBuf, Vec<Layout>),
    BesideProgram(PathBuf, Vec<Layout>),
    /// The files that the build used.
    Embedded,
    System,
}

impl Place {
    /// The file that the build knew as `built`, or a bare name for the system's loader.
    fn find(&self, built: &Path) -> Option<PathBuf> {
        let name = built.file_name()?.to_str()?;
        match self {
            Self::Named(_, layouts) | Self::BesideProgram(_, layouts) => {
                layouts.iter().find_map(|layout| layout.library_file(name))
            }
            Self::Embedded => built.is_file().then(|| built.to_owned()),
            Self::System => Some(name.into()),
        }
    }

    fn describe(&self, built: &Path) -> String {
        match self {
            Self::Named(root, _) => format!("{} ({ROOT_VARIABLE})", root.display()),
            Self::BesideProgram(dir, _) => format!("{} (beside the program)", dir.display()),
            Self::Embedded => {
                format!("{} (used by the build)", built.parent().unwrap_or(built).display())
            }
            Self::System => "the system's loader".to_owned(),
        }
    }
}

fn places() -> Vec<Place> {
    let layouts = |roots: Vec<PathBuf>| -> Vec<Layout> {
        let Some(platform) = Platform::running(&System::current()) else { return Vec::new() };
        let flat = |root: &PathBuf| {
            let mut layout = Layout::at(root, platform);
            layout.lib.push(root.clone());
            layout
        };
        roots.iter().map(flat).collect()
    };
    let named = std::env::var_os(ROOT_VARIABLE)
        .and_then(|root| std::path::absolute(root).ok())
        .map(|root| Place::Named(root.clone(), layouts(layout::roots_in(&root))));
    let beside = std::env::current_exe()
        .ok()
        .and_then(|program| program.parent().map(Path::to_owned))
        .map(|dir| Place::BesideProgram(dir.clone(), layouts(vec![dir])));
    named.into_iter().chain(beside).chain([Place::Embedded, Place::System]).collect()
}

impl Loader {
    pub const fn new(config: &'static Config) -> Self {
        Self {
            config,
            place: OnceLock::new(),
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
                // Another thread may have loaded the system's while this one was asking.
                driver::already_loaded().or_else(|| {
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

    /// The toolkit's own driver, if it should serve in place of the first among `system`.
    fn compat_driver(&self, system: &[PathBuf], problems: &mut Vec<Problem>) -> Option<PathBuf> {
        let variable = std::env::var("CUDA_PLATFORM_FORWARD_COMPAT").ok();
        let settings = [variable.as_deref(), self.config.setting("forward_compat")];
        if settings.into_iter().flatten().find_map(crate::parse_switch) == Some(false) {
            return None;
        }
        let roots: Vec<PathBuf> = places()
            .into_iter()
            .filter_map(|place| match place {
                Place::Named(root, _) | Place::BesideProgram(root, _) => Some(root),
                Place::Embedded => self.config.root.map(PathBuf::from),
                Place::System => None,
            })
            .collect();
        compat::choose(&roots, self.config.version?.release, system, problems)
    }

    /// The file that would be opened for one of the toolkit's own libraries, or its bare name if
    /// that is left to the system's loader.
    pub fn file(&self, component: Component) -> Option<PathBuf> {
        self.place().find(self.built(component)?)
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

    /// The toolkit's libraries that have been opened so far.
    pub fn loaded(&self) -> impl Iterator<Item = (Component, &Loaded)> {
        Component::all().filter_map(|c| Some((c, self.libraries[c as usize].get()?.as_ref().ok()?)))
    }

    /// The folders of the toolkit that serves this process, where it is not the build's own.
    pub fn relocated(&self) -> Option<&[Layout]> {
        match self.place() {
            Place::Named(_, layouts) | Place::BesideProgram(_, layouts) => Some(layouts),
            Place::Embedded | Place::System => None,
        }
    }

    /// The one place that serves the toolkit's libraries: the named root, else the first place
    /// that has them all.
    fn place(&self) -> &Place {
        self.place.get_or_init(|| {
            let wanted =
                || self.config.libraries.iter().filter(|(c, _)| c.row().standalone.is_none());
            let serves = |place: &Place| match place {
                Place::Named(..) => true,
                Place::BesideProgram(..) if wanted().next().is_none() => false,
                _ => wanted().all(|(_, built)| place.find(Path::new(built)).is_some()),
            };
            places().into_iter().find(serves).unwrap_or(Place::System)
        })
    }

    fn built(&self, component: Component) -> Option<&'static Path> {
        let (_, path) = self.config.libraries.iter().find(|(c, _)| *c == component)?;
        Some(Path::new(*path))
    }

    fn open(&self, component: Component) -> Result<Loaded, LoadError> {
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
        for need in row.needs.iter().filter(|need| self.built(**need).is_some()) {
            self.library(*need)?;
        }
        // A standalone library is often installed apart from the toolkit.
        let chosen = self.place();
        let is_chosen =
            |place: &Place| std::mem::discriminant(place) == std::mem::discriminant(chosen);
        let name = built.file_name().unwrap_or_default();
        let mut tried = Vec::new();
        let mut kind = LoadErrorKind::NotFound;
        for place in places() {
            let reason = match place.find(built) {
                None => "not there".to_owned(),
                Some(_) if !is_chosen(&place) && row.standalone.is_none() => {
                    format!("not used: all libraries come from {}", chosen.describe(built))
                }
                Some(path) => match open_file(library, &path) {
                    Ok(loaded) => return Ok(loaded),
                    Err(reason) => {
                        if path.is_absolute() {
                            kind = LoadErrorKind::Unloadable;
                        }
                        reason
                    }
                },
            };
            tried.push(format!("{}: {reason}", place.describe(built)));
        }
        let headline = format!("cannot load {} of CUDA {}", name.display(), self.config.tag);
        let hint = format!(
            "set {ROOT_VARIABLE} to a CUDA {} toolkit, or ship the libraries with `cargo cuda-platform bundle`",
            self.config.tag
        );
        Err(LoadError::new(kind, headline, &tried, &hint))
    }
}

/// Opens `path` and its sublibraries, unless the process already has a library of that name.
fn open_file(library: &crate::table::Library, path: &Path) -> Result<Loaded, String> {
    // A second copy would not share state with the first, and its users would get the first anyway.
    if let Some(open) = path.file_name().and_then(Dylib::already_open) {
        let actual = open.path().unwrap_or(path.to_owned());
        let differs = path.is_absolute() && actual.canonicalize().ok() != path.canonicalize().ok();
        return Ok(Loaded {
            library: open,
            path: actual,
            in_place_of: differs.then(|| path.to_owned()),
        });
    }
    // Sublibraries depend on each other, so go round until no more open. One that never does is
    // left for the library itself to report if it is needed.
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
    Ok(Loaded { path: open.path().unwrap_or(path.to_owned()), library: open, in_place_of: None })
}

/// Why a library could not be loaded, with each place that was tried.
#[derive(Clone)]
pub struct LoadError {
    kind: LoadErrorKind,
    message: String,
}

/// The kinds of [`LoadError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LoadErrorKind {
    /// The program was built without the library.
    NotBuilt,
    /// No place has the library.
    NotFound,
    /// The library is there, but the system refused it.
    Unloadable,
}

impl LoadError {
    fn new(kind: LoadErrorKind, headline: String, tried: &[String], hint: &str) -> Self {
        let tried: String = tried.iter().map(|line| format!("\n  {line}")).collect();
        Self { kind, message: format!("{headline}{tried}\nhint: {hint}") }
    }

    fn no_driver(problems: &[Problem]) -> Self {
        let mut tried: Vec<String> = problems.iter().map(ToString::to_string).collect();
        tried.push(
            "the library path, the system's loader and the usual folders have no driver".to_owned(),
        );
        Self::new(
            LoadErrorKind::NotFound,
            format!("no NVIDIA driver ({}) was found", driver::FILE_NAME),
            &tried,
            "install NVIDIA's driver; in a container, pass `--gpus all`",
        )
    }

    /// What kind of failure this is.
    pub fn kind(&self) -> LoadErrorKind {
        self.kind
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl fmt::Debug for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for LoadError {}
