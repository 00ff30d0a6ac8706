//! `init`: adds what a crate needs in order to build and run a kernel. It overwrites nothing.

mod dependency;
mod manifest;
mod origin;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use cuda_platform_build::{Error, ErrorKind, Result};
use cuda_platform_core::files;
use cuda_platform_select::Context;
use toml_edit::Item;

use self::dependency::TYPED;
use self::origin::CrateOrigin;
use crate::project::cargo::{self, BUILD_CRATE};
use crate::terminal::ui;
use crate::user_files::toml::TomlFile;

const BUILD_SCRIPT: &str = include_str!("../../../templates/build.rs");
const KERNEL: &str = include_str!("../../../templates/saxpy.cu");
const EXAMPLE: &str = include_str!("../../../templates/saxpy.rs");

#[derive(Debug, clap::Args)]
pub struct InitArgs {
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

pub fn run(args: &InitArgs) -> Result<()> {
    let options =
        cargo::CargoOptions { manifest_path: args.manifest_path.clone(), ..Default::default() };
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
    let named = match (&args.path, &args.git) {
        (Some(dir), _) => Some(CrateOrigin::checkout(dir)?),
        (_, url) => url.as_deref().map(CrateOrigin::git),
    };
    manifest::add_dependencies(
        named,
        &mut manifest,
        script.is_some_and(|script| !dir.join(script).exists()),
    )?;
    // A script that does not compile would break a crate that builds.
    if let Some(script) = script.filter(|_| dependency::BUILD.is_plain_in(&manifest)) {
        create(&dir, script, BUILD_SCRIPT)?;
    }
    create(&dir, "kernels/saxpy.cu", KERNEL)?;
    let is_ours = |file: &str, text: &str| {
        fs::read(dir.join(file)).is_ok_and(|bytes| bytes == text.as_bytes())
    };
    // With another script or kernel the example might not compile, and would then fail `cargo
    // test`.
    if script.is_some_and(|script| is_ours(script, BUILD_SCRIPT))
        && is_ours("kernels/saxpy.cu", KERNEL)
    {
        if let Some(need) = example_needs(&manifest) {
            ui::warning(format_args!("the example is left out: it needs {need}"));
            return Ok(());
        }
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

/// What the crate lacks for `cargo run --example saxpy` to work.
fn example_needs(manifest: &TomlFile) -> Option<&'static str> {
    let is_off = |keys: &[&str]| manifest.get(keys).and_then(Item::as_bool) == Some(false);
    if manifest.get(&["package", "edition"]).is_none_or(|it| it.as_str() == Some("2015")) {
        Some("`edition` 2018 or later")
    } else if is_off(&["package", "autoexamples"]) {
        Some("`autoexamples`")
    } else if !dependency::RUNTIME.is_plain_in(manifest) {
        Some("cuda-platform under that name, in every build")
    } else if is_off(&["dependencies", dependency::RUNTIME.name, "default-features"]) {
        Some("the default features of cuda-platform")
    } else {
        None
    }
}

/// Writes a file, unless there is one.
fn create(dir: &Path, name: &str, text: &str) -> Result<()> {
    let path = dir.join(name);
    files::create_parent(&path).cannot("create the folder of", &path)?;
    match File::create_new(&path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => ui::status("Kept", name),
        file => {
            let written = file.cannot("create", &path)?.write_all(text.as_bytes());
            // The next run would take half a file for the user's, and keep it.
            written.inspect_err(|_| drop(fs::remove_file(&path))).cannot("write", &path)?;
            ui::status("Created", name);
        }
    }
    Ok(())
}
