//! conda-forge's packages, through micromamba, mamba or conda.

use std::fs;
use std::path::{Path, PathBuf};

use cuda_platform_core::layout;
use cuda_platform_core::platform::Platform;
use serde::Deserialize;

use super::{Client, Unpacked, failure, licence_path, run};
use crate::Result;
use crate::inputs::env::Env;
use crate::managed::catalog::Package;

/// Finds the client. An activated shell often has it as a shell function that is not on `PATH`, and
/// then only a variable gives the program's path.
pub(super) fn find(env: &Env) -> Result<PathBuf, &'static str> {
    let on_path = ["micromamba", "mamba", "conda"].iter().filter_map(|name| env.which(name));
    let named = ["MAMBA_EXE", "CONDA_EXE"]
        .iter()
        .filter_map(|variable| env.which(env.unwatched(variable)?));
    on_path.chain(named).next().ok_or("none of micromamba, mamba and conda is on PATH")
}

pub(super) fn fetch(
    client: &Client<'_>,
    packages: &[&Package],
    scratch: &Path,
) -> Result<Vec<Vec<Unpacked>>> {
    let prefix = scratch.join("prefix");
    let mut command = client.command(&client.program, scratch);
    command
        .args([
            "create",
            "--yes",
            "--no-deps",
            "--override-channels",
            "--channel=conda-forge",
            "--prefix",
        ])
        .arg(&prefix);
    if let Some(package) = packages.first() {
        let subdir = subdir(package.platform);
        if client.is("conda") {
            command.env("CONDA_SUBDIR", subdir)
        } else {
            command.args(["--platform", subdir])
        };
    }
    // With the hash in the specification, the client refuses any other file before it unpacks.
    command.args(packages.iter().map(|p| {
        format!("{}[version={},build={},sha256={}]", p.name, p.version, p.file, p.sha256)
    }));
    // The prefix is temporary, and a link into the client's cache would break when that is cleaned.
    for tool in ["CONDA", "MAMBA"] {
        command
            .env(format!("{tool}_REGISTER_ENVS"), "false")
            .env(format!("{tool}_ALLOW_SOFTLINKS"), "false");
    }
    run(command)?;
    packages.iter().map(|package| files_of(package, &prefix)).collect()
}

fn subdir(platform: Platform) -> &'static str {
    match platform {
        Platform::LinuxX86_64 => "linux-64",
        Platform::LinuxSbsa | Platform::LinuxTegra => "linux-aarch64",
        Platform::LinuxPpc64le => "linux-ppc64le",
        Platform::WindowsX86_64 => "win-64",
        Platform::WindowsArm64 => "win-arm64",
    }
}

/// What the client writes in `conda-meta` for each package that it installs.
#[derive(Deserialize)]
struct Record {
    sha256: Option<String>,
    #[serde(default)]
    paths_data: Paths,
    extracted_package_dir: Option<PathBuf>,
}

#[derive(Default, Deserialize)]
struct Paths {
    paths: Vec<PathEntry>,
}

#[derive(Deserialize)]
struct PathEntry {
    #[serde(rename = "_path")]
    path: PathBuf,
    sha256: Option<String>,
    /// Differs from `sha256` where the client wrote the prefix into the file.
    sha256_in_prefix: Option<String>,
}

/// The files that the client installed for `package`, and its licences.
fn files_of(package: &Package, prefix: &Path) -> Result<Vec<Unpacked>> {
    let name = format!("{}-{}-{}", package.name, package.version, package.file);
    let json = fs::read(prefix.join(format!("conda-meta/{name}.json"))).unwrap_or_default();
    let record: Record = serde_json::from_slice(&json)
        .map_err(|cause| failure(format!("the client did not install {name}")).caused_by(cause))?;
    if record.sha256.as_ref() != Some(&package.sha256) {
        return Err(failure(format!("{name} does not have the SHA-256 that the catalog pins")));
    }
    let file = |entry: PathEntry| Unpacked {
        source: prefix.join(&entry.path),
        relative: entry.path,
        sha256: entry.sha256_in_prefix.or(entry.sha256).unwrap_or_default(),
    };
    let mut files: Vec<Unpacked> = record.paths_data.paths.into_iter().map(file).collect();
    if let Some(extracted) = record.extracted_package_dir {
        let licences = layout::entries(&extracted.join("info/licenses"))
            .into_iter()
            .filter(|path| path.is_file());
        files.extend(licences.map(|source| Unpacked {
            relative: licence_path(package, &source),
            source,
            sha256: String::new(),
        }));
    }
    Ok(files)
}
