//! NVIDIA's redistributable archives, through curl and tar.

use std::fs;
use std::path::{Path, PathBuf};

use cuda_platform_core::{digest, files};

use super::{Client, Unpacked, failure, licence_path, run};
use crate::Result;
use crate::error::Context;
use crate::inputs::env::Env;
use crate::inputs::settings::Mirror;
use crate::managed::catalog::Package;

const NVIDIA: &str = "https://developer.download.nvidia.com/compute";

/// Cargo's own default, in seconds, for how long a server may be silent.
const DEFAULT_TIMEOUT: u32 = 30;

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
            _ => download(client, package, scratch)?,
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

fn download(client: &Client<'_>, package: &Package, scratch: &Path) -> Result<PathBuf> {
    let (base, user, query) = match client.mirror {
        Some(Mirror::Url { base, user, query }) => {
            (base.as_str(), user.as_deref(), query.as_deref())
        }
        _ => (NVIDIA, None, None),
    };
    let mut url = format!("{base}/{}", package.file);
    if let Some(user) = user {
        let escaped =
            user.replace('@', "%40").replace('/', "%2F").replace('?', "%3F").replace('#', "%23");
        url = url.replacen("://", &format!("://{escaped}@"), 1);
    }
    url.extend(query.map(|query| format!("?{query}")));

    let setting = |name| client.env.unwatched(name).and_then(|value| value.to_str());
    let timeout = setting("CARGO_HTTP_TIMEOUT")
        .and_then(|text| text.parse().ok())
        .unwrap_or(DEFAULT_TIMEOUT)
        .to_string();
    let options = [
        ("url", Some(url.as_str())),
        ("proxy", setting("CARGO_HTTP_PROXY")),
        ("cacert", setting("CARGO_HTTP_CAINFO")),
    ];
    let quote = |(name, value): (&str, Option<&str>)| {
        Some(format!(
            "{name} = \"{}\"\n",
            value?.replace('\\', "\\\\").replace('"', "\\\"").replace(['\n', '\r'], "")
        ))
    };
    // The URL is passed on stdin, so that credentials are neither in the process list nor on the
    // disk.
    let (reader, mut writer) = std::io::pipe()?;
    std::io::Write::write_all(
        &mut writer,
        options.into_iter().filter_map(quote).collect::<String>().as_bytes(),
    )?;
    drop(writer);

    let mut curl = client.command(&client.env.which("curl").unwrap_or_default(), scratch);
    curl.args([
        "--fail",
        "--silent",
        "--show-error",
        "--location",
        "--globoff",
        "--retry",
        "1",
        "--speed-limit",
        "1",
    ])
    .args(["--connect-timeout", &timeout, "--speed-time", &timeout])
    .args([
        "--max-filesize",
        &package.size.to_string(),
        "--output",
        file_name(package),
        "--config",
        "-",
    ])
    .stdin(reader);
    run(curl).map_err(|error| error.details([format!("while getting {base}/{}", package.file)]))?;
    Ok(scratch.join(file_name(package)))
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
