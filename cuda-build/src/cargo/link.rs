//! Linking against the chosen toolkit's libraries, and no others.
//!
//! `-l cublas` takes the first file of that name in any crate's search folders, and wheels have no
//! such name at all. So each library gets a link with a name of our own in `OUT_DIR`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use cuda_platform_core::layout::{parts, sublibraries};
use cuda_platform_core::{Component, Linkage, driver, files};
use cuda_platform_select::{Env, Selection, is_mingw};

use super::directive::{Directive, path_text};
use super::{device_link, loader_path};
use crate::{Error, ErrorKind, Result, Toolkit};

/// The search folders for other crates' `-l` lines, with the stubs last.
pub fn search(toolkit: &Toolkit) -> Vec<Directive> {
    toolkit.own_lib_dirs().cloned().chain(toolkit.stub_dirs()).map(Directive::LinkSearch).collect()
}

/// The run paths with which the calling crate's programs find shared libraries.
pub fn rpath(toolkit: &Toolkit) -> Vec<Directive> {
    if toolkit.layout().platform.is_windows() {
        return Vec::new();
    }
    // Unlike `-Wl,`, `-Xlinker` does not split a path at its commas. The older tag, RPATH, also
    // serves the libraries' own dependencies, and is not overridden by LD_LIBRARY_PATH.
    let (mut args, mut warnings) = (vec!["-Xlinker", "--disable-new-dtags"], Vec::new());
    let beside_program = ["$ORIGIN", "$ORIGIN/lib"].map(Ok);
    for dir in beside_program.into_iter().chain(toolkit.own_lib_dirs().map(|dir| run_path(dir))) {
        match dir {
            Ok(dir) => args.extend(["-Xlinker", "-rpath", "-Xlinker", dir]),
            // The program still runs under cargo, and in a bundle.
            Err(error) => warnings.push(Directive::Warning(error.to_string())),
        }
    }
    args.into_iter().map(|arg| Directive::LinkArg(arg.to_owned())).chain(warnings).collect()
}

/// `dir` as a run path, which has no way to escape what the loader interprets.
pub fn run_path(dir: &Path) -> Result<&str> {
    let text = path_text(dir)?;
    let tokens = [":", "$ORIGIN", "$LIB", "$PLATFORM", "${"];
    match tokens.into_iter().find(|token| text.contains(token)) {
        None => Ok(text),
        Some(token) => {
            let message = format!("{text} cannot be a run path: the loader interprets `{token}`");
            Err(Error::new(ErrorKind::Input, message)
                .hint("move the toolkit, or set CUDA_PLATFORM_HOME to another folder"))
        }
    }
}

/// The directives that link `component` and what it needs, in the linker's order.
///
/// cudart is always linked as the selection says, since a program must have one copy.
pub fn library(
    selection: &Selection,
    env: &Env,
    component: Component,
    linkage: Linkage,
) -> Result<Vec<Directive>> {
    if component.row().api.is_none() {
        return Err(Error::new(
            ErrorKind::Input,
            format!("cannot link {component}, which is not a library"),
        )
        .hint("name a library, such as `cublas`"));
    }
    let Some(toolkit) = &selection.toolkit else { return Ok(Vec::new()) };
    // glibc's static form cannot host a shared library, and every library of CUDA's opens the driver.
    if env.has_static_crt() && !toolkit.layout().platform.is_windows() {
        let message = format!(
            "cannot link {component} into a static program, which could not load the NVIDIA driver"
        );
        return Err(Error::new(ErrorKind::Unsupported, message).hint(
            "remove `-C target-feature=+crt-static` from the rustflags; the program then needs \
             only the system's C and C++ libraries",
        ));
    }
    let out_dir = Path::new(env.from_cargo("OUT_DIR")?);
    let mut linker = Linker {
        selection,
        toolkit,
        env,
        is_mingw: is_mingw(&env.from_cargo("TARGET")?.to_string_lossy()),
        dir: out_dir.join("cuda-platform-libs"),
        libraries: Vec::new(),
        loaded: Vec::new(),
    };
    let cudart = selection.cudart.unwrap_or(Linkage::Shared);
    match component {
        Component::Driver => linker.driver(selection.driver_path.as_deref())?,
        Component::Runtime => linker.link(&[Component::Runtime], cudart)?,
        Component::Nvml => linker.nvml(selection.driver_path.as_deref())?,
        _ => {
            let mut components = Component::with_needs(&[component], toolkit.release());
            if linkage == Linkage::Static {
                // A library that is opened by name is of no use as an archive.
                let needs: Vec<_> = components.iter().flat_map(|it| it.row().needs).collect();
                components.retain(|it| *it == component || needs.contains(&it));
            }
            components.reverse();
            linker.link(&components, linkage)?;
            // C++ that calls a library nearly always calls cudart too.
            linker.link(&[Component::Runtime], cudart)?;
        }
    }
    loader_path::provide(&linker.loaded, &linker.dir, out_dir, env)?;
    Ok(linker.directives())
}

struct Linker<'a> {
    selection: &'a Selection,
    toolkit: &'a Toolkit,
    env: &'a Env,
    is_mingw: bool,
    dir: PathBuf,
    libraries: Vec<String>,
    /// The shared libraries that the program needs when it runs.
    loaded: Vec<PathBuf>,
}

impl Linker<'_> {
    fn is_windows(&self) -> bool {
        self.toolkit.layout().platform.is_windows()
    }

    fn directives(&self) -> Vec<Directive> {
        let mut directives = vec![Directive::LinkSearch(self.dir.clone())];
        // Archives are named as `dylib` too. A `static` library would be copied into each crate's
        // rlib, and with a modifier such as `-bundle` rustc refuses a library that is named twice.
        let names = self.libraries.iter().map(String::as_str);
        directives.extend(names.clone().map(|name| Directive::LinkLib(format!("dylib={name}"))));
        if !self.is_windows() {
            // GNU ld needs a library after the code that calls it, which the script may compile
            // later. That only concerns the crate's own programs, and link arguments come last on
            // their linker command lines.
            directives
                .extend(names.chain(["c"]).map(|name| Directive::LinkArg(format!("-l{name}"))));
        }
        directives
    }

    /// Adds `library`, or moves it to the end, since it must follow every library that needs it.
    fn push(&mut self, library: String) {
        self.libraries.retain(|earlier| *earlier != library);
        self.libraries.push(library);
    }

    fn file(&mut self, file: &Path, name: &str) -> Result<()> {
        let name = format!("cuda_platform_{name}");
        let file_name = match file.extension().and_then(OsStr::to_str) {
            Some(extension) if self.is_windows() => format!("{name}.{extension}"),
            // zig looks for no other name for a `dylib`, and every linker knows an archive by its
            // contents.
            _ => format!("lib{name}.so"),
        };
        files::symlink(file, &self.dir.join(file_name))?;
        self.push(name);
        Ok(())
    }

    /// The file to link for one of the driver's libraries: the toolkit's import library or stub,
    /// else the one that is `installed`.
    fn of_driver(&self, import: &str, stub: &str, installed: Option<PathBuf>) -> Option<PathBuf> {
        if self.is_windows() {
            return self.toolkit.layout().library_file(import);
        }
        let stubs = self.toolkit.stub_dirs().map(|dir| dir.join(stub));
        stubs.chain(installed).find(|file| file.is_file())
    }

    fn driver(&mut self, installed: Option<&Path>) -> Result<()> {
        let toolkit = self.toolkit;
        let file = self.of_driver("cuda.lib", "libcuda.so", installed.map(Path::to_owned));
        let file = file.ok_or_else(|| {
            toolkit
                .lacks("stub of the driver to link against, and this machine has no driver")
                .hint(
                    "call the driver through `cuda_platform::sys::driver`, or set \
                     CUDA_PLATFORM_CHANNELS=conda,nvidia: wheels have no stub",
                )
        })?;
        self.file(&file, "driver")
    }

    fn nvml(&mut self, driver: Option<&Path>) -> Result<()> {
        let toolkit = self.toolkit;
        let installed = driver.map(|driver| driver.with_file_name(driver::NVML));
        let file = self.of_driver("nvml.lib", "libnvidia-ml.so", installed);
        let file = file.ok_or_else(|| {
            toolkit.lacks("stub of NVML to link against, and this machine has no NVML").hint(
                "call it through `cuda_platform::sys::nvml`, or turn on the `nvml` feature and set \
                 CUDA_PLATFORM_CHANNELS=conda,nvidia: wheels have no stub",
            )
        })?;
        self.file(&file, "nvml")
    }

    fn link(&mut self, components: &[Component], linkage: Linkage) -> Result<()> {
        let toolkit = self.toolkit;
        for &component in components {
            if !toolkit.has(component) {
                return Err(toolkit
                    .lacks(component.row().name)
                    .hint(format!("turn on the `{component}` feature of cuda-platform-build")));
            }
            let (Some(library), Some(shared)) =
                (&component.row().library, toolkit.library(component))
            else {
                continue;
            };
            if linkage == Linkage::Static {
                for part in library.parts {
                    self.archives(component, &[&[&format!("{part}_static")]])?;
                }
                self.archives(component, library.archives)?;
                continue;
            }
            for (stem, file) in library.parts.iter().zip(parts(library, shared)) {
                self.shared(stem, &file)?;
            }
            self.shared(library.stem, shared)?;
            self.loaded.extend(sublibraries(library, shared));
            self.loaded.push(shared.to_owned());
        }
        if linkage == Linkage::Static {
            let system: &[&str] = match components {
                _ if self.is_windows() => &["ws2_32"],
                // Rust that only calls cudart then links on a machine with no C++ compiler.
                [Component::Runtime] => &["pthread", "dl", "rt"],
                _ => &["stdc++", "m", "pthread", "dl", "rt"],
            };
            system.iter().for_each(|&name| self.push(name.to_owned()));
        }
        Ok(())
    }

    fn shared(&mut self, stem: &str, file: &Path) -> Result<()> {
        // MinGW links a DLL itself, and cannot link the code that MSVC put in `cudart.lib`.
        if !self.is_windows() || self.is_mingw {
            return self.file(file, stem);
        }
        let name = format!("{stem}.lib");
        let file = self.toolkit.layout().library_file(&name).ok_or_else(|| {
            let hint = "wheels have no import libraries: set CUDA_PLATFORM_CHANNELS=conda,nvidia";
            self.toolkit.lacks(&name).hint(hint)
        })?;
        self.file(&file, stem)
    }

    fn archives(&mut self, component: Component, archives: &[&[&str]]) -> Result<()> {
        let toolkit = self.toolkit;
        let platform = toolkit.layout().platform;
        if self.is_mingw {
            let message = format!("MinGW cannot link the static {component}, which is for MSVC");
            return Err(Error::new(ErrorKind::Unsupported, message)
                .hint("use `link` and the default `cudart` setting, or an -msvc target"));
        }
        for (index, names) in archives.iter().enumerate() {
            let found = names.iter().find_map(|name| {
                Some((name, toolkit.layout().library_file(&platform.archive(name))?))
            });
            match found {
                Some((name, file)) => {
                    self.file(&file, name)?;
                    if device_link::is_needed_by(name) {
                        let linked =
                            device_link::archive(self.selection, toolkit, self.env, &file)?;
                        self.file(&linked, &format!("{name}_dlink"))?;
                    }
                }
                None if component == Component::Cudnn => {
                    return Err(toolkit.lacks(&platform.archive(names[0])).hint(
                        "use `link`: from 8.3 on, cuDNN is several archives that must be linked \
                         whole, which `link_static` does not do",
                    ));
                }
                None if index == 0 => {
                    return Err(toolkit.lacks(&platform.archive(names[0])).hint(format!(
                        "link {component} as a shared library, or use a local toolkit or \
                         CUDA_PLATFORM_CHANNELS=nvidia, which have static ones"
                    )));
                }
                None => {}
            }
        }
        Ok(())
    }
}
