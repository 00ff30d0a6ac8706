//! The places that a program's libraries may come from.

use std::path::{Path, PathBuf};

use super::wheels::Wheels;
use crate::layout::{self, Layout};
use crate::platform::{Platform, System};
use crate::{Component, Config, dylib};

const ROOT_VARIABLE: &str = "CUDA_PLATFORM_ROOT";

/// Where libraries come from, in the order of the search.
#[derive(Debug)]
pub enum Place {
    /// `CUDA_PLATFORM_ROOT`.
    Named(PathBuf, Vec<Layout>),
    /// The Python environment that this code is installed in.
    Python(Wheels),
    BesideProgram(PathBuf, Vec<Layout>),
    /// The files that the build used.
    Embedded,
    System,
}

impl Place {
    /// This place's copy of the library that was at `built` during the build. For the system's
    /// loader that is the bare file name.
    pub fn find(&self, built: &Path) -> Option<PathBuf> {
        let name = built.file_name()?.to_str()?;
        match self {
            Self::Embedded => built.is_file().then(|| built.to_owned()),
            Self::System => Some(name.into()),
            _ => self.layouts()?.iter().find_map(|layout| layout.library_file(name)),
        }
    }

    /// Its folders, unless the build or the system's loader knows them.
    pub fn layouts(&self) -> Option<&[Layout]> {
        match self {
            Self::Named(_, layouts) | Self::BesideProgram(_, layouts) => Some(layouts),
            Self::Python(wheels) => Some(&wheels.layouts),
            Self::Embedded | Self::System => None,
        }
    }

    pub fn describe(&self, built: &Path) -> String {
        match self {
            Self::Named(root, _) => format!("{} ({ROOT_VARIABLE})", root.display()),
            Self::Python(wheels) => format!("{} (NVIDIA's wheels)", wheels.site.display()),
            Self::BesideProgram(dir, _) => format!("{} (beside the program)", dir.display()),
            Self::Embedded => {
                format!("{} (used by the build)", built.parent().unwrap_or(built).display())
            }
            Self::System => "the system's loader".to_owned(),
        }
    }

    fn has_all(&self, config: &Config) -> bool {
        toolkit_libraries(config).all(|built| self.find(built).is_some())
    }
}

/// The places that this process searches, and the one that it has chosen.
#[derive(Debug)]
pub struct Places {
    pub all: Vec<Place>,
    chosen: usize,
}

impl Places {
    pub fn of(config: &Config) -> Self {
        let named = std::env::var_os(ROOT_VARIABLE).and_then(|root| std::path::absolute(root).ok());
        let named = named.map(|folder| {
            let roots = layout::roots_in(&folder);
            // The variable is also a setting, and the build may have found some of that toolkit's
            // libraries outside its folder.
            let built = config.root.and_then(|root| Path::new(root).canonicalize().ok());
            let is_build_toolkit = built.is_some()
                && roots.iter().any(|root| root.canonicalize().ok() == built)
                && Place::Embedded.has_all(config);
            if is_build_toolkit {
                Place::Embedded
            } else {
                Place::Named(folder, layouts(&roots, config))
            }
        });
        let program = std::env::current_exe().ok();
        let python = wheels(config).map(Place::Python);
        let beside = program
            .as_deref()
            .and_then(Path::parent)
            .map(|dir| Place::BesideProgram(dir.to_owned(), layouts(&[dir.to_owned()], config)));
        let embedded = (!matches!(named, Some(Place::Embedded))).then_some(Place::Embedded);
        let all: Vec<Place> =
            [named, python, beside, embedded, Some(Place::System)].into_iter().flatten().collect();
        let serves = |place: &Place| match place {
            Place::Named(..) => true,
            Place::Python(_) | Place::BesideProgram(..)
                if toolkit_libraries(config).next().is_none() =>
            {
                false
            }
            _ => place.has_all(config),
        };
        Self { chosen: all.iter().position(serves).unwrap_or(all.len() - 1), all }
    }

    /// The one place that all of the toolkit's libraries are loaded from: `CUDA_PLATFORM_ROOT`,
    /// else the first place that has them all.
    pub fn chosen(&self) -> &Place {
        &self.all[self.chosen]
    }

    /// What to do about a library that did not load.
    pub fn remedy(&self, config: &Config) -> String {
        let for_python = match self.all.first() {
            Some(Place::Python(wheels)) => wheels.remedy(config.libraries),
            _ => None,
        };
        for_python.unwrap_or_else(|| {
            format!(
                "set {ROOT_VARIABLE} to a CUDA {} toolkit, or ship the libraries with `cargo \
                 cuda-platform bundle`",
                config.tag
            )
        })
    }
}

/// The wheels around the shared library that holds this code, if that is an extension module.
fn wheels(config: &Config) -> Option<Wheels> {
    let is_module =
        |file: &PathBuf| file.extension().is_some_and(|end| end == "so" || end == "pyd");
    let file = dylib::file_holding(wheels as *const _).filter(is_module)?;
    let file = std::path::absolute(file).ok()?;
    Wheels::around(&file, config.version?.release, Platform::running(&System::current())?)
}

/// The build-time paths of the toolkit's own libraries, without add-ons such as cuDNN.
fn toolkit_libraries(config: &Config) -> impl Iterator<Item = &'static Path> {
    let libraries = config.libraries.iter().filter(|(c, _)| c.row().addon.is_none());
    libraries.map(|(_, built)| Path::new(*built))
}

/// The layout of the one among `roots` that suits the build best, then those of the add-on
/// libraries beside it.
///
/// A Python environment can hold two majors, and some sonames are the same in both.
fn layouts(roots: &[PathBuf], config: &Config) -> Vec<Layout> {
    let Some(platform) = Platform::running(&System::current()) else { return Vec::new() };
    let flat = |root: &PathBuf| {
        let mut layout = Layout::at(root, platform);
        layout.lib.push(root.clone());
        layout
    };
    let score = |layout: &Layout| {
        let names = toolkit_libraries(config).filter_map(|built| built.file_name()?.to_str());
        let cudart = Component::Runtime.row().library.as_ref().zip(config.version);
        let own_cudart =
            cudart.and_then(|(cudart, built)| layout.shared_library(cudart, built.release));
        (names.filter_map(|name| layout.library_file(name)).count(), own_cudart.is_some())
    };
    // `max_by_key` returns the last of equal scores, and the first root should win.
    let candidates = roots.iter().rev().map(|root| (root, flat(root)));
    let Some((root, best)) = candidates.max_by_key(|(_, layout)| score(layout)) else {
        return Vec::new();
    };
    let wheels = Component::all().filter_map(|addon| layout::wheel_beside(root, addon));
    [best].into_iter().chain(wheels.map(|prefix| Layout::at(&prefix, platform))).collect()
}
