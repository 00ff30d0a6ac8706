//! NVIDIA's redistributable archives, through curl and tar.

use std::fs;
use std::path::{Path, PathBuf};

use cuda_platform_core::{digest, files};

use super::{Client, Unpacked, curl, failure, licence_path, run};
use crate::Result;
use crate::error::Context;
use crate::inputs::env::Env;
use crate::inputs::settings::Mirror;
use crate::managed::catalog::Package;

/// Gives the path of tar, and checks for curl unless the mirror is a directory.
pub(super) fn find(env: &Env, mirror: Option<&Mirror>) -> Result<PathBuf, &'static str> {
    if !matches!(mirror, Some(Mirror::Folder(_))) && env.which("curl").is_none() {
        return Err("curl is not on PATH");
    }
    // Windows' own tar reads zip files, and Git's, which may be first on PATH, does not.
    let windows = env
        .unwatched("SystemRoot")
        .and_then(|root| env.which(Path::new(root).join("System32/tar")));
    windows.or_else(|| env.which("tar")).ok_or("tar is not on PATH")
}

pub(super) fn fetch(
    client: &Client<'_>,
    packages: &[&Package],
    scratch: &Path,
) -> Result<Vec<Vec<Unpacked>>> {
    let one = |package: &&Package| {
        let archive = match client.mirror {
            Some(Mirror::Folder(folder)) => folder.join(&package.file),
            _ => {
                let archive = scratch.join(file_name(package));
                curl::download(client, package, &archive).map(|()| archive)?
            }
        };
        let found = digest::of_file(&archive).map_err(files::cannot("read", &archive));
        if found.map_err(|cause| failure(cause.to_string()).caused_by(cause))? != package.sha256 {
            return Err(failure(format!(
                "{} does not have the SHA-256 that the catalog pins",
                file_name(package)
            )));
        }
        let unpacked = unpack(client, package, &archive, &scratch.join(package.folder_name()));
        if archive.starts_with(scratch) {
            fs::remove_file(&archive).cannot("remove", &archive)?;
        }
        unpacked
    };
    packages.iter().map(one).collect()
}

fn file_name(package: &Package) -> &str {
    package.file.rsplit('/').next().unwrap_or_default()
}

/// Unpacks an archive. Nothing can escape the directory: tar refuses a member with `..` in its
/// name, and the store refuses a link that points outside.
fn unpack(
    client: &Client<'_>,
    package: &Package,
    archive: &Path,
    dir: &Path,
) -> Result<Vec<Unpacked>> {
    fs::create_dir(dir).cannot("create", dir)?;
    let mut tar = client.command(&client.program, dir);
    tar.env_remove("TAR_OPTIONS")
        .args(["--no-same-owner", "--no-same-permissions", "-xf"])
        .arg(archive);
    run(tar)?;

    let mut unpacked = Vec::new();
    for path in files::walk(dir)? {
        // Everything is under one folder that is named after the archive.
        let inner: PathBuf = path.iter().skip(1).collect();
        let relative =
            if inner.starts_with("LICENSE") { licence_path(package, &inner) } else { inner };
        if relative.as_os_str().is_empty() {
            continue;
        }
        let source = dir.join(path);
        let sha256 = match source.is_file() && !source.is_symlink() {
            true => digest::of_file(&source).cannot("read", &source)?,
            false => String::new(),
        };
        unpacked.push(Unpacked { source, relative, sha256 });
    }
    Ok(unpacked)
}
