//! The variables through which other tools and crates look for CUDA.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use cuda_platform_build::{Error, ErrorKind, Origin, Result, Tool, Toolkit};
use cuda_platform_core::nvcc_args::PREPEND_FLAGS;
use cuda_platform_core::{list, process};
use cuda_platform_select::{FILE_VARIABLE, NAMING_VARIABLES, Name, Provenance, ToolkitSource};

use super::Setup;
use crate::view;

pub type Variables = BTreeMap<String, OsString>;

const CLANG_ARGS: &str = "BINDGEN_EXTRA_CLANG_ARGS";

impl Setup<'_> {
    /// None are set in a build without CUDA.
    pub fn variables(&self) -> Result<Variables> {
        let Some(toolkit) = self.toolkit() else { return Ok(Variables::new()) };
        let mut variables = self.locations(toolkit)?;
        variables.extend(self.archs());
        variables.extend(self.search_paths(toolkit)?);
        variables.extend(self.for_bindgen());
        variables.extend(self.for_cmakes_linker().unwrap_or_default());
        variables.extend(self.host_flags(toolkit));
        variables.extend(self.for_our_scripts());
        // cudaforge would use half of the cores. The front keeps to cargo's job slots anyway.
        let cores = std::thread::available_parallelism().ok();
        let threads = "CUDAFORGE_THREADS";
        let cores = cores.filter(|_| self.request.env.unwatched(threads).is_none());
        variables.extend(cores.map(|cores| (threads.to_owned(), cores.to_string().into())));
        for (name, value) in self.build.crates.iter().flat_map(|needs| &needs.env) {
            variables.insert(name.clone(), self.expand(value).into());
        }
        Ok(variables)
    }

    /// `text` from a crate's row, with its placeholders filled.
    pub fn expand(&self, text: &str) -> String {
        let Some(toolkit) = self.toolkit() else { return text.to_owned() };
        let release = toolkit.version().release;
        let archs: std::collections::BTreeSet<_> =
            self.selection.targets.iter().map(|target| target.code.arch()).collect();
        text.replace("{major}", &release.major.to_string())
            .replace("{minor}", &release.minor.to_string())
            .replace("{archs}", &list(archs).replace(' ', ""))
            .replace("{root}", &self.root(toolkit).to_string_lossy())
    }

    /// The directory that other tools are to take for the toolkit's.
    fn root<'a>(&'a self, toolkit: &'a Toolkit) -> &'a Path {
        self.front.as_ref().map_or(toolkit.root(), |view| view.root())
    }

    /// The variables that name the toolkit and the compilers.
    fn locations(&self, toolkit: &Toolkit) -> Result<Variables> {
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
        set("CUDA_LIBRARY_PATH", self.plain.as_ref().map_or(root, |view| view.root()));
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

    /// Gives other tools' nvcc the arguments that it needs for this host compiler.
    fn host_flags(&self, toolkit: &Toolkit) -> Option<(String, OsString)> {
        let host = self.selection.host_compiler.as_ref()?;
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
        // Our own builds read two of these as well, and must not be narrowed by them.
        let ours = match self.request.settings.provenance(Name::Archs) {
            Provenance::Default => Some("native".to_owned()),
            Provenance::Variable(_) => Some(list(&self.selection.targets)),
            Provenance::File(_) | Provenance::Feature(..) => None,
        };
        // ggml sets its own list before CMake reads CUDAARCHS, but its crates forward `CMAKE_*`.
        let all = [
            ("CUDAARCHS".to_owned(), Some(for_cmake.clone())),
            ("CMAKE_CUDA_ARCHITECTURES".to_owned(), Some(for_cmake)),
            (
                "CUDA_COMPUTE_CAP".to_owned(),
                self.single_arch().oldest().map(|arch| arch.to_string()),
            ),
            (Name::Archs.variable(), ours),
        ];
        let mut variables: Variables =
            all.into_iter().filter_map(|(name, value)| Some((name, value?.into()))).collect();
        // The variable that the architectures came from keeps the user's spelling.
        if let Provenance::Variable(name) = self.request.settings.provenance(Name::Archs) {
            variables.extend(self.request.env.unwatched(&name).map(|value| (name, value.into())));
        }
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

    /// The lists of directories, each with the toolkit's ahead of what it has now.
    fn search_paths(&self, toolkit: &Toolkit) -> Result<Variables> {
        let Self { request, front, .. } = self;
        let nvcc = toolkit.tool(Tool::Nvcc)?;
        // Moving `/usr/bin` to the front would change which of every other program is run.
        let front = front.as_ref().map(view::View::nvcc);
        let first = request.env.which_all("nvcc").find(|found| Some(found) != front.as_ref());
        let real = Some(&nvcc).filter(|nvcc| first.as_ref() != Some(nvcc));
        let bin: Vec<PathBuf> =
            front.iter().chain(real).filter_map(|nvcc| nvcc.parent()).map(Path::to_owned).collect();
        let include = toolkit.include_dirs().iter().filter(|dir| !dir.starts_with("/usr/include"));
        let include = include.cloned().collect();
        let lists = match (request.is_cross(), request.platform.is_windows()) {
            (true, _) => vec![("PATH", bin)],
            (false, true) => vec![
                ("PATH", [bin, self.run_dirs()].concat()),
                ("LIB", self.run_dirs()),
                ("INCLUDE", include),
            ],
            (false, false) => vec![
                ("PATH", bin),
                ("LD_LIBRARY_PATH", self.run_dirs()),
                ("LIBRARY_PATH", self.link_dirs()),
                ("CPATH", include),
            ],
        };
        let joined = |(name, first): (&str, Vec<PathBuf>)| {
            // An empty value is taken for unset, since an empty entry would mean the current folder.
            let now = self.build.search_path(name).into_iter().flat_map(std::env::split_paths);
            let rest = now.filter(|dir| !first.contains(dir));
            let value =
                std::env::join_paths(first.iter().cloned().chain(rest)).map_err(|cause| {
                    let root = toolkit.root().display();
                    Error::new(ErrorKind::Input, format!("{root} cannot be put in {name}: {cause}"))
                        .hint("move the toolkit, or set CUDA_PLATFORM_HOME to another folder")
                        .caused_by(cause)
                })?;
            Ok((name.to_owned(), value))
        };
        lists.into_iter().filter(|(_, first)| !first.is_empty()).map(joined).collect()
    }
}
