//! The outcome of the choice: all that a build script needs in order to use the toolkit.

use std::path::PathBuf;

use cuda_platform_core::driver::{self, Fault};
use cuda_platform_core::{Capability, Component, Gpu, Linkage, Origin, Release, Tool};
use serde::{Deserialize, Serialize};

use super::rules::{Fit, Requirements};
use super::{Note, Plan};
use crate::host_compiler::HostCompiler;
use crate::inputs::archs::Target;
use crate::inputs::request::{Request, is_mingw};
use crate::inputs::settings::{Name, ShownSetting, ToolkitSource};
use crate::managed::store::{MARKER, Progress};
use crate::toolkit::Toolkit;
use crate::{Error, ErrorKind, Result};

/// What one build decided. `cuda-platform-sys` forwards it to the scripts of its dependents.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selection {
    /// `None` in a build without CUDA.
    pub toolkit: Option<Toolkit>,
    /// Why there is no toolkit; empty if there is.
    pub why_none: String,
    /// The components that features asked for and those that they need, in load order.
    pub requested: Vec<Component>,
    /// The code that kernels are built as.
    pub targets: Vec<Target>,
    /// The GPUs on which kernels must load: those that `archs` lists, else the machine's.
    pub target_gpus: Vec<Capability>,
    /// The driver on which they must load: the `driver` setting, else the machine's.
    pub target_driver: Option<Release>,
    /// `version` is pinned and `driver` is not set, so code that will not load earns only a
    /// warning.
    pub lenient: bool,
    /// The build machine's driver, its library and its GPUs.
    pub driver: Option<Release>,
    /// The library that the driver was loaded from.
    pub driver_path: Option<PathBuf>,
    /// The build machine's GPUs.
    pub gpus: Vec<Gpu>,
    /// Present where nvcc was asked for.
    pub host_compiler: Option<HostCompiler>,
    /// `None` without a toolkit.
    pub cudart: Option<Linkage>,
    /// `None` where the user has no cache directory and did not name one.
    pub home: Option<PathBuf>,
    /// A program such as sccache, through which nvcc's stages run.
    pub launcher: Option<PathBuf>,
    /// The most bytes that the kernel cache may hold.
    pub cache_limit: u64,
    /// Whether to say on stderr what is compiled, and why.
    pub log: bool,
    /// The settings that led to this choice.
    pub settings: Vec<ShownSetting>,
    /// The warnings for the user.
    pub notes: Vec<Note>,
    /// The files whose change or removal calls for a new selection.
    pub watched: Vec<PathBuf>,
}

/// The options with which nvcc compresses all device code for size.
pub const COMPRESS_FOR_SIZE: [&str; 2] = ["-Xfatbin=-compress-all", "--compress-mode=size"];

impl Selection {
    /// Whether nvcc has [`COMPRESS_FOR_SIZE`], and the oldest driver that the build is for unpacks it.
    pub fn may_compress_for_size(&self) -> bool {
        self.toolkit.as_ref().map(Toolkit::release).is_some_and(|release| {
            let driver = self.target_driver.unwrap_or(Release::new(release.major, 0));
            release >= Release::new(12, 8) && driver >= Release::new(12, 4)
        })
    }

    /// Chooses the toolkit for `request`, and installs it if need be.
    pub fn make(request: &Request<'_>, progress: &dyn Fn(Progress<'_>)) -> Result<Self> {
        Plan::carry_out(request, progress)?.selection(request)
    }

    /// `13.0`, or `none`.
    pub fn tag(&self) -> String {
        self.toolkit.as_ref().map_or("none".to_owned(), |toolkit| toolkit.release().to_string())
    }

    /// Where the toolkit is from.
    pub fn origin(&self) -> Origin {
        self.toolkit.as_ref().map_or(Origin::None, Toolkit::origin)
    }
}

impl Plan {
    /// Why the build goes on without CUDA, if it does.
    pub fn why_none(&self, request: &Request<'_>) -> Option<String> {
        let settings = &request.settings;
        // A toolkit that the user has named is wanted, whatever a library's feature says.
        let is_optional = settings.source == ToolkitSource::IfInstalled && settings.root.is_none();
        let from = settings.provenance(Name::Source);
        let unfit = || format!("no installed toolkit fits, and {from} makes CUDA optional");
        request.why_none().or_else(|| (is_optional && self.winner().is_none()).then(unfit))
    }

    /// The outcome of a plan whose winner is on the disk, or the error for one without a winner.
    pub fn selection(&self, request: &Request<'_>) -> Result<Selection> {
        let settings = &request.settings;
        let files = settings.file.iter().chain(&settings.catalog).filter(|file| file.exists());
        let mut selection = Selection {
            home: settings.home.clone(),
            cache_limit: settings.cache_limit,
            log: settings.log,
            settings: settings.shown(),
            notes: self.notes(request),
            watched: files.cloned().collect(),
            ..Selection::default()
        };
        if let Some(why_none) = self.why_none(request) {
            return Ok(Selection { why_none, ..selection });
        }
        let (Some((_, fit)), Some(toolkit)) = (self.winner(), self.toolkit()) else {
            return Err(self.refusal(request));
        };
        selection.watched.extend(watched(request, toolkit));
        let compiler = self.host_compiler();
        selection.watched.extend(compiler.map(|compiler| driver::versioned_file(&compiler.path)));

        let driver = request.probe.driver.as_ref();
        Ok(Selection {
            requested: request.components(toolkit.release()),
            targets: fit.targets.clone(),
            target_gpus: served_gpus(request, fit),
            target_driver: request.target_driver(),
            lenient: Requirements::of(request).lenient,
            driver: driver.map(|driver| driver.version),
            driver_path: driver.map(|driver| driver.path.clone()),
            gpus: driver.map(|driver| driver.gpus.clone()).unwrap_or_default(),
            host_compiler: compiler.cloned(),
            cudart: Some(cudart(request, toolkit)?),
            launcher: launcher(request)?,
            toolkit: Some(toolkit.clone()),
            ..selection
        })
    }
}

/// The GPUs that the program is for and that get code.
fn served_gpus(request: &Request<'_>, fit: &Fit) -> Vec<Capability> {
    // The PTX in an explicit list is for future GPUs, unless the list has nothing else.
    let needs_cubin = request.settings.archs.is_explicit() && fit.has_cubins();
    let mut gpus = request.target_gpus();
    gpus.retain(|gpu| if needs_cubin { fit.has_cubin_for(*gpu) } else { fit.runs_on(*gpu) });
    gpus.sort();
    gpus.dedup();
    gpus
}

fn cudart(request: &Request<'_>, toolkit: &Toolkit) -> Result<Linkage> {
    let archive = request.platform.archive("cudart_static");
    // The archive crashes a static program, which with the shared library still builds and starts.
    let is_static_program = request.env.has_static_crt() && !request.platform.is_windows();
    let can_link_archive = !is_mingw(&request.target_triple) && !is_static_program;
    match (request.settings.cudart, toolkit.layout.library_file(&archive)) {
        (Some(Linkage::Static), None) => Err(toolkit.lacks(&archive).hint(format!(
            "unset {}, or take the toolkit from a channel that has the file: \
             CUDA_PLATFORM_CHANNELS=conda,nvidia",
            request.settings.provenance(Name::Cudart)
        ))),
        (Some(linkage), _) => Ok(linkage),
        (None, Some(_)) if can_link_archive => Ok(Linkage::Static),
        (None, _) => Ok(Linkage::Shared),
    }
}

fn launcher(request: &Request<'_>) -> Result<Option<PathBuf>> {
    let Some(name) =
        request.settings.launcher.as_ref().filter(|_| request.features.has(Component::Nvcc))
    else {
        return Ok(None);
    };
    request.env.which(name).map(Some).ok_or_else(|| {
        let from = request.settings.provenance(Name::Launcher);
        Error::new(
            ErrorKind::Setting,
            format!("the launcher `{}` (from {from}) was not found", name.display()),
        )
        .hint("install it, or unset the setting")
    })
}

/// Cargo notices a file only when it is newer than the last run or gone, and packages keep old
/// mtimes. So the files to watch are those with a version in their names, which an upgrade removes.
fn watched(request: &Request<'_>, toolkit: &Toolkit) -> Vec<PathBuf> {
    let mut files = Vec::new();
    if toolkit.origin == Origin::Managed {
        files.push(toolkit.root.join(MARKER));
    } else {
        files.extend(toolkit.layout.header("cuda.h").into_iter().chain(toolkit.tool(Tool::Nvcc)));
        let requested = request.components(toolkit.release());
        let libraries =
            toolkit.libraries.iter().filter(|(component, _)| requested.contains(component));
        files.extend(libraries.map(|(_, file)| driver::versioned_file(file)));
    }
    for (_, prefix) in &toolkit.supplements {
        files.extend(prefix.ancestors().map(|dir| dir.join(MARKER)).find(|file| file.exists()));
    }
    // A path that is missing would rerun the script on every build.
    files.retain(|file| file.exists());
    files.extend(request.driver_files());
    files
}

impl Request<'_> {
    /// The files whose change or removal means that the machine has another driver.
    pub fn driver_files(&self) -> Vec<PathBuf> {
        if self.ignores_machine() {
            return Vec::new();
        }
        let probe = &self.probe;
        let tried = probe
            .problems
            .iter()
            .map(|problem| &problem.path)
            .chain(probe.driver.iter().map(|driver| &driver.path));
        let mut files = Vec::from_iter(
            tried.filter(|path| path.is_absolute()).map(|path| driver::versioned_file(path)),
        );
        // Installing any library rewrites the loader's cache.
        files.extend(probe.driver.is_none().then(|| self.env.system().path("/etc/ld.so.cache")));
        files.retain(|file| file.exists());
        // A missing path reruns the script on every build. That is just what a driver that timed out
        // needs, since it may only have been slow.
        let hung = probe.problems.iter().filter(|problem| matches!(problem.fault, Fault::Hung(_)));
        files.extend(hung.map(|problem| problem.path.with_file_name("cuda-platform-asks-again")));
        files
    }
}
