//! The entry point, and the handle that a build script works with.

use std::path::PathBuf;
use std::sync::OnceLock;

use cuda_platform_core::platform::Platform;
use cuda_platform_core::{Code, Component, Linkage, Origin};
use cuda_platform_select::{
    Env, FILE_VARIABLE, Installer, Libclang, Pin, Selection, Settings, Store, Toolkit, UnreadFile,
};

use crate::cargo::directive::{self, Directive};
use crate::cargo::{cfgs, decision, link, metadata, outputs};
#[cfg(feature = "kernels")]
use crate::kernels::{Pipeline, Route};
use crate::{Error, ErrorKind, Result, features};

/// Chooses the toolkit for this build, installs it if need be, and tells cargo about it.
///
/// A crate that depends on `cuda-platform` gets the choice that crate made; any other makes the
/// same choice itself. The calling crate can then use:
///
/// | Name | Meaning |
/// |---|---|
/// | `env!("CUDA_PLATFORM_TAG")` | `13.0`, or `none` |
/// | `env!("CUDA_PLATFORM_ORIGIN")` | `local`, `managed` or `none` |
/// | `cfg(cuda)` | There is a toolkit |
/// | `cfg(cuda_local)` | It was on the machine already |
/// | `cfg(cuda_at_least = "12.4")` | It is that release or a later one |
/// | `cfg(cuda_has = "cudnn")` | It has that [`Component`] |
///
/// ```no_run
/// let cuda = cuda_platform_build::configure()?;
/// cuda.require(">=12.4")?;
/// # Ok::<(), cuda_platform_build::Error>(())
/// ```
///
/// # Errors
///
/// If a setting is not valid, or no toolkit fits. The message lists each candidate and why it lost.
pub fn configure() -> Result<Cuda> {
    // This comes first, since the choice may fail for want of those settings.
    directive::print(&unread_settings(&Env::current()))?;
    let cuda = Cuda::new()?;
    let notes = cuda.selection.notes.iter().map(|note| Directive::Warning(note.to_string()));
    directive::print(&notes.collect::<Vec<_>>())?;
    Ok(cuda)
}

/// Starts a set of kernels, and calls [`configure`] only if they must be compiled.
///
/// With [`prebuilt`](crate::Kernels::prebuilt) images that suit it, a build then downloads nothing
/// and needs no C++ compiler. It has `cfg(cuda)`, and none of the other names that [`configure`] sets.
///
/// ```no_run
/// cuda_platform_build::kernels().dir("kernels").prebuilt("prebuilt").fatbin()?;
/// # Ok::<(), cuda_platform_build::Error>(())
/// ```
#[cfg(feature = "kernels")]
pub fn kernels() -> crate::Kernels<'static> {
    let configure_once = || {
        let cuda = Script::start(&Env::current()).configured.get_or_init(configure);
        cuda.as_ref().map(Cuda::pipeline).map_err(Error::clone)
    };
    let shared = &Script::start(&Env::current()).kernels;
    crate::Kernels::new(Route::Deferred { shared, configure: configure_once })
}

/// The warning for a settings file of the calling crate or its workspace that nothing points to.
fn unread_settings(env: &Env) -> Vec<Directive> {
    let dir =
        env.unwatched("CARGO_MANIFEST_DIR").filter(|_| env.unwatched(FILE_VARIABLE).is_none());
    let Some(unread) = dir.and_then(|dir| UnreadFile::above(dir.as_ref())) else {
        return Vec::new();
    };
    vec![Directive::Warning(unread.to_string()), Directive::RerunIfChanged(unread.path())]
}

/// The CUDA of one build, from [`configure`].
///
/// In a build without CUDA every method succeeds and does nothing, except where it says otherwise.
#[derive(Debug)]
pub struct Cuda {
    pub(crate) selection: Selection,
    pub(crate) env: Env,
    #[cfg_attr(not(feature = "kernels"), expect(dead_code))]
    script: &'static Script,
}

/// The state of this run of a build script. It is no part of [`Cuda`], since a script may call
/// [`configure`] again after it has built something.
#[derive(Default)]
struct Script {
    #[cfg(feature = "kernels")]
    kernels: crate::kernels::SharedState,
    /// What [`kernels()`] has had to configure.
    #[cfg(feature = "kernels")]
    configured: OnceLock<Result<Cuda>>,
}

// A derived one would never end, since the `Cuda` in it refers to it.
impl std::fmt::Debug for Script {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Script").finish_non_exhaustive()
    }
}

impl Script {
    /// The first call removes what the script's last run left in `OUT_DIR`.
    fn start(env: &Env) -> &'static Self {
        static SCRIPT: OnceLock<Script> = OnceLock::new();
        SCRIPT.get_or_init(|| {
            env.unwatched("OUT_DIR").inspect(|out_dir| outputs::remove_stale(out_dir.as_ref()));
            Self::default()
        })
    }
}

// For the other crates of cuda-platform.
#[doc(hidden)]
impl Cuda {
    fn new() -> Result<Self> {
        let env = Env::current();
        let script = Script::start(&env);
        let selection = decision::for_script(&env)?;
        let mut directives = cfgs::directives(&selection);
        if let Some(toolkit) = &selection.toolkit {
            directives.extend(link::search(toolkit));
            if toolkit.origin() == Origin::Managed {
                Store::hold(toolkit.root());
            }
            selection
                .host_compiler
                .iter()
                .flat_map(|it| &it.managed_dir)
                .for_each(|dir| Store::hold(dir));
        }
        directives.extend(selection.watched.iter().cloned().map(Directive::RerunIfChanged));
        // A script that watches nothing is rerun for every edit in its crate, so one variable is
        // always watched.
        env.get(FILE_VARIABLE);
        let cuda = Self { selection, env, script };
        cuda.emit(directives)?;
        Ok(cuda)
    }

    /// [`configure`] for our own scripts, which pass the selection on to their dependents.
    pub fn forward() -> Result<Self> {
        let cuda = Self::new()?;
        directive::print(&[Directive::Metadata(metadata::KEY, cuda.selection.encode()?)])?;
        Ok(cuda)
    }

    pub fn selection(&self) -> &Selection {
        &self.selection
    }

    pub fn env(&self) -> &Env {
        &self.env
    }

    /// Prints `directives`, and asks for a rerun when any variable read so far changes.
    pub fn emit(&self, directives: Vec<Directive>) -> Result<()> {
        directive::print_and_watch(directives, &self.env)
    }

    pub fn out_dir(&self) -> Result<PathBuf> {
        self.env.from_cargo("OUT_DIR").map(PathBuf::from)
    }
}

impl Cuda {
    /// The chosen toolkit; `None` in a build without CUDA.
    ///
    /// ```no_run
    /// let cuda = cuda_platform_build::configure()?;
    /// if let Some(toolkit) = cuda.toolkit() {
    ///     cc::Build::new().includes(toolkit.include_dirs()).file("src/host.c").compile("host");
    /// }
    /// # Ok::<(), cuda_platform_build::Error>(())
    /// ```
    pub fn toolkit(&self) -> Option<&Toolkit> {
        self.selection.toolkit.as_ref()
    }

    /// Starts a set of kernels that are compiled with the same options.
    #[cfg(feature = "kernels")]
    pub fn kernels(&self) -> crate::Kernels<'_> {
        crate::Kernels::new(Route::Configured(self.pipeline()))
    }

    #[cfg(feature = "kernels")]
    fn pipeline(&self) -> Pipeline<'_> {
        Pipeline { selection: &self.selection, env: &self.env, shared: &self.script.kernels }
    }

    /// Whether there is a toolkit and it has `component`.
    pub fn has(&self, component: Component) -> bool {
        self.toolkit().is_some_and(|toolkit| toolkit.has(component))
    }

    /// The architectures that the `archs` setting expands to with this toolkit.
    pub fn archs(&self) -> Vec<Code> {
        self.selection.targets.iter().map(|target| target.code).collect()
    }

    /// Checks the toolkit's version against `requirement`, written as the `version` setting is.
    ///
    /// It does not affect which toolkit is chosen, because all crates of a build share one.
    ///
    /// # Errors
    ///
    /// If the version does not match. The hint gives the setting that would.
    pub fn require(&self, requirement: &str) -> Result<()> {
        let pin: Pin = requirement.parse().map_err(|why| {
            Error::new(ErrorKind::Input, format!("`require` cannot use its argument: {why}"))
                .hint("write it like \">=12.4\"")
        })?;
        let Some(toolkit) = self.toolkit().filter(|toolkit| !pin.matches(toolkit.version())) else {
            return Ok(());
        };
        let package = self.env.unwatched("CARGO_PKG_NAME").unwrap_or_default().display();
        let message = format!(
            "{package} needs CUDA {pin}, but the build chose {} at {}",
            toolkit.version(),
            toolkit.root().display()
        );
        Err(Error::new(ErrorKind::Unsupported, message)
            .hint(format!("set CUDA_PLATFORM_VERSION=\"{pin}\"")))
    }

    /// Links the shared `library`, those it needs and cudart, for C or C++ code that calls it.
    ///
    /// `library` is a component's name, such as `cublas`, or `cuda` for the driver. Code that only
    /// calls through `cuda_platform::sys` needs no linking. Outside of `cargo run` and `cargo test`
    /// the program must be able to find the library: see [`Cuda::emit_rpath`].
    ///
    /// ```no_run
    /// let cuda = cuda_platform_build::configure()?;
    /// cuda.link("cublas")?;
    /// cuda.emit_rpath()?;
    /// # Ok::<(), cuda_platform_build::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the name is unknown or the toolkit lacks the library.
    pub fn link(&self, library: &str) -> Result<()> {
        self.link_as(library, Linkage::Shared)
    }

    /// As [`Cuda::link`], with the static forms of the library and those it needs.
    ///
    /// # Errors
    ///
    /// Also if the toolkit has no static form, as wheels do not.
    pub fn link_static(&self, library: &str) -> Result<()> {
        self.link_as(library, Linkage::Static)
    }

    fn link_as(&self, library: &str, linkage: Linkage) -> Result<()> {
        let component = if library == "cuda" { Ok(Component::Driver) } else { library.parse() };
        let component = component
            .map_err(|error| Error::new(ErrorKind::Input, format!("cannot link: {error}")))?;
        self.emit(link::library(&self.selection, &self.env, component, linkage)?)
    }

    /// Lets this crate's programs find linked libraries beside themselves or in the toolkit.
    ///
    /// Cargo does not pass a run path on to dependents, so call this in the crate that has the
    /// program. It does nothing for Windows.
    ///
    /// # Errors
    ///
    /// If a folder's name cannot be passed to cargo.
    pub fn emit_rpath(&self) -> Result<()> {
        self.toolkit().map_or(Ok(()), |toolkit| self.emit(link::rpath(toolkit)))
    }

    /// The libclang file for your own call to bindgen, to be put in `LIBCLANG_PATH`.
    ///
    /// It is the system's, or else one that is installed in the store, even in a build without
    /// CUDA.
    ///
    /// # Errors
    ///
    /// If there is none and no channel can supply one. The hint gives the system's install command.
    pub fn libclang(&self) -> Result<PathBuf> {
        let env = &self.env;
        let settings = &Settings::read(env, features::compiled().source)?;
        let host = Platform::from_triple(&env.from_cargo("HOST")?.to_string_lossy());
        let installer = Installer { env, settings, host: host.map(|host| host.on(&env.system())) };
        let found = Libclang::obtain(&installer, &|_| {})?;
        self.emit(Vec::new())?;
        Ok(found)
    }
}
