//! Where headers, libraries and programs are inside a toolkit's folder. Build scripts and programs
//! both use this search.

use std::fs;
use std::path::{Path, PathBuf};

use crate::platform::Platform;
use crate::table::Library;
use crate::{Component, Release, Tool, Version};

/// The name of the link from a view to its toolkit. A view is the directory of links that the CLI
/// gives to other build tools as their toolkit.
pub const REAL_TOOLKIT_LINK: &str = ".real-toolkit";

/// The lists in which a C compiler looks for headers, after all of its options.
pub const HEADER_LISTS: [&str; 2] = ["C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"];

/// The folders of one install. Each list holds existing folders only, best first.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Layout {
    pub platform: Platform,
    pub bin: Vec<PathBuf>,
    pub include: Vec<PathBuf>,
    /// Shared, static and import libraries, but no stubs.
    pub lib: Vec<PathBuf>,
    /// The folders that may hold `libdevice`.
    pub nvvm: Vec<PathBuf>,
}

impl Layout {
    pub fn empty(platform: Platform) -> Self {
        Self { platform, bin: Vec::new(), include: Vec::new(), lib: Vec::new(), nvvm: Vec::new() }
    }

    /// Looks at the install under `root`, which is one of:
    ///
    /// 1. a prefix: NVIDIA's installers, Arch, conda, `/usr`, a merged Nix path, `nvidia/cu13`;
    /// 2. the `nvidia` folder of wheels for CUDA 11 or 12, which has a prefix for each component;
    /// 3. the HPC SDK's `cuda/X.Y`, whose math libraries are in `math_libs/X.Y`.
    pub fn at(root: &Path, platform: Platform) -> Self {
        let mut layout = Self::empty(platform);
        if root.join("cuda_runtime").is_dir() {
            layout.add_prefix(&root.join("cuda_runtime"));
            // A `cu13` folder beside the others belongs to another release.
            for prefix in entries(root).iter().filter(|path| wheel_major(path).is_none()) {
                layout.add_prefix(prefix);
            }
            return layout;
        }
        layout.add_prefix(root);
        if let (Some(name), Some(parent)) = (root.file_name(), root.parent())
            && parent.ends_with("cuda")
        {
            layout.add_prefix(&parent.with_file_name("math_libs").join(name));
        }
        layout
    }

    /// Adds the folders under `prefix`, after those already known.
    pub fn add_prefix(&mut self, prefix: &Path) {
        let platform = self.platform;
        let target = platform
            .target_folders()
            .iter()
            .map(|name| prefix.join("targets").join(name))
            .find(|dir| dir.is_dir());
        let debian = prefix.join("lib/nvidia-cuda-toolkit");
        let bases = target.into_iter().chain([
            prefix.to_owned(),
            prefix.join("Library"),
            prefix.join("extras/CUPTI"),
        ]);
        for base in bases.filter(|base| base.is_dir()) {
            let include = base.join("include");
            // Fedora's packages by negativo17 keep their headers one level down.
            if include.join("cuda/cuda.h").is_file() {
                add(&mut self.include, include.join("cuda"));
            }
            add(&mut self.include, include.join("cccl"));
            add(&mut self.include, include);
            let parents: &[&str] = if platform.is_windows() { &["bin", "lib"] } else { &["lib"] };
            for parent in parents {
                for folder in platform.library_folders() {
                    add(&mut self.lib, base.join(parent).join(folder));
                }
            }
            for name in ["lib64"].iter().chain(parents) {
                add(&mut self.lib, base.join(name));
            }
        }
        for base in [prefix, &prefix.join("Library")] {
            add(&mut self.bin, base.join("bin"));
            add(&mut self.nvvm, base.join("nvvm"));
        }
        add(&mut self.bin, debian.join("bin"));
        add(&mut self.nvvm, debian);
    }

    /// The header `name`, which may have folders in it.
    pub fn header(&self, name: &str) -> Option<PathBuf> {
        first_file(&self.include, name)
    }

    /// The file `name` in the library folders.
    pub fn library_file(&self, name: &str) -> Option<PathBuf> {
        first_file(&self.lib, name)
    }

    /// The path of `tool`. `host` decides how programs are named, such as with `.exe`.
    pub fn tool(&self, tool: Tool, host: Platform) -> Option<PathBuf> {
        match tool {
            Tool::Libdevice => first_file(&self.nvvm, "libdevice/libdevice.10.bc"),
            Tool::Cudadevrt => self.library_file(&self.platform.archive("cudadevrt")),
            // Only Linux has a script in `bin` that starts it, and not in every package.
            Tool::ComputeSanitizer => {
                let name = host.program("compute-sanitizer");
                let in_own_dir = |bin: &PathBuf| bin.with_file_name("compute-sanitizer");
                let own_dirs: Vec<PathBuf> = self.bin.iter().map(in_own_dir).collect();
                first_file(&self.bin, &name).or_else(|| first_file(&own_dirs, &name))
            }
            program => first_file(&self.bin, &host.program(&program.to_string())),
        }
    }

    /// libNVVM, under its soname. Only wheels and distributions keep it with the other libraries.
    pub fn libnvvm(&self) -> Option<PathBuf> {
        let folders = ["lib64", "bin", "bin/x64"];
        let own = self.nvvm.iter().flat_map(|nvvm| folders.map(|name| nvvm.join(name)));
        let lib = own.chain(self.lib.iter().cloned()).collect();
        Self { lib, ..Self::empty(self.platform) }.versioned_library("nvvm", &[])
    }

    /// The shared `library` of `release`, under its soname or DLL name.
    ///
    /// A system folder can hold the libraries of several releases, so a name from the table is
    /// required wherever the table has one.
    pub fn shared_library(&self, library: &Library, release: Release) -> Option<PathBuf> {
        let known =
            release.major.checked_sub(10).and_then(|index| library.sonames.get(index as usize));
        self.versioned_library(library.stem, known.copied().unwrap_or_default())
    }

    /// The shared library `stem` with one of `versions`, or with any if none is given.
    pub fn versioned_library(&self, stem: &str, versions: &[&str]) -> Option<PathBuf> {
        if !self.platform.is_windows() && !versions.is_empty() {
            return versions
                .iter()
                .find_map(|version| self.library_file(&format!("lib{stem}.so.{version}")));
        }
        self.lib.iter().find_map(|dir| {
            let named = entries(dir).into_iter().filter(|path| {
                shared_library_name(path).is_some_and(|(found, version)| {
                    let wanted = |wanted: &&str| version.starts_with(&wanted.replace('.', ""));
                    // CUPTI's DLL is numbered by year, whatever the release.
                    let agrees =
                        versions.is_empty() || version.contains('.') || versions.iter().any(wanted);
                    found == stem && agrees && path.is_file()
                })
            });
            // The soname is the shortest of a library's versioned names.
            named.min_by_key(|path| path.as_os_str().len())
        })
    }
}

/// Splits `libcublas.so.12` or `cublas64_12.dll` into `cublas` and `12`.
pub fn shared_library_name(path: &Path) -> Option<(&str, &str)> {
    let name = path.file_name()?.to_str()?;
    let Some(dll) = name.strip_suffix(".dll") else {
        return name.strip_prefix("lib")?.split_once(".so.");
    };
    let numbered = |(_, version): &(&str, &str)| version.starts_with(|c: char| c.is_ascii_digit());
    dll.split_once("64_").or(dll.split_once('_').filter(numbered)).or(Some((dll, "")))
}

/// Where the [parts](Library::parts) of `library` would be, given the path or name of its file.
pub fn parts(library: &Library, path: &Path) -> Vec<PathBuf> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let beside = |part: &&str| path.with_file_name(name.replacen(library.stem, part, 1));
    library.parts.iter().map(beside).collect()
}

/// The libraries beside `path`, the file of `library`, that must go wherever it goes: its parts, or
/// those that it opens by name, in load order.
pub fn sublibraries(library: &Library, path: &Path) -> Vec<PathBuf> {
    let (Some(prefix), Some(dir), Some((_, version))) =
        (library.sublibraries, path.parent(), shared_library_name(path))
    else {
        return parts(library, path).into_iter().filter(|part| part.is_file()).collect();
    };
    // `9` of cuDNN 9, `12` of NVRTC 12.4: a system folder may hold other majors too.
    let major: String = version.chars().take_while(char::is_ascii_digit).take(2).collect();
    let mut found: Vec<PathBuf> = entries(dir)
        .into_iter()
        .filter(|path| {
            shared_library_name(path).is_some_and(|(stem, version)| {
                stem.starts_with(prefix) && !stem.ends_with(".alt") && version.starts_with(&major)
            })
        })
        .collect();
    // Of `libcudnn_ops.so.9` and `libcudnn_ops.so.9.14.0`, keep the name that it is opened by.
    found.dedup_by(|long, short| {
        long.to_string_lossy().starts_with(&format!("{}.", short.display()))
    });
    found.sort_by_key(|path| {
        let stem = shared_library_name(path).unwrap_or_default().0;
        library.foundations.iter().position(|start| stem.starts_with(start)).unwrap_or(usize::MAX)
    });
    found
}

/// The roots of the toolkits that a user may mean by `folder`, newest first.
///
/// Besides a toolkit's own root, `folder` may be a Python environment, its `site-packages`, its
/// `nvidia` folder or a release of the HPC SDK.
pub fn roots_in(folder: &Path) -> Vec<PathBuf> {
    let mut hpc = newest_first(entries(&folder.join("cuda")));
    hpc.retain(|path| version_in_name(path).is_some());
    let mut roots = vec![folder.to_owned()];
    roots.extend(hpc);
    roots.extend(wheel_roots(folder));
    for site in site_packages(folder).iter().map(PathBuf::as_path).chain([folder]) {
        let nvidia = site.join("nvidia");
        roots.extend(wheel_roots(&nvidia));
        roots.extend(nvidia.join("cuda_runtime").is_dir().then_some(nvidia));
    }
    roots
}

/// The folders in which the Python environment at `prefix` keeps its packages.
pub fn site_packages(prefix: &Path) -> Vec<PathBuf> {
    let lib = prefix.join("lib");
    // Listing a system's whole `lib` costs more than asking for each name.
    let pythons = (8..30).rev().map(|minor| lib.join(format!("python3.{minor}")));
    pythons
        .filter(|python| python.is_dir())
        .flat_map(|python| [python.join("site-packages"), python.join("dist-packages")])
        .chain([prefix.join("Lib/site-packages")])
        .filter(|dir| dir.is_dir())
        .collect()
}

/// Where the wheel of the add-on `component` would be, if `root` is made of wheels:
/// `nvidia/cudnn` beside `nvidia/cu13`, or `cutensor` beside `nvidia`.
pub fn wheel_beside(root: &Path, component: Component) -> Option<PathBuf> {
    let site = root.ancestors().take(2).find(|dir| dir.ends_with("nvidia"))?.parent()?;
    Some(site.join(component.row().addon.as_ref()?.wheel_folder))
}

/// The `cu13` folders in `nvidia`, newest first.
fn wheel_roots(nvidia: &Path) -> Vec<PathBuf> {
    let mut roots = entries(nvidia);
    roots.retain(|path| wheel_major(path).is_some());
    roots.reverse();
    roots
}

fn wheel_major(path: &Path) -> Option<u32> {
    path.file_name()?.to_str()?.strip_prefix("cu")?.parse().ok()
}

/// The version in a name such as `cuda-12.4`, `v12.4` or `12.4`.
pub fn version_in_name(path: &Path) -> Option<Version> {
    path.file_name()?.to_str()?.trim_start_matches(|c: char| !c.is_ascii_digit()).parse().ok()
}

/// Sorts folders by the version in their names, as numbers.
pub fn newest_first(mut folders: Vec<PathBuf>) -> Vec<PathBuf> {
    folders.sort_by_key(|path| std::cmp::Reverse(version_in_name(path)));
    folders
}

/// The entries of `dir` in order; none if it cannot be read.
pub fn entries(dir: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> =
        fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn first_file(dirs: &[PathBuf], name: &str) -> Option<PathBuf> {
    dirs.iter().map(|dir| dir.join(name)).find(|path| path.is_file())
}

/// Adds `dir` if it exists and is not the same directory as one in `dirs`, by way of a link.
fn add(dirs: &mut Vec<PathBuf>, dir: PathBuf) {
    let Some(real) = dir.is_dir().then(|| dir.canonicalize().ok()).flatten() else { return };
    let is_link = real != dir;
    let same = |known: &PathBuf| {
        *known == real || (is_link && known.canonicalize().is_ok_and(|known| known == real))
    };
    if !dirs.iter().any(same) {
        dirs.push(dir);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn library_names_split_on_both_systems() {
        for (name, expected) in [
            ("libcublasLt.so.12", Some(("cublasLt", "12"))),
            ("libnvrtc-builtins.so.13.4", Some(("nvrtc-builtins", "13.4"))),
            ("libcublas.so", None),
            ("nvrtc64_120_0.dll", Some(("nvrtc", "120_0"))),
            ("nvJitLink_130_0.dll", Some(("nvJitLink", "130_0"))),
            ("cudnn_ops64_9.dll", Some(("cudnn_ops", "9"))),
            ("cutensor.dll", Some(("cutensor", ""))),
        ] {
            assert_eq!(shared_library_name(Path::new(name)), expected, "{name}");
        }
    }
}
