//! The folders in which toolkits are looked for.

use std::path::{Path, PathBuf};

use cuda_platform_core::home;
use cuda_platform_core::layout::{
    Layout, REAL_TOOLKIT_LINK, entries, newest_first, roots_in, version_in_name,
};
use cuda_platform_core::platform::Platform;

use super::{FoundBy, nvcc_prefixes};
use crate::inputs::env::Env;
use crate::inputs::request::Request;

/// The variables by which other tools are told which toolkit to use.
pub const NAMING_VARIABLES: [&str; 7] = [
    "CUDA_HOME",
    "CUDA_PATH",
    "CUDA_ROOT",
    "CUDA_TOOLKIT_ROOT_DIR",
    "CUDA_TOOLKIT_PATH",
    "NVCC",
    "CUDACXX",
];

/// The variables that name the active conda or Python environment.
pub const ACTIVATION_VARIABLES: [&str; 2] = ["CONDA_PREFIX", "VIRTUAL_ENV"];

/// CMake's variable. Nix sets it to a list with one prefix for each component.
const PREFIX_LIST: &str = "CUDAToolkit_ROOT";

pub(super) struct Place {
    pub folder: PathBuf,
    pub found_by: FoundBy,
}

pub(super) fn all(request: &Request<'_>) -> Vec<Place> {
    if let Some(root) = &request.settings.root {
        return vec![Place { folder: behind_view(root), found_by: FoundBy::Root }];
    }
    let env = request.env;
    let mut places = Vec::new();
    let mut add = |found_by, folders: &mut dyn Iterator<Item = PathBuf>| {
        places.extend(folders.map(|folder| Place { folder: behind_view(&folder), found_by }));
    };
    for variable in NAMING_VARIABLES {
        let folder = env.get(variable).map(|value| match variable {
            "NVCC" | "CUDACXX" => env.which(value).map_or(value.into(), |nvcc| prefix_of(&nvcc)),
            _ => PathBuf::from(value),
        });
        add(FoundBy::Naming(variable), &mut folder.into_iter());
    }
    add(FoundBy::Path("nvcc"), &mut env.which_all("nvcc").map(|nvcc| prefix_of(&nvcc)));
    let activated = ACTIVATION_VARIABLES.map(|variable| (variable, env.unwatched(variable)));
    for (variable, value) in activated.into_iter().chain([("NVHPC_ROOT", env.get("NVHPC_ROOT"))]) {
        add(FoundBy::Environment(variable), &mut value.map(PathBuf::from).into_iter());
    }
    add(FoundBy::Environment(PREFIX_LIST), &mut listed_prefixes(env).into_iter().take(1));
    add(FoundBy::DefaultFolder, &mut default_folders(env).into_iter());

    add(FoundBy::Path("Python"), &mut python_prefixes(request).into_iter());
    places
}

/// The prefixes under which the Python on `PATH` has packages: its own, then the user's.
fn python_prefixes(request: &Request<'_>) -> Vec<PathBuf> {
    let env = request.env;
    // The path is not resolved, because a virtual environment's Python is a link to the system's.
    let dir_of = |name: &str| Some(env.which(name)?.parent()?.to_owned());
    if request.host.is_some_and(Platform::is_windows) {
        // `python3.exe` is usually the Microsoft Store's placeholder. Only a virtual environment
        // keeps `python.exe` in a directory below its prefix.
        let own = dir_of("python.exe")
            .map(|dir| if dir.ends_with("Scripts") { dir.with_file_name("") } else { dir });
        // `pip install --user` has a directory for each version, such as `Python312`.
        let user = env.unwatched("APPDATA").map(|dir| entries(&Path::new(dir).join("Python")));
        let mut user = user.unwrap_or_default();
        user.sort_by_key(|dir| std::cmp::Reverse((dir.as_os_str().len(), dir.clone())));
        return own.into_iter().chain(user.iter().map(|dir| dir.join("site-packages"))).collect();
    }
    let own = dir_of("python3").or_else(|| dir_of("python")).map(|bin| bin.with_file_name(""));
    let user = home::user_folder(&|name| env.unwatched(name).map(Into::into));
    let system = env.system();
    let personal = own.into_iter().chain(user.map(|home| home.join(".local")));
    personal.filter(|_| system.is_real()).chain([system.path("/usr/local")]).collect()
}

/// The prefix that `nvcc` is installed under, with a link to it followed.
fn prefix_of(nvcc: &Path) -> PathBuf {
    let above = |nvcc: &Path| nvcc.ancestors().nth(2).unwrap_or(nvcc).to_owned();
    // A link to a launcher such as ccache is not followed.
    let real = nvcc
        .is_symlink()
        .then(|| nvcc.canonicalize().ok())
        .flatten()
        .filter(|real| real.file_name() == nvcc.file_name());
    above(real.as_deref().unwrap_or(nvcc))
}

fn listed_prefixes(env: &Env) -> Vec<PathBuf> {
    let list = env.get(PREFIX_LIST).and_then(|list| list.to_str()).unwrap_or_default();
    list.split(';').filter(|prefix| !prefix.is_empty()).map(PathBuf::from).collect()
}

fn default_folders(env: &Env) -> Vec<PathBuf> {
    let system = env.system();
    let named_cuda = |parent: &str| {
        let mut folders = entries(&system.path(parent));
        folders.retain(|path| {
            path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("cuda-"))
        });
        folders.retain(|path| version_in_name(path).is_some());
        newest_first(folders)
    };
    let mut folders = vec![system.path("/usr/local/cuda"), system.path("/opt/cuda")];
    folders.extend(named_cuda("/usr/local"));
    folders.extend(named_cuda("/opt"));
    if let Some(programs) = env.unwatched("ProgramFiles") {
        folders.extend(newest_first(entries(
            &Path::new(programs).join("NVIDIA GPU Computing Toolkit/CUDA"),
        )));
    }
    for platform in entries(&system.path("/opt/nvidia/hpc_sdk")) {
        folders.extend(newest_first(entries(&platform)));
    }
    folders.push(system.path("/usr"));
    folders
}

impl Place {
    /// Whether the user pointed at this folder, so that the lack of a toolkit there should be
    /// reported.
    pub fn is_expected(&self) -> bool {
        match self.found_by {
            FoundBy::Root | FoundBy::Naming(_) | FoundBy::Path("nvcc") => true,
            FoundBy::DefaultFolder => {
                self.folder.is_dir()
                    && self
                        .folder
                        .file_name()
                        .is_some_and(|name| name.to_string_lossy().starts_with("cuda"))
            }
            FoundBy::Environment(_) | FoundBy::Path(_) => false,
        }
    }

    /// The root and layout of each install here that has `cuda.h`.
    pub fn installs(&self, request: &Request<'_>) -> Vec<(PathBuf, Layout)> {
        if !self.folder.is_absolute() || !self.folder.is_dir() {
            return Vec::new();
        }
        let has_header = |(_, layout): &(PathBuf, Layout)| layout.header("cuda.h").is_some();
        let in_folder = |folder: &Path| -> Vec<(PathBuf, Layout)> {
            let laid_out = roots_in(folder)
                .into_iter()
                .map(|root| (root.clone(), Layout::at(&root, request.platform)));
            laid_out.filter(has_header).collect()
        };
        let installs = in_folder(&self.folder);
        if !installs.is_empty() {
            return installs;
        }
        // The folder may hold only a wrapper of nvcc, or only one of Nix's components.
        let mut layout = Layout::at(&self.folder, request.platform);
        let nvcc = layout.tool(cuda_platform_core::Tool::Nvcc, request.tool_platform());
        let profile = nvcc.map(|nvcc| nvcc_prefixes::of(&nvcc, request.env)).unwrap_or_default();
        if let Some(top) = profile.first().filter(|top| !in_folder(top).is_empty()) {
            return in_folder(top);
        }
        let listed = listed_prefixes(request.env);
        let is_listed = listed.contains(&self.folder);
        for prefix in
            profile.iter().chain(listed.iter().filter(|_| is_listed || !profile.is_empty()))
        {
            layout.add_prefix(prefix);
        }
        Some((self.folder.clone(), layout)).filter(has_header).into_iter().collect()
    }
}

/// The toolkit that `dir` is a view of, or else `dir`.
fn behind_view(dir: &Path) -> PathBuf {
    dir.join(REAL_TOOLKIT_LINK).read_link().unwrap_or_else(|_| dir.components().collect())
}
