//! What the build scripts of a graph may need of CUDA, as far as their sources show.
//!
//! A script cannot be asked. So where its text leaves doubt, it is taken to have the need.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use cuda_platform_core::layout::entries;

use super::needs::CrateNeeds;
use super::table::Table;
use crate::project::cargo::{
    BUILD_CRATE, DependencyKind, Graph, Manifest, Metadata, Package, is_our_crate,
};

/// A build script that looks for CUDA by itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Script {
    /// It may run `nvcc` by that name, whatever `NVCC` and `CUDA_HOME` say.
    pub needs_bare_nvcc: bool,
    /// It has rustc copy one of CUDA's archives into a library, and does not say where that is.
    pub needs_archives: bool,
}

/// Those of `graph`, by the name of their package.
pub fn cuda_scripts(graph: &Graph, metadata: &Metadata, table: &Table) -> BTreeMap<String, Script> {
    let reader = Reader { graph, metadata, table };
    let others = graph.packages().filter(|package| !is_our_crate(&package.name));
    others.filter_map(|package| Some((package.name.clone(), reader.script(package)?))).collect()
}

struct Reader<'a> {
    graph: &'a Graph,
    metadata: &'a Metadata,
    table: &'a Table,
}

impl<'a> Reader<'a> {
    fn script(&self, package: &'a Package) -> Option<Script> {
        let Some(manifest) = self.metadata.manifest_of(package) else {
            let may_use_cuda = self.is_about_cuda(package);
            let needs_bare_nvcc = self.row_says(package).unwrap_or(true);
            return may_use_cuda.then_some(Script { needs_bare_nvcc, ..Script::default() });
        };
        let text = script_text(manifest.build_script()?, manifest);
        let switches = Vec::from_iter(manifest.features.keys().filter(|name| mentions_cuda(name)));
        if !switches.is_empty() && !switches.iter().any(|name| package.features.contains(*name)) {
            // It may still be one that always uses CUDA, and has features for the releases.
            (self.is_about_cuda(package) || manifest.is_local()).then_some(())?;
        }
        let mut own = Script::read(&text);
        if self.uses(manifest, DependencyKind::Build).any(|it| it.name == BUILD_CRATE) {
            own = own.filter(|_| text.contains("\"nvcc\""));
        } else if own.is_none() && starts_other_builds(&text) && has_kernels(manifest.folder()) {
            own = Some(Script { needs_bare_nvcc: true, ..Script::default() });
        }
        let own = own.map(|own| Script {
            needs_bare_nvcc: self.row_says(package).unwrap_or(own.needs_bare_nvcc),
            ..own
        });
        let helpers = self.helpers(manifest).into_iter().filter_map(|helper| self.helper(helper));
        own.into_iter().chain(helpers).reduce(Script::with)
    }

    /// What a library does for the scripts that call it.
    fn helper(&self, package: &Package) -> Option<Script> {
        if let Some(needs_bare_nvcc) = self.row_says(package) {
            return Some(Script { needs_bare_nvcc, ..Script::default() });
        }
        let library = self.metadata.manifest_of(package)?.library()?;
        Script::read(&code_of(&files_under(library.parent()?, "rs")))
    }

    /// The libraries that the script of `manifest` can call, and that may know of CUDA. General ones
    /// such as cc and cmake mention it too, but take their nvcc from the variables.
    fn helpers(&self, manifest: &'a Manifest) -> Vec<&'a Package> {
        let (mut helpers, mut seen) = (Vec::new(), BTreeSet::new());
        let mut waiting = Vec::from_iter(self.uses(manifest, DependencyKind::Build));
        while let Some(package) = waiting.pop() {
            let manifest = self.metadata.manifest_of(package);
            let may_know = self.is_about_cuda(package) || manifest.is_some_and(Manifest::is_local);
            if may_know && !is_our_crate(&package.name) && seen.insert(&package.name) {
                helpers.push(package);
                waiting
                    .extend(manifest.iter().flat_map(|it| self.uses(it, DependencyKind::Normal)));
            }
        }
        helpers
    }

    fn uses(&self, of: &'a Manifest, kind: DependencyKind) -> impl Iterator<Item = &'a Package> {
        let graph = self.graph;
        let named = of.dependencies(kind).flat_map(move |name| graph.named(name));
        named.filter(move |package| package.dependents.contains(&of.name))
    }

    fn is_about_cuda(&self, package: &Package) -> bool {
        let needs = CrateNeeds::of(package, self.table);
        mentions_cuda(&package.name) || needs.is_some_and(|needs| needs.uses_cuda())
    }

    fn row_says(&self, package: &Package) -> Option<bool> {
        let rows = self.table.row(&package.name)?.applying_to(package);
        rows.iter().rev().find_map(|row| row.bare_nvcc)
    }
}

impl Script {
    /// `None` for `code` that does not mention CUDA.
    fn read(code: &str) -> Option<Self> {
        mentions_cuda(code).then(|| Self {
            needs_bare_nvcc: ["\"nvcc", "nvcc ", "(nvcc"].iter().any(|it| code.contains(it))
                || starts_other_builds(code),
            needs_archives: code.contains("static=cu") && !code.contains("\"CUDA_"),
        })
    }

    fn with(self, other: Self) -> Self {
        Self {
            needs_bare_nvcc: self.needs_bare_nvcc || other.needs_bare_nvcc,
            needs_archives: self.needs_archives || other.needs_archives,
        }
    }
}

fn mentions_cuda(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    ["cuda", "nvcc", "cublas", "cudnn", "nvrtc", ".cu\""].iter().any(|word| text.contains(word))
}

/// Whether `code` runs something whose own commands cannot be seen.
fn starts_other_builds(code: &str) -> bool {
    let programs = ["make", "sh", "bash", "ninja", "meson", "python", "python3"];
    let runs = |program: &&str| code.contains(&format!("(\"{program}\")"));
    programs.iter().any(runs)
        || [".sh\"", "autotools", "make_cmd"].iter().any(|it| code.contains(it))
}

fn has_kernels(folder: &Path) -> bool {
    !files_under(folder, "cu").is_empty()
}

/// The code of the script at `path`, with that of the files that may be its modules.
fn script_text(path: &Path, manifest: &Manifest) -> String {
    let own = code_of(&[path.to_owned()]);
    let declares_module = |line: &str| line.contains("mod ") && line.trim_end().ends_with(';');
    if !own.lines().any(declares_module) && !own.contains("include!(") {
        return own;
    }
    let is_the_crates = |file: &PathBuf| {
        let is_in = |name: &&str| file.starts_with(manifest.folder().join(name));
        let folder = ["src", "tests", "examples", "benches"].into_iter().find(is_in);
        folder.is_some_and(|name| !own.contains(&format!("{name}/")))
    };
    let mut files = files_under(path.parent().unwrap_or(path), "rs");
    files.retain(|file| file != path && !is_the_crates(file));
    code_of(&files) + &own
}

/// The lines of `files` that are not comments.
fn code_of(files: &[PathBuf]) -> String {
    let texts = Vec::from_iter(files.iter().filter_map(|file| fs::read_to_string(file).ok()));
    let lines = texts.iter().flat_map(|text| text.split_inclusive('\n'));
    lines.filter(|line| !line.trim_start().starts_with("//")).collect()
}

/// The files with `extension` that belong to the package in `dir`.
fn files_under(dir: &Path, extension: &str) -> Vec<PathBuf> {
    let of_entry = |path: PathBuf| {
        if !path.is_dir() {
            return Vec::from_iter(
                path.extension().is_some_and(|it| it == extension).then_some(path),
            );
        }
        let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes()[0] == b'.');
        let is_apart = ["Cargo.toml", "CACHEDIR.TAG"].iter().any(|mark| path.join(mark).exists());
        if is_hidden || is_apart || path.is_symlink() {
            return Vec::new();
        }
        files_under(&path, extension)
    };
    entries(dir).into_iter().flat_map(of_entry).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_needs_nvcc_on_the_path_if_it_names_it_or_starts_another_build() {
        let needs = |code: &str| Script::read(code).map(|script| script.needs_bare_nvcc);
        assert_eq!(needs(r#"Command::new("nvcc")"#), Some(true));
        assert_eq!(needs(r#"Command::new("make").arg("CUDA=1")"#), Some(true));
        assert_eq!(needs(r#"cc::Build::new().cuda(true).file("a.cu")"#), Some(false));
        assert_eq!(needs(r#"Command::new(env::var("NVCC").unwrap())"#), Some(false));
        assert_eq!(needs(r#"Command::new("make")"#), None);
    }
}
