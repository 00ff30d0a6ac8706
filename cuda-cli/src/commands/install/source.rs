//! Getting the source of the package to install, whose graph says what it needs.
//!
//! Cargo builds from a copy of its own. It names that only for a package that has a library.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use cuda_platform_build::{Error, ErrorKind, Result};
use cuda_platform_core::{files, list};
use cuda_platform_select::{Context, SETTINGS_FILE};
use toml_edit::InlineTable;

use super::args::InstallArgs;
use crate::project::cargo::{self, CargoOptions, Metadata};

/// A package on this machine.
pub struct Source {
    pub name: String,
    pub manifest: PathBuf,
}

impl Source {
    /// That of `spec`, which is `NAME` or `NAME@VERSION`. A download goes into `scratch`.
    pub fn get(args: &InstallArgs, spec: Option<&str>, scratch: &Path) -> Result<Self> {
        let (name, version) = match spec.map(|spec| spec.split_once('@').ok_or(spec)) {
            Some(Ok((name, version))) => (Some(name), Some(version)),
            Some(Err(name)) => (Some(name), args.version.as_deref()),
            None => (None, None),
        };
        let copy = match (&args.path, &args.git, name) {
            (Some(path), ..) => return Self::at(&std::path::absolute(path)?),
            (_, Some(url), _) => clone(url, args, scratch)?,
            (_, _, Some(name)) => download(name, version, args, scratch)?,
            _ => {
                return Err(Error::new(ErrorKind::Input, "no package is named")
                    .hint("name one, or use `--path .` for the package in this folder"));
            }
        };
        // These are for its own developers' builds. Cargo passes over its two as well.
        let _ = fs::remove_dir_all(copy.join(".cargo"));
        files::remove(&copy.join(SETTINGS_FILE))?;
        if !args.passed.is_locked() {
            files::remove(&copy.join("Cargo.lock"))?;
        }
        Self::find(&copy, name, args.passed.has_examples())
    }

    fn at(folder: &Path) -> Result<Self> {
        let manifest = folder.join("Cargo.toml");
        let real = manifest.canonicalize().cannot("read", &manifest)?;
        let members = members(&manifest, Stdio::inherit())?.packages.into_iter();
        let mut own =
            members.filter(|it| it.manifest_path.canonicalize().is_ok_and(|it| it == real));
        own.next().map(|it| Self { name: it.name, manifest: it.manifest_path }).ok_or_else(|| {
            let message = format!("{} is a workspace's, and no package's", manifest.display());
            Error::new(ErrorKind::Input, message).hint("give `--path` the folder of a member")
        })
    }

    /// The package `name` under `dir`, or else the only one with a program.
    fn find(dir: &Path, name: Option<&str>, may_be_example: bool) -> Result<Self> {
        let mut found = Vec::<Self>::new();
        let mut seen = Vec::new();
        for manifest in files::walk(dir)?.iter().filter(|file| file.ends_with("Cargo.toml")) {
            let manifest = dir.join(manifest);
            if seen.contains(&manifest) {
                continue;
            }
            // A repository may hold templates, and manifests that are broken on purpose.
            for package in members(&manifest, Stdio::null()).unwrap_or_default().packages {
                let is_wanted =
                    name.map_or(package.has_program(may_be_example), |it| it == package.name);
                if is_wanted && !seen.contains(&package.manifest_path) {
                    found
                        .push(Self { name: package.name, manifest: package.manifest_path.clone() });
                }
                seen.push(package.manifest_path);
            }
        }
        <[Self; 1]>::try_from(found).map(|[only]| only).map_err(|found| {
            let message = match (name, found.is_empty()) {
                (Some(name), true) => format!("that source has no package `{name}`"),
                (None, true) => "that source has no package with a program".to_owned(),
                _ => format!("that source has {}", list(found.iter().map(|it| &it.name))),
            };
            Error::new(ErrorKind::Input, message).hint("name the package to install")
        })
    }
}

fn members(manifest: &Path, messages: Stdio) -> Result<Metadata> {
    let mut command = cargo::command("metadata", Some(manifest));
    let text = cargo::output(command.args(["--format-version=1", "--no-deps"]).stderr(messages))?;
    Ok(serde_json::from_str(&text).map_err(std::io::Error::from)?)
}

/// Has cargo copy the package out of its registry, with the user's mirrors and credentials.
fn download(
    name: &str,
    version: Option<&str>,
    args: &InstallArgs,
    scratch: &Path,
) -> Result<PathBuf> {
    // To `cargo install`, a bare version means just that one.
    let exact = |version: &str| semver::Version::parse(version).map(|it| format!("={it}"));
    let version = version.map_or("*".to_owned(), |it| exact(it).unwrap_or_else(|_| it.to_owned()));
    let keys = [("package", Some(name)), ("version", Some(&*version))];
    let places =
        [("registry", args.registry.as_deref()), ("registry-index", args.index.as_deref())];
    let entries = keys.into_iter().chain(places).filter_map(|(key, value)| Some((key, value?)));
    let mut dependency = InlineTable::from_iter(entries);
    dependency.insert("default-features", false.into());
    let manifest = scratch.join("finder/Cargo.toml");
    let text = format!(
        "[package]\nname = 'cuda-platform-install'\nedition = '2021'\n[lib]\npath = 'lib.rs'\n\
         [dependencies]\nwanted = {dependency}\n[workspace]\n"
    );
    files::write_atomic(&manifest, text)?;

    let CargoOptions { offline, config, .. } = args.passed.cargo_options();
    let options =
        CargoOptions { manifest_path: Some(manifest), offline, config, ..CargoOptions::default() };
    let run = |subcommand, args: &[&str]| {
        // `cargo install` too passes over the configuration of the current folder.
        cargo::output(options.command(subcommand).arg("--quiet").args(args).current_dir(scratch))
    };
    run("vendor", &["--respect-source-config", "--versioned-dirs", "all"])?;
    let tree = run("tree", &["--depth=1", "--prefix=none", "--color=never"])?;
    let folder = tree.lines().nth(1).unwrap_or_default().replacen(" v", "-", 1);
    Ok(scratch.join("all").join(folder.split(' ').next().unwrap_or_default()))
}

fn clone(url: &str, args: &InstallArgs, scratch: &Path) -> Result<PathBuf> {
    let dir = scratch.join("repository");
    fs::create_dir(&dir).cannot("create", &dir)?;
    let git = |args: &[&str]| {
        let mut git = Command::new("git");
        let status = git.arg("-C").arg(&dir).args(args).status().cannot("run", "git".as_ref());
        Result::<bool>::Ok(status.map_err(|error| error.hint("install git"))?.success())
    };
    let branch = args.branch.as_ref().map(|name| format!("refs/heads/{name}"));
    let tag = args.tag.as_ref().map(|name| format!("refs/tags/{name}"));
    let reference = args.rev.clone().filter(|rev| rev.starts_with("refs/"));
    let is_there = git(&["init", "--quiet"])?
        && git(&["remote", "add", "--", "origin", url])?
        && match (branch.or(tag).or(reference), &args.rev) {
            // A server may not be asked for a commit by its number.
            (None, Some(commit)) => {
                git(&["fetch", "--quiet", "--tags", "origin"])?
                    && git(&["switch", "--quiet", "--detach", "--", commit])?
            }
            (named, _) => {
                git(&[
                    "fetch",
                    "--quiet",
                    "--depth=1",
                    "origin",
                    named.as_deref().unwrap_or("HEAD"),
                ])? && git(&["switch", "--quiet", "--detach", "FETCH_HEAD"])?
            }
        }
        && git(&["submodule", "--quiet", "update", "--init", "--recursive"])?;
    is_there.then_some(dir.clone()).ok_or_else(|| {
        Error::new(ErrorKind::Input, "git cannot get that repository")
            .hint("correct what git reports above, or clone it yourself and use `--path`")
    })
}
