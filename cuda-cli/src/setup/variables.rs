//! The variables through which other tools and crates look for CUDA.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::path::Path;

use cuda_platform_build::{Origin, Result, Tool, Toolkit};
use cuda_platform_core::nvcc_args::PREPEND_FLAGS;
use cuda_platform_core::{Arch, Capability, list, process};
use cuda_platform_select::{
    FILE_VARIABLE, GENERATED_VARIABLE, NAMING_VARIABLES, Name, Provenance, ToolkitSource,
};

use super::{SearchLists, Setup};

pub type Variables = BTreeMap<String, OsString>;

const CLANG_ARGS: &str = "BINDGEN_EXTRA_CLANG_ARGS";

impl Setup<'_> {
    /// None are set in a build without CUDA.
    pub fn variables(&self, lists: &SearchLists) -> Result<Variables> {
        let Some(toolkit) = self.toolkit() else { return Ok(Variables::new()) };
        let mut variables = self.locations()?;
        variables.extend(self.archs());
        for (name, list) in lists {
            variables.insert(name.clone(), list.added_to(self.request.env.unwatched(name))?);
        }
        variables.extend(self.for_bindgen());
        variables.extend(self.for_cmakes_linker().unwrap_or_default());
        variables.extend(self.host_flags(toolkit));
        variables.extend(self.for_our_scripts());
        // cudaforge would use half of the cores. The front keeps to cargo's job slots anyway.
        let cores = std::thread::available_parallelism().ok();
        let threads = "CUDAFORGE_THREADS";
        let cores =
            cores.filter(|_| self.has_front() && self.request.env.unwatched(threads).is_none());
        variables.extend(cores.map(|cores| (threads.to_owned(), cores.to_string().into())));
        for (name, value) in self.build.crates.iter().flat_map(|needs| &needs.env) {
            variables.insert(name.clone(), self.expand(value).into());
        }
        Ok(variables)
    }

    /// `text` from a crate's row, with its placeholders filled.
    pub fn expand(&self, text: &str) -> String {
        let root = self.toolkit().map(|toolkit| self.root(toolkit).to_string_lossy());
        self.expand_all_but_root(text).replace("{root}", root.as_deref().unwrap_or("{root}"))
    }

    pub(super) fn expand_all_but_root(&self, text: &str) -> String {
        let Some(toolkit) = self.toolkit() else { return text.to_owned() };
        let release = toolkit.version().release;
        let archs: BTreeSet<_> =
            self.selection.targets.iter().map(|target| target.code.arch()).collect();
        let dotted = |it: Capability| format!("{}.{}", it.major, it.minor);
        let capabilities =
            BTreeSet::from_iter(archs.iter().map(|arch| arch.capability)).into_iter().map(dotted);
        let oldest = self.single_arch().oldest().map(|arch| Arch::from(arch.capability));
        text.replace("{major}", &release.major.to_string())
            .replace("{minor}", &release.minor.to_string())
            .replace("{archs}", &list(&archs).replace(' ', ""))
            .replace("{capabilities}", &list(capabilities).replace(' ', ""))
            .replace("{oldest}", &list(oldest))
    }

    /// The directory that other tools are to take for the toolkit's.
    fn root<'a>(&'a self, toolkit: &'a Toolkit) -> &'a Path {
        self.front.as_ref().map_or(toolkit.root(), |view| view.root())
    }

    /// The variables that name the toolkit and the compilers.
    pub(super) fn locations(&self) -> Result<Variables> {
        let Some(toolkit) = self.toolkit() else { return Ok(Variables::new()) };
        let root = self.root(toolkit);
        let nvcc =
            self.front.as_ref().map_or_else(|| toolkit.tool(Tool::Nvcc), |v| Ok(v.nvcc()))?;
        let mut variables = Variables::new();
        let mut set =
            |name: &str, path: &Path| drop(variables.insert(name.to_owned(), path.into()));
        for name in NAMING_VARIABLES.into_iter().chain(["CUDAToolkit_ROOT"]) {
            set(name, if matches!(name, "NVCC" | "CUDACXX") { &nvcc } else { root });
        }
        // find_cuda_helper, which cust and llama-cpp-sys-2 use, takes this for a root with `lib64`.
        let for_linker = self.lazy.as_ref().or(self.plain.as_ref());
        set("CUDA_LIBRARY_PATH", for_linker.map_or(root, |view| view.root()));
        for row in toolkit.components().iter().map(|component| component.row()) {
            let beside = toolkit.supplements().iter().find(|(of, _)| *of == row.component);
            let is_inside = toolkit.origin() == Origin::Managed && !row.is_separable;
            let prefix = beside.map(|(_, dir)| dir.as_path()).or(is_inside.then(|| toolkit.root()));
            if let (Some(addon), Some(prefix)) = (&row.addon, prefix) {
                addon.variables.iter().for_each(|name| set(name, prefix));
            }
        }
        if let Some(compiler) = &self.selection.host_compiler {
            Name::HostCompiler.other_variables().iter().for_each(|name| set(name, &compiler.path));
        }
        Ok(variables)
    }

    /// Gives the real nvcc the arguments that it needs for this host compiler. The front has them.
    fn host_flags(&self, toolkit: &Toolkit) -> Option<(String, OsString)> {
        let host = self.selection.host_compiler.as_ref().filter(|_| !self.has_front())?;
        let mut needed = host.nvcc_arguments(toolkit.version().release);
        // nvcc 13.0 splits the variable at every space, escaped or not, and then fails.
        needed.retain(|argument| !argument.contains(char::is_whitespace));
        let needed = needed.join(" ");
        let own = self.request.env.unwatched(PREPEND_FLAGS).unwrap_or_default().to_string_lossy();
        let flags = format!("{needed} {}", own.trim_start_matches(&needed).trim_start());
        (!needed.is_empty()).then(|| (PREPEND_FLAGS.to_owned(), flags.trim_end().into()))
    }

    /// The architectures, for CMake and for the crates that would otherwise ask `nvidia-smi`.
    fn archs(&self) -> Variables {
        let for_cmake = self.selection.targets.iter().map(|target| {
            let kind = if target.code.is_cubin() { "real" } else { "virtual" };
            format!("{}-{kind}", target.code.arch())
        });
        let for_cmake = for_cmake.collect::<Vec<_>>().join(";");
        let oldest = self.single_arch().oldest().map(|arch| arch.to_string());
        let mut variables = Variables::from([("CUDAARCHS".to_owned(), (&for_cmake).into())]);
        variables.extend(oldest.map(|arch| ("CUDA_COMPUTE_CAP".to_owned(), arch.into())));
        // The variable that the architectures came from keeps the user's spelling.
        let source = match self.request.settings.provenance(Name::Archs) {
            Provenance::Variable(name) => self.request.env.unwatched(&name).map(|it| (name, it)),
            _ => None,
        };
        variables.retain(|name, _| source.as_ref().is_none_or(|(source, _)| source != name));
        // Our own builds read those two as well, and must not be narrowed by them.
        let words = variables.iter().map(|(name, value)| format!("{name}={}", value.display()));
        let generated = Vec::from_iter(words).join(" ");
        variables.insert(GENERATED_VARIABLE.to_owned(), generated.into());
        variables.extend(source.map(|(name, value)| (name, value.into())));
        // ggml sets its own list before CMake reads CUDAARCHS, but its crates forward `CMAKE_*`.
        variables.insert("CMAKE_CUDA_ARCHITECTURES".to_owned(), for_cmake.into());
        variables
    }

    /// What keeps our own build scripts, which cannot see the graph, on the same toolkit. They find
    /// it through `CUDA_HOME`, as a local toolkit, which `source = managed` would rule out.
    fn for_our_scripts(&self) -> Variables {
        let settings = &self.request.settings;
        let mut variables = Variables::new();
        variables
            .extend(settings.file.as_ref().map(|file| (FILE_VARIABLE.to_owned(), file.into())));
        if settings.source == ToolkitSource::Managed {
            variables.insert(Name::Source.variable(), ToolkitSource::Auto.to_string().into());
        }
        variables
    }

    /// The libclang that we install has no `stddef.h` or `stdbool.h`, and neither have some of the
    /// system's. The host compiler's serve, and come last so that clang's own win where they exist.
    fn for_bindgen(&self) -> Variables {
        let Some(libclang) = &self.libclang else { return Variables::new() };
        let env = self.request.env;
        let builtin = self.selection.host_compiler.as_ref().and_then(|compiler| {
            let mut command = env.command(&compiler.path);
            command.arg("-print-file-name=include");
            let dir = process::ask(command).ok()?;
            let flag = format!("-idirafter{}", dir.trim());
            Path::new(dir.trim())
                .is_absolute()
                .then(|| shlex::try_quote(&flag).ok().map(String::from))?
        });
        let mut variables = Variables::from([("LIBCLANG_PATH".to_owned(), libclang.into())]);
        if let Some(flag) = builtin {
            let own = env.unwatched(CLANG_ARGS).map(OsStr::to_string_lossy).unwrap_or_default();
            let args = format!("{} {flag}", own.trim_end_matches(&flag).trim_end());
            variables.insert(CLANG_ARGS.to_owned(), args.trim_start().into());
        }
        variables
    }
}
