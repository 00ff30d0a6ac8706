//! The links that give any toolkit the layout of NVIDIA's installer, which other tools assume.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use cuda_platform_build::Toolkit;
use cuda_platform_core::layout::{REAL_TOOLKIT_LINK, entries, shared_library_name};

use crate::libraries::{is_of_toolkit, stem_of};

pub const LIB: &str = "lib64";
pub const STUBS: &str = "lib64/stubs";

/// Each link's path in the view, and its target.
pub type Links = BTreeMap<PathBuf, PathBuf>;

/// What tools look for beside nvcc. Linking all of `bin` would, for a toolkit in `/usr` or in a
/// conda environment, put every program of that prefix first on `PATH`.
const BESIDE_NVCC: [&str; 11] = [
    "__nvcc_device_query",
    "bin2c",
    "compute-sanitizer",
    "crt",
    "cu++filt",
    "cudafe++",
    "cuobjdump",
    "fatbinary",
    "nvdisasm",
    "nvlink",
    "ptxas",
];

pub fn of(toolkit: &Toolkit) -> Links {
    let mut links = Links::from([(REAL_TOOLKIT_LINK.into(), toolkit.root().to_owned())]);
    for entry in entries(toolkit.root()) {
        let name = entry.file_name().unwrap_or_default();
        let is_rebuilt = ["bin", "include", "lib", LIB, "targets"].iter().any(|dir| name == *dir);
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
    links.insert("lib".into(), LIB.into());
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
    for file in chosen.map(Path::to_owned).chain(beside) {
        if let Some((stem, _)) = shared_library_name(&file) {
            links.entry(Path::new(LIB).join(format!("lib{stem}.so"))).or_insert(file.clone());
        }
        add(LIB, file, links);
    }
    for stub in toolkit.stub_dirs().flat_map(|dir| entries(&dir)) {
        add(STUBS, stub, links);
    }
}

/// Links `file` from the view's `dir`, unless an earlier file has its name.
fn add(dir: &str, file: PathBuf, links: &mut Links) {
    links.entry(Path::new(dir).join(file.file_name().unwrap_or_default())).or_insert(file);
}
