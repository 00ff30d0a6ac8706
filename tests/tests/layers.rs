//! The crates, and the directories of `cuda-build`, import only from the layers below them.

use std::fs;
use std::path::Path;

use cuda_platform_core::files::walk;
use cuda_platform_tests::repo;
use syn::visit::{self, Visit};

/// The top-level modules of `cuda-build`, lowest first.
const MODULES: [&str; 9] = [
    "error",
    "inputs",
    "toolkit",
    "managed",
    "host_compiler",
    "select",
    "cargo",
    "kernels",
    "internal",
];

/// Each crate's directory and package, lowest first.
const CRATES: [(&str, &str); 6] = [
    ("cuda-core", "cuda-platform-core"),
    ("cuda-nvcc", "cuda-platform-nvcc"),
    ("cuda-build", "cuda-platform-build"),
    ("cuda-sys", "cuda-platform-sys"),
    (".", "cuda-platform"),
    ("cuda-cli", "cargo-cuda-platform"),
];

/// Every path in a file, with `use` trees flattened.
#[derive(Default)]
struct Paths(Vec<Vec<String>>);

impl Paths {
    fn of(source: &str) -> Vec<Vec<String>> {
        let mut paths = Self::default();
        paths.visit_file(&syn::parse_file(source).unwrap());
        paths.0
    }

    fn add_tree(&mut self, prefix: &[String], tree: &syn::UseTree) {
        let with = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
        match tree {
            syn::UseTree::Path(path) => self.add_tree(&with(&path.ident), &path.tree),
            syn::UseTree::Name(syn::UseName { ident })
            | syn::UseTree::Rename(syn::UseRename { ident, .. }) => self.0.push(with(ident)),
            syn::UseTree::Glob(_) => self.0.push(prefix.to_vec()),
            syn::UseTree::Group(group) => {
                group.items.iter().for_each(|item| self.add_tree(prefix, item));
            }
        }
    }
}

impl Visit<'_> for Paths {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_tree(&[], &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.0.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }
}

/// The higher layers that `source`, the file `file` under `cuda-build/src`, names.
fn upward_imports(file: &Path, source: &str) -> Vec<String> {
    let rank = |module: &str| MODULES.iter().position(|known| *known == module);
    let module = file.with_extension("");
    let own = module.iter().next().unwrap().to_str().unwrap();
    let own = rank(own).unwrap_or_else(|| panic!("{} is in no layer", file.display()));
    let depth = module.iter().filter(|part| *part != "mod").count();
    // `crate::Toolkit` is in the layer that the crate's root takes it from.
    let exports = Paths::of(&fs::read_to_string(repo().join("cuda-build/src/lib.rs")).unwrap());
    let rank_of_name = |name: &String| {
        let export = || exports.iter().find(|path| path.last() == Some(name));
        rank(name).or_else(|| rank(&export()?[0]))
    };
    let upward = |path: Vec<String>| {
        let supers = path.iter().take_while(|part| *part == "super").count();
        let name = match path.first()?.as_str() {
            "crate" => path.get(1),
            _ => path.get(supers).filter(|_| supers >= depth),
        };
        (rank_of_name(name?)? > own).then(|| path.join("::"))
    };
    Paths::of(source).into_iter().filter_map(upward).collect()
}

#[test]
fn the_build_crates_modules_import_only_from_lower_layers() {
    let src = repo().join("cuda-build/src");
    for file in walk(&src).unwrap() {
        if file.extension().is_some_and(|end| end == "rs") && file != Path::new("lib.rs") {
            let source = fs::read_to_string(src.join(&file)).unwrap();
            assert_eq!(upward_imports(&file, &source), [""; 0], "in {}", file.display());
        }
    }
}

#[test]
fn an_upward_import_is_seen_however_it_is_spelt() {
    let source = "use crate::{Error, Toolkit, select::Plan};\n\
                  use super::super::cargo::link;\n\
                  fn f() { crate::managed::g(); super::env::h(); }";
    assert_eq!(
        upward_imports("inputs/request.rs".as_ref(), source),
        ["crate::Toolkit", "crate::select::Plan", "super::super::cargo::link", "crate::managed::g"]
    );
}

#[test]
fn the_crates_depend_only_on_lower_ones() {
    for (index, (dir, _)) in CRATES.iter().enumerate() {
        let text = fs::read_to_string(repo().join(dir).join("Cargo.toml")).unwrap();
        let manifest: toml::Table = text.parse().unwrap();
        let tables = ["dependencies", "build-dependencies"].map(|name| manifest.get(name));
        for (_, higher) in &CRATES[index..] {
            let depends = tables.iter().flatten().any(|table| table.get(higher).is_some());
            assert!(!depends, "{dir} depends on {higher}");
        }
    }
}
