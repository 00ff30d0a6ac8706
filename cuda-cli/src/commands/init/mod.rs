//! `init`: adds what a crate needs in order to build and run a kernel. It overwrites nothing.

mod origin;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use cuda_platform_build::internal::Context;
use cuda_platform_build::{Error, ErrorKind, Result};
use cuda_platform_core::files;
use toml_edit::{Array, InlineTable, Item, Value};

use crate::cargo::{self, BUILD_CRATE};
use crate::edit::TomlFile;
use crate::ui;
use origin::CrateOrigin;

const BUILD_SCRIPT: &str = include_str!("../../../templates/build.rs");
const KERNEL: &str = include_str!("../../../templates/saxpy.cu");
const EXAMPLE: &str = include_str!("../../../templates/saxpy.rs");
/// The feature of the build crate that `BUILD_SCRIPT` needs.
const TYPED: &str = "typed";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Depend on this checkout of cuda-platform [default: where this program came from]
    #[arg(long, value_name = "DIR")]
    path: Option<PathBuf>,
    /// Depend on this git repository
    #[arg(long, value_name = "URL", conflicts_with = "path")]
    git: Option<String>,
    /// The path of the crate's Cargo.toml
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<PathBuf>,
}

/// One of our crates, as a project depends on it.
struct Dependency {
    name: &'static str,
    table: &'static str,
    /// Its folder in a checkout.
    folder: &'static str,
}

const DEPENDENCIES: [Dependency; 2] = [
    Dependency { name: "cuda-platform", table: "dependencies", folder: "" },
    Dependency { name: BUILD_CRATE, table: "build-dependencies", folder: "cuda-build" },
];

impl Dependency {
    /// Its entry in `manifest`, under any name and for any platform.
    fn entry_in<'a>(&self, manifest: &'a TomlFile) -> Option<&'a Item> {
        let platforms = manifest.get(&["target"]).and_then(Item::as_table_like);
        let parents =
            platforms.into_iter().flat_map(|platforms| platforms.iter().map(|entry| entry.1));
        let tables = [manifest.document.as_item()].into_iter().chain(parents);
        let mut entries = tables
            .filter_map(|parent| parent.get(self.table)?.as_table_like())
            .flat_map(|table| table.iter());
        entries
            .find(|(key, entry)| {
                entry.get("package").and_then(Item::as_str).unwrap_or(key) == self.name
            })
            .map(|found| found.1)
    }
}

pub fn run(args: &Args) -> Result<()> {
    let options =
        cargo::Options { manifest_path: args.manifest_path.clone(), ..Default::default() };
    if !options.has_project()? {
        return Err(Error::new(
            ErrorKind::Input,
            "there is no Cargo.toml in this folder or above it",
        )
        .hint("make a crate with `cargo new`, and run this in its folder"));
    }
    let mut manifest = TomlFile::read(&cargo::locate(args.manifest_path.as_deref(), false)?)?;
    if manifest.get(&["package"]).is_none() {
        let message =
            format!("{} is a workspace's manifest, and has no package", manifest.path.display());
        return Err(Error::new(ErrorKind::Input, message)
            .hint("run this in the folder of one of its members"));
    }
    let dir = manifest.path.with_file_name("");
    let script = match manifest.get(&["package", "build"]) {
        Some(item) if item.as_bool() == Some(false) => None,
        item => Some(item.and_then(Item::as_str).unwrap_or("build.rs").to_owned()),
    };
    let script = script.as_deref();
    add_dependencies(args, &mut manifest, script.is_some_and(|script| !dir.join(script).exists()))?;
    script.map(|script| create(&dir, script, BUILD_SCRIPT)).transpose()?;
    create(&dir, "kernels/saxpy.cu", KERNEL)?;
    let is_ours = |file: &str, text: &str| {
        fs::read(dir.join(file)).is_ok_and(|bytes| bytes == text.as_bytes())
    };
    // With another script or kernel the example might not compile, and would then fail `cargo
    // test`.
    if script.is_some_and(|script| is_ours(script, BUILD_SCRIPT))
        && is_ours("kernels/saxpy.cu", KERNEL)
    {
        create(&dir, "examples/saxpy.rs", EXAMPLE)?;
        return ui::result("Run the kernel with `cargo run --example saxpy`");
    }
    let text = script.and_then(|script| fs::read_to_string(dir.join(script)).ok());
    if !text.is_some_and(|text| text.contains("cuda_platform_build")) {
        ui::print(format!(
            "To compile the kernels, have the crate's build script do this, with the feature \
             `{TYPED}` of {BUILD_CRATE}:\n\n{BUILD_SCRIPT}"
        ))?;
    }
    Ok(())
}

/// `writes_script` says that the crate will get our build script, which needs a feature.
fn add_dependencies(args: &Args, manifest: &mut TomlFile, writes_script: bool) -> Result<()> {
    // The two crates must come from one place, or cargo would build each of ours twice.
    let of_the_other = DEPENDENCIES
        .iter()
        .find_map(|known| CrateOrigin::of_entry(known, known.entry_in(manifest)?));
    let source = match (&args.path, &args.git) {
        (Some(dir), _) => CrateOrigin::checkout(dir)?,
        (_, Some(url)) => CrateOrigin::git(url),
        (None, None) => of_the_other.unwrap_or_else(CrateOrigin::of_this_program),
    };
    let mut steps = Vec::new();
    for dependency in &DEPENDENCIES {
        let is_there = dependency.entry_in(manifest).is_some();
        let place = format!("[{}]", dependency.table);
        if is_there {
            steps.push(("Kept", format!("{} in {place}", dependency.name)));
        } else {
            let entry: Value = source.entry(dependency)?;
            manifest.table(dependency.table)?.insert(dependency.name, Item::Value(entry));
            steps.push(("Added", format!("{} to {place}, from {source}", dependency.name)));
        }
    }
    if writes_script {
        turn_on_typed(manifest)?;
    }
    manifest.save()?;
    steps.iter().for_each(|(verb, what)| ui::status(verb, what));
    Ok(())
}

/// Adds the feature to the build-dependency. An entry under another name or for one platform is
/// left alone, and a new one beside it would be an error.
fn turn_on_typed(manifest: &mut TomlFile) -> Result<()> {
    let Some(entry) = manifest.table("build-dependencies")?.get_mut(BUILD_CRATE) else {
        ui::warning(format_args!("turn on the feature `{TYPED}` of {BUILD_CRATE}"));
        return Ok(());
    };
    if let Some(version) = entry.as_str() {
        *entry = toml_edit::value(InlineTable::from_iter([("version", version)]));
    }
    let table = entry.as_table_like_mut();
    let features =
        table.map(|table| table.entry("features").or_insert(toml_edit::value(Array::new())));
    if let Some(features) = features.and_then(Item::as_array_mut)
        && !features.iter().any(|feature| feature.as_str() == Some(TYPED))
    {
        features.push(TYPED);
    }
    entry.as_inline_table_mut().into_iter().for_each(InlineTable::fmt);
    Ok(())
}

/// Writes a file, unless there is one.
fn create(dir: &Path, name: &str, text: &str) -> Result<()> {
    let path = dir.join(name);
    files::create_parent(&path).cannot("create the folder of", &path)?;
    match File::create_new(&path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => ui::status("Kept", name),
        file => {
            file.and_then(|mut file| file.write_all(text.as_bytes())).cannot("write", &path)?;
            ui::status("Created", name);
        }
    }
    Ok(())
}
