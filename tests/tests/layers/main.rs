//! Crates, modules and files use only what is below them.

mod imports;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use cuda_platform_tests::{repo, write};
use imports::{Crate, ModulePath};

/// Each crate's directory and package, lowest first.
const CRATES: [(&str, &str); 7] = [
    ("cuda-core", "cuda-platform-core"),
    ("cuda-nvcc", "cuda-platform-nvcc"),
    ("cuda-select", "cuda-platform-select"),
    ("cuda-build", "cuda-platform-build"),
    ("cuda-sys", "cuda-platform-sys"),
    (".", "cuda-platform"),
    ("cuda-cli", "cargo-cuda-platform"),
];

/// The modules whose children have a set order, lowest first.
const ORDERS: [(&str, &[&str], &str); 5] = [
    (
        "cuda-nvcc",
        &[],
        "digest warnings tool declined options text invocation plan cache inputs outcome progress \
         schedule run engine parsers",
    ),
    ("cuda-select", &[], "error inputs toolkit managed host_compiler select"),
    ("cuda-build", &[], "features cargo kernels cuda cc_build internal"),
    (
        "cuda-build",
        &["kernels"],
        "versioned typed describe plan compile prebuilt emit pipeline route builder",
    ),
    (
        "cuda-cli",
        &[],
        "terminal user_files binary libraries inspection project front view setup shipping commands cli parsers rows",
    ),
];

fn library(dir: &str) -> Crate {
    Crate::read(&repo().join(dir).join("src/lib.rs"))
}

/// The libraries, and the one build script that has modules.
fn all_crates() -> impl Iterator<Item = (&'static str, Crate)> {
    let script = ("cuda-sys/build", Crate::read(&repo().join("cuda-sys/build/main.rs")));
    CRATES.map(|(dir, _)| (dir, library(dir))).into_iter().chain([script])
}

/// The imports that are part of a circle, with the files grouped by the first `depth` parts of
/// their paths.
fn circular(imports: &BTreeSet<(ModulePath, ModulePath)>, depth: usize) -> Vec<String> {
    let group = |file: &ModulePath| file[..depth.min(file.len())].join("::");
    let mut edges = BTreeSet::from_iter(imports.iter().map(|(from, to)| (group(from), group(to))));
    edges.retain(|(from, to)| from != to);
    loop {
        let (users, used): (BTreeSet<_>, BTreeSet<_>) = edges.iter().cloned().unzip();
        let before = edges.len();
        edges.retain(|(from, to)| used.contains(from) && users.contains(to));
        if edges.len() == before {
            return edges.iter().map(|(from, to)| format!("{from} -> {to}")).collect();
        }
    }
}

/// The imports between the children of `parent` that go against `order`.
fn upward(
    imports: &BTreeSet<(ModulePath, ModulePath)>,
    parent: &[&str],
    order: &str,
) -> Vec<String> {
    let rank = |file: &ModulePath| {
        let child = file.get(parent.len()).filter(|_| file[..parent.len()] == *parent)?;
        let rank = order.split(' ').position(|layer| layer == child);
        Some(rank.unwrap_or_else(|| panic!("{child} is in no layer")))
    };
    let upward =
        imports.iter().filter(|(from, to)| rank(from).zip(rank(to)).is_some_and(|(a, b)| a < b));
    upward.map(|(from, to)| format!("{} -> {}", from.join("::"), to.join("::"))).collect()
}

#[test]
fn no_crates_modules_form_a_circle() {
    let circles = all_crates().map(|(dir, krate)| (dir, circular(&krate.imports(), 1)));
    let circles = Vec::from_iter(circles.filter(|(_, edges)| !edges.is_empty()));
    assert!(circles.is_empty(), "{circles:#?}");
}

#[test]
fn no_files_or_folders_of_the_kernel_builder_or_the_command_line_form_a_circle() {
    let mut kernels = library("cuda-build").imports();
    kernels.retain(|(from, _)| from.first().is_some_and(|top| top == "kernels"));
    for imports in [kernels, library("cuda-cli").imports()] {
        assert!(imports.len() > 100, "only {} imports were found", imports.len());
        for depth in (2..=5).rev() {
            assert_eq!(circular(&imports, depth), [""; 0]);
        }
    }
}

#[test]
fn modules_import_only_from_lower_layers() {
    for (dir, parent, order) in ORDERS {
        assert_eq!(upward(&library(dir).imports(), parent, order), [""; 0], "in {dir}");
    }
}

#[test]
fn an_upward_import_is_seen_however_it_is_spelt() {
    let dir = tempfile::tempdir().unwrap();
    for (file, text) in [
        ("lib.rs", "mod low; mod a; mod b; mod c; mod d; mod e; mod f; pub use a::Exported;"),
        ("low/mod.rs", "mod inner; mod other; pub use crate::f::Passed;"),
        ("low/other.rs", ""),
        (
            "low/inner.rs",
            "use crate::{Exported, b::Plan};\n\
             use super::super::c::link;\n\
             fn f() { crate::d::g(); super::other::h(); format!(\"{}\", crate::e::name()); }\n\
             #[cfg(test)] mod tests { use crate::f::Helper; }",
        ),
        ("a.rs", "use crate::low::inner::f;"),
    ] {
        write(&dir.path().join(file), text);
    }
    ["b.rs", "c.rs", "d.rs", "e.rs", "f.rs"].iter().for_each(|it| write(&dir.path().join(it), ""));
    let imports = Crate::read(&dir.path().join("lib.rs")).imports();
    let expected = ["a", "b", "c", "d", "e"].map(|module| format!("low::inner -> {module}"));
    assert_eq!(upward(&imports, &[], "low a b c d e f"), expected);
    assert_eq!(circular(&imports, 1), ["a -> low", "low -> a"]);
}

#[test]
fn no_five_types_share_a_name() {
    let mut counts = BTreeMap::<String, usize>::new();
    for (_, krate) in all_crates() {
        krate.types().for_each(|name| *counts.entry(name.clone()).or_default() += 1);
    }
    assert!(counts.len() > 200, "only {} names were found", counts.len());
    counts.retain(|_, count| *count >= 5);
    assert_eq!(counts, BTreeMap::new());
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
