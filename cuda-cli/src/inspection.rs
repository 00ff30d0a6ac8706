//! What a program, a library or a folder of them holds and needs, as found in the files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use cuda_platform_build::{Component, Error, ErrorKind, Result};
use cuda_platform_core::layout::shared_library_name;
use cuda_platform_core::{Capability, Code, Release, files, list};
use serde_json::{Value, json};

use crate::binary::{self, Binary, Image};
use crate::libraries::{component_of, is_of_driver, is_of_toolkit, stem_of};
use crate::terminal::ui::{self, Page};

pub struct Inspection {
    files: Vec<File>,
}

struct File {
    name: PathBuf,
    binary: Binary,
    images: Vec<Image>,
}

/// How a GPU gets all of the device code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Support {
    compiles_first: bool,
    driver: Option<Release>,
}

impl Inspection {
    pub fn of(path: &Path) -> Result<Self> {
        if !path.is_dir() {
            let (binary, images) = Binary::read_with_code(path)?;
            return Ok(Self { files: vec![File { name: path.to_owned(), binary, images }] });
        }
        Self::of_files(path, files::walk(path)?)
    }

    /// That of the programs and libraries among the files `names` in `dir`.
    pub fn of_files(dir: &Path, names: impl IntoIterator<Item = PathBuf>) -> Result<Self> {
        let mut files = Vec::new();
        for name in names {
            let path = dir.join(&name);
            if !path.symlink_metadata().is_ok_and(|it| it.is_file()) {
                continue;
            }
            let bytes = binary::map(&path)?;
            // Each of NVIDIA's libraries chooses among its kernels for the GPU at hand.
            let chooses = name_of(&name).is_some_and(is_toolkits);
            match Binary::parse_with_code(&bytes, !chooses) {
                Ok((binary, images)) => files.push(File { name, binary, images }),
                Err(binary::Defect::OtherKind) => {}
                Err(defect) => return Err(defect.in_file(&path)),
            }
        }
        if files.is_empty() {
            let message = format!("{} has no program or library in it", dir.display());
            return Err(
                Error::new(ErrorKind::Input, message).hint("name one, or a bundle's folder")
            );
        }
        Ok(Self { files })
    }

    fn images(&self) -> impl Iterator<Item = &Image> {
        self.files.iter().flat_map(|file| &file.images).filter(|image| !image.is_empty)
    }

    /// The libraries that the files need and that are not among them, each with whether it is opened
    /// only when it is called.
    fn libraries(&self) -> BTreeMap<&str, bool> {
        let binaries = || self.files.iter().map(|file| &file.binary);
        let opened = binaries().flat_map(|it| &it.opened).map(|name| (name.as_str(), true));
        let needed = binaries().flat_map(|it| &it.needed).map(|name| (name.as_str(), false));
        let is_here = |name: &str| self.files.iter().any(|file| name_of(&file.name) == Some(name));
        opened.chain(needed).filter(|(name, _)| !is_here(name)).collect()
    }

    fn symbol_versions(&self) -> BTreeMap<&str, String> {
        let mut all =
            Vec::from_iter(self.files.iter().flat_map(|file| &file.binary.symbol_versions));
        all.sort();
        all.into_iter().map(|(name, it)| (name.as_str(), list(it).replace(", ", "."))).collect()
    }

    fn processors(&self) -> BTreeSet<&str> {
        self.files.iter().filter_map(|file| file.binary.processor).collect()
    }

    /// The driver that the toolkit's libraries need. These have its major release in their names.
    fn driver_of_libraries(&self) -> Option<Release> {
        let major = |name: &str| {
            let (stem, version) = shared_library_name(name.as_ref())?;
            let with_major =
                [Component::Runtime, Component::Cublas, Component::CublasLt, Component::Nvrtc];
            let major = version.split('.').next()?.parse().ok().filter(|major| *major < 100)?;
            with_major.contains(&component_of(stem)?).then_some(Release::new(major, 0))
        };
        let own = self.files.iter().filter_map(|file| name_of(&file.name));
        own.chain(self.libraries().into_keys()).filter_map(major).max()
    }

    /// The GPUs that can run all of the device code; none if there is no such code.
    fn gpus(&self) -> BTreeMap<Capability, Support> {
        let built = self.images().flat_map(Image::codes).map(|code| code.arch().capability);
        let known = (8..=13).flat_map(|major| Capability::targeted_by(Release::new(major, 9)));
        let is_arm = self.processors().contains("aarch64");
        let known = known.filter(|gpu| is_arm || !gpu.is_tegra());
        let of_libraries = self.driver_of_libraries();
        let support = |gpu: Capability| {
            let forms: Vec<_> = self.images().map(|it| it.form_for(gpu)).collect::<Option<_>>()?;
            let driver = forms.iter().map(|form| form.1).max()?.max(of_libraries);
            let compiles_first = forms.iter().any(|form| !form.0.is_cubin());
            Some((gpu, Support { compiles_first, driver }))
        };
        BTreeSet::from_iter(known.chain(built)).into_iter().filter_map(support).collect()
    }

    /// The oldest driver with which some GPU runs it all.
    fn driver(&self) -> Option<Release> {
        let of_code = || self.images().filter_map(|it| it.forms.iter().map(|it| it.1).min()?).max();
        let with_gpu = self.gpus().values().map(|support| support.driver).min().flatten();
        with_gpu.or_else(of_code).max(self.driver_of_libraries())
    }

    pub fn json(&self) -> Value {
        let file = |file: &File| {
            let counts = counts(&file.images).into_iter().map(|(code, n)| (code.to_string(), n));
            json!({
                "path": file.name.to_string_lossy(),
                "images": file.images.len(),
                "code": BTreeMap::from_iter(counts),
                "run_path": Vec::from_iter(file.binary.run_path.iter().flat_map(|it| it.dirs())),
            })
        };
        let gpu = |(gpu, support): (Capability, Support)| {
            let driver = support.driver.map(|driver| driver.to_string());
            json!({ "gpu": gpu.to_string(), "compiles_first": support.compiles_first, "driver": driver })
        };
        let library = |(name, is_lazy)| json!({ "name": name, "lazy": is_lazy });
        json!({
            "format": 1,
            "files": Vec::from_iter(self.files.iter().map(file)),
            "gpus": Vec::from_iter(self.gpus().into_iter().map(gpu)),
            "libraries": Vec::from_iter(self.libraries().into_iter().map(library)),
            "processor": list(self.processors()),
            "driver": self.driver().map(|driver| driver.to_string()),
            "glibc": self.symbol_versions().get("GLIBC"),
        })
    }

    /// Adds the device code, and then what a machine must have, of which `more` is not in the files.
    pub fn describe(&self, page: &mut Page, more: &[[String; 2]]) {
        for file in self.files.iter().filter(|file| !file.images.is_empty()) {
            let row = |(code, count): (Code, usize)| {
                let kind = if code.is_cubin() { "machine code" } else { "PTX" };
                [code.to_string(), kind.to_owned(), count.to_string()]
            };
            let rows = Vec::from_iter(counts(&file.images).into_iter().map(row));
            let images = ui::count(file.images.len(), "image");
            page.section(format_args!("Device code in {}: {images}", file.name.display()), &rows);
        }
        page.section("A machine must have", &[self.requirements(), more.to_vec()].concat());
    }

    fn requirements(&self) -> Vec<[String; 2]> {
        let (gpus, libraries, mut versions) =
            (self.gpus(), self.libraries(), self.symbol_versions());
        let is_for_windows = self.files.iter().any(|file| file.binary.is_for_windows);
        let system = if is_for_windows { "Windows" } else { "Linux" };
        let those = |compiles_first: bool| {
            gpus.iter().filter(move |(_, support)| support.compiles_first == compiles_first)
        };
        let names = |compiles_first| list(those(compiles_first).map(|(gpu, _)| gpu));
        let for_ptx = those(true).filter_map(|(_, support)| support.driver).max();
        let newer = for_ptx
            .filter(|it| Some(*it) > self.driver())
            .map(|it| format!(", with a driver for CUDA {it}"));
        let slow = Some(names(true)).filter(|names| !names.is_empty());
        let slow = slow
            .map(|names| format!("{names} must compile PTX first{}", newer.unwrap_or_default()));
        let none = (gpus.is_empty() && self.images().next().is_some())
            .then(|| "no single GPU loads all of its device code".to_owned());
        let is_linked_to_driver =
            libraries.iter().any(|(name, is_lazy)| is_of_driver(name) && !is_lazy);
        let driver = match (self.driver(), is_linked_to_driver) {
            (Some(release), true) => {
                Some(format!("a driver for CUDA {release} or later, even to start"))
            }
            (Some(release), false) => Some(format!("a driver for CUDA {release} or later")),
            (None, true) => Some("any, even to start".to_owned()),
            (None, false) => None,
        };
        let others = |is_lazy: bool| {
            let of_kind =
                libraries.iter().filter(|(name, it)| **it == is_lazy && !is_of_driver(name));
            Some(list(of_kind.map(|(name, _)| name)))
        };
        let rows = [
            (
                "processor",
                self.processors().first().map(|_| format!("{} {system}", list(self.processors()))),
            ),
            ("GPU", none.or(Some(names(false)))),
            (if names(false).is_empty() { "GPU" } else { "" }, slow),
            ("driver", driver),
            ("glibc", versions.remove("GLIBC").map(|version| format!("{version} or later"))),
            (
                "libstdc++",
                versions.remove("GLIBCXX").map(|version| format!("with GLIBCXX_{version}")),
            ),
            ("libraries", others(false)),
            ("when called", others(true)),
        ];
        let row = |(name, value): (&str, Option<String>)| Some([name.to_owned(), value?]);
        rows.into_iter().filter_map(row).filter(|[_, value]| !value.is_empty()).collect()
    }
}

fn name_of(file: &Path) -> Option<&str> {
    file.file_name()?.to_str()
}

fn is_toolkits(name: &str) -> bool {
    let of_dll = name.strip_suffix(".dll");
    of_dll.or_else(|| stem_of(name.as_ref())).is_some_and(is_of_toolkit)
}

/// How many cubins or texts of PTX there are of each kind.
fn counts(images: &[Image]) -> BTreeMap<Code, usize> {
    let mut counts = BTreeMap::new();
    images.iter().flat_map(Image::codes).for_each(|code| *counts.entry(code).or_default() += 1);
    counts
}
