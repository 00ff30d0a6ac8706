//! Lazy libraries: objects that a linker finds under the name of one of CUDA's libraries, and that
//! open the real one at its first call.
//!
//! A program that is linked to the real library does not start without it, and pays for loading it
//! whether it calls it or not. Wheels have nothing at all to link for the driver's two.

mod functions;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use cuda_platform_build::{Component, Error, ErrorKind, Result, Toolkit};
use cuda_platform_core::layout::{entries, parts, sublibraries};
use cuda_platform_core::platform::Platform;
use cuda_platform_core::table::Status;
use cuda_platform_core::{Release, driver, files, process};
use cuda_platform_select::{Context, Env, HostCompiler};

use self::functions::Failure;
use crate::binary;
use crate::libraries::c_string;

pub const SOURCES: [(&str, &str); 2] =
    [("library.c", include_str!("library.c")), ("trampoline.h", include_str!("trampoline.h"))];

/// The headers that declare the driver's functions. Wheels lack some.
const DRIVER_HEADERS: [&str; 4] = ["cuda.h", "cudaEGL.h", "cudaGL.h", "cudaVDPAU.h"];

/// The driver's functions whose header is in a package of its own.
const PROFILER_FUNCTIONS: [&str; 2] = ["cuProfilerStart", "cuProfilerStop"];

/// Whether there are trampolines for the processor of `platform`.
pub fn exists_for(platform: Platform) -> bool {
    matches!(platform, Platform::LinuxX86_64 | Platform::LinuxSbsa | Platform::LinuxTegra)
}

/// The text of a linker script that stands for `input`, which calls the `system`'s libraries.
pub fn script(input: &str, system: &str, compiler: &HostCompiler) -> String {
    // From 2.34 on they are part of libc. zig cannot find them for a script.
    let are_apart = compiler.glibc.is_none_or(|glibc| glibc < Release::new(2, 34));
    if are_apart { format!("INPUT({input} {system})\n") } else { format!("INPUT({input})\n") }
}

#[derive(Clone, Debug)]
pub struct LazyLibrary {
    component: Component,
    status: &'static Status,
    /// What follows `-l`.
    pub stem: &'static str,
    /// The real library. The driver's two have only a name.
    file: PathBuf,
    opened_first: Vec<PathBuf>,
    /// The folder in which programs look for it, if it is not beside them.
    folder: Option<PathBuf>,
}

impl LazyLibrary {
    fn new(component: Component, stem: &'static str, file: PathBuf) -> Option<Self> {
        let status = component.row().api.as_ref()?.status.as_ref()?;
        Some(Self { component, status, stem, file, opened_first: Vec::new(), folder: None })
    }

    /// Those that come with the driver, and that `toolkit` has the headers of.
    pub fn of_driver(toolkit: &Toolkit) -> Vec<Self> {
        let nvml = toolkit.layout().header("nvml.h").map(|_| (Component::Nvml, "nvidia-ml"));
        let new = |(component, stem)| Self::new(component, stem, format!("lib{stem}.so.1").into());
        [(Component::Driver, "cuda")].into_iter().chain(nvml).filter_map(new).collect()
    }

    /// Those of `toolkit`, to be looked for in `folder`. cudart is not among them, since kernels
    /// register with it before `main`.
    pub fn of_toolkit(toolkit: &Toolkit, folder: Option<&Path>) -> Vec<Self> {
        let files_of = |component: Component| {
            let (library, file) =
                component.row().library.as_ref().zip(toolkit.library(component))?;
            let before = library.sublibraries.map(|_| sublibraries(library, file));
            Some([before.unwrap_or_default(), vec![file.to_owned()]].concat())
        };
        let mut all = Vec::new();
        for &component in toolkit.components().iter().filter(|it| **it != Component::Runtime) {
            let row = component.row();
            let Some((library, file)) = row.library.as_ref().zip(toolkit.library(component)) else {
                continue;
            };
            let needs = Component::with_needs(&[component], toolkit.release());
            let needed: Vec<PathBuf> = needs.into_iter().filter_map(files_of).flatten().collect();
            let parts = library.parts.iter().copied().zip(parts(library, file));
            for (stem, file) in parts.chain([(library.stem, file.to_owned())]) {
                let opened_first = needed.iter().filter(|it| **it != file).cloned().collect();
                let lazy = Self::new(component, stem, file).filter(|lazy| lazy.file.is_file());
                all.extend(lazy.map(|lazy| Self {
                    opened_first,
                    folder: folder.map(Path::to_owned),
                    ..lazy
                }));
            }
        }
        all
    }

    /// The object's file. zig looks for it on the search path only if it is named as a library is.
    pub fn object(&self) -> String {
        format!("cuda-platform-{}.a", self.stem)
    }

    /// The text of `library.h`.
    pub fn definitions(&self) -> String {
        let name = |file: &PathBuf| c_string(file.file_name().unwrap_or_default().as_ref());
        let first: String = self.opened_first.iter().map(|file| name(file) + ",").collect();
        let Status { ty, no_library, no_symbol, within } = self.status;
        let definitions = [
            ("FILE_NAME", name(&self.file)),
            ("OPENED_FIRST", first),
            ("BUILD_FOLDER", c_string(self.folder.as_deref().unwrap_or("".as_ref()))),
            ("RESULT", within.map_or(*ty, |(holder, _)| holder).to_owned()),
            ("NO_LIBRARY", (*no_library).to_owned()),
            ("NO_FUNCTION", (*no_symbol).to_owned()),
            ("IS_DRIVER", u8::from(self.component == Component::Driver).to_string()),
            ("IS_NVML", u8::from(self.file == Path::new(driver::NVML)).to_string()),
        ];
        let lines = definitions.map(|(name, value)| format!("#define {name} {value}\n"));
        format!("#include <{}>\n{}", self.component.row().headers[0], lines.concat())
    }

    /// Compiles the object into `dir`.
    pub fn compile(
        &self,
        dir: &Path,
        toolkit: &Toolkit,
        compiler: &HostCompiler,
        env: &Env,
    ) -> Result<()> {
        let line = |(name, failure): (String, Failure)| {
            format!("FUNCTION({name}, {})\n", failure.macro_name())
        };
        let functions: String = self.functions(toolkit)?.into_iter().map(line).collect();
        let (scratch, definitions) = (files::scratch_in(dir)?, self.definitions());
        for (name, text) in
            SOURCES.into_iter().chain([("functions.h", &*functions), ("library.h", &*definitions)])
        {
            files::write_atomic(&scratch.path().join(name), text)?;
        }
        let mut command = env.command(&compiler.path);
        command.current_dir(scratch.path()).args(["-x", "c", "-std=gnu11", "-O1", "-w", "-fPIC"]);
        for dir in toolkit.include_dirs().iter().filter(|dir| !dir.ends_with("usr/include")) {
            command.arg("-I").arg(dir);
        }
        command.args(["-c", SOURCES[0].0, "-o", "object"]);
        process::ask(command).map_err(|why| {
            let message = format!("{compiler} cannot compile what `-l{}` links: {why}", self.stem);
            Error::new(ErrorKind::Compile, message)
                .hint("install its C compiler too, or name another in CUDA_PLATFORM_HOST_COMPILER")
        })?;
        let object = dir.join(self.object());
        fs::rename(scratch.path().join("object"), &object).cannot("write", &object)
    }

    fn functions(&self, toolkit: &Toolkit) -> Result<BTreeMap<String, Failure>> {
        let mut text = String::new();
        for header in self.headers(toolkit) {
            text += &String::from_utf8_lossy(&fs::read(&header).cannot("read", &header)?);
        }
        if self.component == Component::Driver {
            let names = functions::of_driver(&text).into_iter();
            let names = names.chain(PROFILER_FUNCTIONS.map(str::to_owned));
            return Ok(names.map(|name| (name, Failure::GivesStatus)).collect());
        }
        let returned = self.status.within.map_or(self.status.ty, |(holder, _)| holder);
        let declared = functions::declared(&text, returned);
        let names = match self.component {
            Component::Nvml => declared.keys().cloned().collect(),
            _ => binary::exported_functions(&self.file)?,
        };
        // The libraries also export what they took from the C++ library.
        let prefix = self.component.row().api.as_ref().and_then(|api| api.prefix);
        let is_own = |name: &String| name.trim_start_matches('_').starts_with(prefix.unwrap_or(""));
        let with_failure = |name: String| {
            let failure = declared.get(&name).copied().unwrap_or_default();
            (name, failure)
        };
        Ok(names.into_iter().filter(is_own).map(with_failure).collect())
    }

    fn headers(&self, toolkit: &Toolkit) -> Vec<PathBuf> {
        if self.component == Component::Driver {
            return DRIVER_HEADERS
                .iter()
                .filter_map(|name| toolkit.layout().header(name))
                .collect();
        }
        let row = self.component.row();
        let is_own = |file: &PathBuf| {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            file.is_file() && row.header_names.split(' ').any(|start| name.starts_with(start))
        };
        let first = toolkit.layout().header(row.headers[0]);
        first.iter().flat_map(|first| entries(&first.with_file_name(""))).filter(is_own).collect()
    }
}
