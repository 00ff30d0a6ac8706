//! What setting cargo up takes beyond a [`Build`]: the packages' files, and what their scripts do.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use cuda_platform_build::{Component, Result};
use cuda_platform_core::layout::HEADER_LISTS;
use cuda_platform_select::SETTINGS_FILE;

use super::build::Build;
use super::cargo::{BUILD_CRATE, Manifest};
use super::crates::{Need, Script, Table, cuda_scripts};
use super::synced::{CudaPackage, Packages};

pub const LIBCLANG_PATH: &str = "LIBCLANG_PATH";

pub struct Survey {
    pub root: PathBuf,
    /// The build scripts that look for CUDA by themselves, by their package's name.
    pub scripts: BTreeMap<String, Script>,
    pub packages: Packages,
}

impl Survey {
    /// Also drops from `build` the needs that no CUDA crate has, as bindgen's is for most of its users.
    pub fn take(build: &mut Build, root: &Path) -> Result<Self> {
        let settings_file = build.settings().ok().and_then(|settings| settings.file);
        let (metadata, table) = (&build.metadata, &build.table);
        let scripts = cuda_scripts(&build.graph, metadata, table);
        let graph = &build.graph;
        let serves_cuda = |name: &str| graph.above(name).iter().any(|it| scripts.contains_key(it));
        build.crates.retain(|needs| needs.uses_cuda() || serves_cuda(&needs.name));

        let local = metadata.packages.iter().filter(|manifest| manifest.is_local());
        // A script that is not there yet needs no line in the manifest.
        let script =
            |it: &Manifest| it.build_script().map_or(it.folder().join("build.rs"), Into::into);
        let local = local.flat_map(|it| [it.manifest_path.clone(), script(it)]);
        let own = ["Cargo.toml", "Cargo.lock", SETTINGS_FILE].map(|name| root.join(name));
        let mut packages = Packages {
            with_cuda: with_cuda(build, &scripts, table),
            absent: table.cuda_crates().filter(|name| !graph.has(name)).map(Into::into).collect(),
            folders: metadata.packages.iter().map(|it| it.folder().to_owned()).collect(),
            files: local.chain(own).chain(settings_file).collect(),
            stamp: String::new(),
        };
        packages.stamp = packages.stamp_now(root);
        Ok(Self { root: root.to_owned(), scripts, packages })
    }

    /// The packages whose scripts look for CUDA, and of which no row tells what they need.
    pub fn without_rows<'a>(&'a self, build: &'a Build) -> impl Iterator<Item = &'a String> {
        // The user knows what their own crates need, and a crate on cudaforge needs only nvcc.
        let is_known = |name: &str| {
            let mut manifests =
                build.graph.named(name).filter_map(|it| build.metadata.manifest_of(it));
            build.table.row(name).is_some()
                || manifests.any(|it| build.metadata.is_member(it))
                || build.crates.iter().any(|needs| needs.single_arch.contains(name))
        };
        self.scripts.keys().filter(move |name| !is_known(name))
    }

    pub fn any_script(&self, test: impl Fn(&Script) -> bool) -> bool {
        self.scripts.values().any(test)
    }
}

fn with_cuda(
    build: &Build,
    scripts: &BTreeMap<String, Script>,
    table: &Table,
) -> BTreeMap<String, CudaPackage> {
    let graph = &build.graph;
    let mut all = BTreeMap::<String, CudaPackage>::new();
    all.extend(graph.above(BUILD_CRATE).into_iter().map(|name| (name, CudaPackage::default())));
    for name in graph.named(BUILD_CRATE).flat_map(|ours| &ours.dependents) {
        all.entry(name.clone()).or_default().script_needs = Some(BTreeSet::new());
    }

    let rows = build.crates.iter().filter(|needs| needs.uses_cuda());
    let no_needs = BTreeSet::new();
    let users = rows.map(|row| (&row.name, &row.needs));
    for (name, needs) in users.chain(scripts.keys().map(|name| (name, &no_needs))) {
        let libraries = needs.iter().filter_map(|need| match *need {
            Need::Component(component) => component.row().library.is_some().then_some(component),
            Need::Libclang => None,
        });
        // cudart is in the program, unless the link shows otherwise.
        let libraries = libraries.filter(|component| *component != Component::Runtime);
        for name in graph.above(name) {
            all.entry(name)
                .or_default()
                .libraries
                .get_or_insert_default()
                .extend(libraries.clone());
        }
    }

    for row in build.crates.iter().filter(|row| !row.root_variables.is_empty()) {
        for name in graph.above(&row.name) {
            all.entry(name).or_default().root_variables.extend(row.root_variables.clone());
        }
    }

    for (name, script) in scripts {
        let rows = build.crates.iter().filter(|needs| needs.name == *name);
        let uses_bindgen = graph.named("bindgen").any(|it| it.dependents.contains(name));
        let needs = [
            script.needs_bare_nvcc.then_some("PATH"),
            uses_bindgen.then_some(LIBCLANG_PATH),
            // The crates that we know find the headers through `CUDA_HOME`.
            table.row(name).is_none().then_some(HEADER_LISTS[0]),
        ];
        let needs = needs.into_iter().flatten().map(str::to_owned);
        let needs = needs.chain(rows.flat_map(|row| row.env.keys().cloned()));
        all.entry(name.clone()).or_default().script_needs = Some(needs.collect());
    }
    all
}
