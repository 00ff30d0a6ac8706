//! The links that give any toolkit the layout of NVIDIA's installer, which other tools assume.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use cuda_platform_build::{Component, Toolkit};
use cuda_platform_core::layout::{REAL_TOOLKIT_LINK, entries, shared_library_name};

use crate::libraries::{is_of_toolkit, stem_of};

pub const LIB: &str = "lib64";
pub const STUBS: &str = "lib64/stubs";

/// Each link's path in the view, and its target.
pub type Links = BTreeMap<PathBuf, PathBuf>;

/// What tools look for beside nvcc. Linking all of `bin` would, for a toolkit in `/usr` or in a
/// conda environment, put every program of that prefix first on `PATH`.
const BESIDE_NVCC: [&str; 13] = [
    "__nvcc_device_query",
    "bin2c",
    "compute-sanitizer",
    "crt",
    "cu++filt",
    "cudafe++",
    "cuobjdump",
    "fatbinary",
    "nvcc.profile",
    "nvdisasm",
    "nvlink",
    "ptxas",
    "tileiras",
];

pub fn of(toolkit: &Toolkit) -> Links {
    let mut links = Links::from([(REAL_TOOLKIT_LINK.into(), toolkit.root().to_owned())]);
    for entry in entries(toolkit.root()) {
        let name = entry.file_name().unwrap_or_default();
        let rebuilt = ["bin", "include", "lib", LIB, "nvvm", "targets"];
        let is_rebuilt = rebuilt.iter().any(|dir| name == *dir);
        // A hidden file, such as the store's list of files, describes the real directory only.
        if !is_rebuilt && !name.as_encoded_bytes().starts_with(b".") {
            links.insert(name.into(), entry.clone());
        }
    }
    for name in BESIDE_NVCC {
        let found =
            toolkit.layout().bin.iter().map(|dir| dir.join(name)).find(|path| path.exists());
        links.extend(found.map(|target| (Path::new("bin").join(name), target)));
    }
    add_headers(toolkit, &mut links);
    add_libraries(toolkit, &mut links);
    add_nvvm(toolkit, &mut links);
    links.insert("lib".into(), LIB.into());
    if toolkit.has(Component::Cupti) && !links.contains_key(Path::new("extras")) {
        links.insert("extras/CUPTI/include".into(), "../../include".into());
        links.insert("extras/CUPTI/lib64".into(), Path::new("../..").join(LIB));
    }
    for target in toolkit.layout().platform.target_folders() {
        let dir = Path::new("targets").join(target);
        links.insert(dir.join("include"), "../../include".into());
        links.insert(dir.join("lib"), Path::new("../..").join(LIB));
    }
    links
}

/// Wheels for CUDA 12 and the HPC SDK keep their headers in several directories, which are merged.
fn add_headers(toolkit: &Toolkit, links: &mut Links) {
    let all = toolkit.include_dirs();
    let is_nested = |dir: &Path| dir.ends_with("cccl");
    let own: Vec<&PathBuf> =
        all.iter().filter(|dir| !is_nested(dir) && !dir.starts_with("/usr/include")).collect();
    if own.len() > 1 {
        own.iter().flat_map(|dir| entries(dir)).for_each(|header| add("include", header, links));
    } else if let Some(only) = own.first().copied().or(all.iter().find(|dir| !is_nested(dir))) {
        links.insert("include".into(), only.clone());
    }
}

fn add_libraries(toolkit: &Toolkit, links: &mut Links) {
    // A system directory may hold several releases, so the chosen files take the plain names first.
    let chosen = toolkit.components().iter().filter_map(|component| toolkit.library(*component));
    let beside = toolkit.layout().lib.iter().flat_map(|dir| entries(dir));
    let beside = beside.filter(|file| stem_of(file).is_some_and(is_of_toolkit));
    // All that a supplement has belongs to it, such as the libraries that cuVS needs.
    let supplied = toolkit.supplements().iter().flat_map(|(_, dir)| entries(&dir.join("lib")));
    let supplied = supplied.filter(|file| file.is_file());
    let nvvm = toolkit.layout().libnvvm();
    for file in chosen.map(Path::to_owned).chain(nvvm).chain(beside).chain(supplied) {
        if let Some((stem, _)) = shared_library_name(&file) {
            links.entry(Path::new(LIB).join(format!("lib{stem}.so"))).or_insert(file.clone());
        }
        add(LIB, file, links);
    }
    // CCCL's packages for CMake.
    let for_cmake = toolkit.own_lib_dirs().map(|dir| dir.join("cmake"));
    for_cmake.filter(|dir| dir.join("cub").is_dir()).for_each(|dir| add(LIB, dir, links));
    for stub in toolkit.stub_dirs().flat_map(|dir| entries(&dir)) {
        add(STUBS, stub, links);
    }
}

/// Wheels and distributions keep libNVVM and its header with the others.
fn add_nvvm(toolkit: &Toolkit, links: &mut Links) {
    let layout = toolkit.layout();
    let own = layout.nvvm.iter().take(1).flat_map(|dir| entries(dir));
    own.filter(|dir| !dir.ends_with(LIB)).for_each(|dir| add("nvvm", dir, links));
    if let Some(header) = layout.header("nvvm.h")
        && !links.contains_key(Path::new("nvvm/include"))
    {
        add("nvvm/include", header, links);
    }
    if let Some(library) = layout.libnvvm() {
        links.insert("nvvm/lib64/libnvvm.so".into(), library.clone());
        add("nvvm/lib64", library, links);
    }
}

/// Links `file` from the view's `dir`, unless an earlier file has its name.
fn add(dir: &str, file: PathBuf, links: &mut Links) {
    links.entry(Path::new(dir).join(file.file_name().unwrap_or_default())).or_insert(file);
}
