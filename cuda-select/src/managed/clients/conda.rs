//! conda-forge's packages, through micromamba, mamba or conda.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use cuda_platform_core::layout;
use serde::Deserialize;

use super::{Client, Unpacked, failure, first_success, licence_path, run};
use crate::Result;
use crate::inputs::env::Env;
use crate::managed::catalog::Package;

const CONDA_FORGE: &str = "conda-forge";

/// The settings that would make `create` do something else than put files in the prefix.
const OVERRIDES: [(&str, &str); 11] = [
    // A link would break when the client's cache is cleaned, or carry damage from one to the other.
    ("ALWAYS_COPY", "true"),
    ("ALWAYS_SOFTLINK", "false"),
    ("ALLOW_SOFTLINKS", "false"),
    ("REGISTER_ENVS", "false"),
    ("DRY_RUN", "false"),
    ("DOWNLOAD_ONLY", "false"),
    ("JSON", "false"),
    ("USE_ONLY_TAR_BZ2", "false"),
    ("CHANNEL_PRIORITY", "disabled"),
    ("NOTIFY_OUTDATED_CONDA", "false"),
    // When it is quiet, micromamba does not say why it failed.
    ("QUIET", "false"),
];

/// Finds the clients. An activated shell often has one as a shell function that is not on `PATH`,
/// and then only a variable gives the program's path.
pub(super) fn find(env: &Env) -> Result<Vec<PathBuf>, &'static str> {
    let on_path = ["micromamba", "mamba", "conda"].iter().filter_map(|name| env.which(name));
    let named = ["MAMBA_EXE", "CONDA_EXE"]
        .iter()
        .filter_map(|variable| env.which(env.unwatched(variable)?));
    let mut programs: Vec<PathBuf> = Vec::new();
    for program in on_path.chain(named) {
        if programs.iter().all(|known| known.file_stem() != program.file_stem()) {
            programs.push(program);
        }
    }
    if programs.is_empty() {
        return Err("none of micromamba, mamba and conda is on PATH");
    }
    Ok(programs)
}

pub(super) fn fetch(
    client: &Client<'_>,
    packages: &[&Package],
    scratch: &Path,
) -> Result<Vec<Vec<Unpacked>>> {
    let prefix = scratch.join("prefix");
    first_success(Source::in_order(&CondaConfig::of(client, scratch)), |source| {
        let _ = fs::remove_dir_all(&prefix);
        let mut command = create(client, packages, scratch);
        if let Source::Only(channels) = source {
            command.arg("--override-channels");
            command.args(channels.iter().map(|channel| format!("--channel={channel}")));
        }
        command.arg("--prefix").arg(&prefix);
        run(command)?;
        packages.iter().map(|package| files_of(package, &prefix)).collect()
    })
}

/// Where the client is to look. The packages are pinned by hash, so any channel will do.
#[derive(Debug, PartialEq, Eq)]
enum Source<'a> {
    Only(Vec<&'a str>),
    /// The user's whole `channels` list.
    Configured,
}

impl<'a> Source<'a> {
    /// The channels that the user gives by address, any of which may be a mirror; then conda-forge
    /// by name; then the user's own names, if conda-forge is not one of them.
    fn in_order(config: &'a CondaConfig) -> Vec<Self> {
        if config.override_channels_enabled == Some(false) {
            return vec![Self::Configured];
        }
        let (addresses, names): (Vec<&str>, Vec<&str>) =
            (config.channels.iter().map(String::as_str))
                .filter(|channel| !["defaults", "nodefaults"].contains(channel))
                .partition(|channel| channel.contains("://") || Path::new(channel).is_absolute());
        // Clients list a password or token masked, and a command line is no place for one.
        let has_secret = |address: &&str| address.contains('@') || address.contains("/t/");
        let mut sources = Vec::new();
        if addresses.iter().any(has_secret) {
            sources.push(Self::Configured);
        } else if !addresses.is_empty() {
            sources.push(Self::Only(addresses));
        }
        sources.push(Self::Only(vec![CONDA_FORGE]));
        if !names.is_empty() && !names.contains(&CONDA_FORGE) {
            sources.push(Self::Only(names));
        }
        sources
    }
}

/// The client's settings that say where packages may come from.
#[derive(Default, Deserialize)]
struct CondaConfig {
    channels: Vec<String>,
    /// An administrator turns this off to keep users to `channels`.
    override_channels_enabled: Option<bool>,
}

impl CondaConfig {
    /// A client that cannot give them will say why when it is asked to install.
    fn of(client: &Client<'_>, scratch: &Path) -> Self {
        let mut command = client.command(&client.program, scratch);
        let verb = if client.is("conda") { "--show" } else { "list" };
        command.args(["config", verb, "channels", "override_channels_enabled", "--json"]);
        let output = run(command).unwrap_or_default();
        // Warnings may come before and after the JSON.
        let config = output.match_indices('{').find_map(|(start, _)| {
            Self::deserialize(&mut serde_json::Deserializer::from_str(&output[start..])).ok()
        });
        config.unwrap_or_default()
    }
}

/// The command that installs exactly `packages`, yet without its channels and prefix.
fn create(client: &Client<'_>, packages: &[&Package], scratch: &Path) -> Command {
    let mut command = client.command(&client.program, scratch);
    command.args(["create", "--yes", "--no-deps", "--no-pin"]);
    if client.is("conda") {
        // The shorter index that a user may prefer has only the newest versions.
        command.args(["--no-default-packages", "--repodata-fn=repodata.json"]);
        // conda refuses a setting that two variables give, and these are other names of ours.
        command.env_remove("CONDA_COPY").env_remove("CONDA_SOFTLINK");
    }
    // With the hash in the specification, the client refuses any other file before it unpacks.
    command.args(packages.iter().map(|p| {
        format!("{}[version={},build={},sha256={}]", p.name, p.version, p.file, p.sha256)
    }));
    for tool in ["CONDA", "MAMBA"] {
        command.envs(OVERRIDES.map(|(name, value)| (format!("{tool}_{name}"), value)));
    }
    if let Some(subdir) = packages.first().map(|package| package.platform.conda_subdir()) {
        // mamba 1 has only the variable, and micromamba prefers a variable of its own to it.
        command.env("CONDA_SUBDIR", subdir).env("MAMBA_PLATFORM", subdir);
    }
    // The solver refuses packages that are newer than the driver, which selection has judged.
    command.env("CONDA_OVERRIDE_CUDA", "99");
    command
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
