//! NVIDIA's wheels, through pip or uv.

use std::fs;
use std::path::{Component, Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use cuda_platform_core::layout;
use cuda_platform_core::platform::Platform;

use super::{Client, Unpacked, failure, licence_path, run};
use crate::Result;
use crate::error::Context;
use crate::inputs::env::Env;
use crate::managed::catalog::Package;

/// Finds the client. pip is preferred to uv: an index in `pip.conf` is common, and uv does not read
/// that file.
pub(super) fn find(env: &Env) -> Result<PathBuf, &'static str> {
    let uv_is_configured = ["UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_INDEX"]
        .iter()
        .any(|name| env.unwatched(name).is_some());
    let first = uv_is_configured.then_some("uv");
    // Windows' installer of Python puts only its launcher on PATH.
    let names = first.into_iter().chain(["pip3", "pip", "uv"]).chain(cfg!(windows).then_some("py"));
    names.filter_map(|name| env.which(name)).next().ok_or("neither pip nor uv is on PATH")
}

pub(super) fn fetch(
    client: &Client<'_>,
    packages: &[&Package],
    scratch: &Path,
) -> Result<Vec<Vec<Unpacked>>> {
    let line = |package: &&Package| {
        let hashes: String =
            package.sha256.split(',').map(|hash| format!(" --hash=sha256:{hash}")).collect();
        format!("{}=={}{hashes}\n", package.name, package.version)
    };
    let pins = scratch.join("pins.txt");
    fs::write(&pins, packages.iter().map(line).collect::<String>()).cannot("write", &pins)?;

    let foreign = packages
        .first()
        .map(|package| package.platform)
        .filter(|platform| !same_wheels(Some(*platform), client.host));
    let mut command = client.command(&client.program, scratch);
    if client.is("uv") {
        command.args(["pip", "install", "--no-cache", "--no-python-downloads"]);
        command
            .args(foreign.map(|platform| format!("--python-platform={}", uv_platform(platform))));
    } else {
        if client.is("py") {
            command.args(["-m", "pip"]);
        }
        // pip's cache is turned off: the store makes it needless, and it reads a whole wheel into
        // memory.
        command.args([
            "install",
            "--no-cache-dir",
            "--no-compile",
            "--no-user",
            "--no-input",
            "--disable-pip-version-check",
        ]);
        command.args(
            foreign.into_iter().flat_map(pip_platforms).map(|tag| format!("--platform={tag}")),
        );
        command.env("PIP_REQUIRE_VIRTUALENV", "0");
    }
    command.args([
        "--quiet",
        "--no-deps",
        "--only-binary=:all:",
        "--require-hashes",
        "--target=site",
        "-r",
        "pins.txt",
    ]);
    run(command)?;

    let site = scratch.join("site");
    packages.iter().map(|package| files_of(package, &site)).collect()
}

fn same_wheels(a: Option<Platform>, b: Option<Platform>) -> bool {
    a.map(uv_platform) == b.map(uv_platform)
}

fn uv_platform(platform: Platform) -> &'static str {
    match platform {
        Platform::LinuxX86_64 => "x86_64-manylinux_2_28",
        Platform::LinuxSbsa | Platform::LinuxTegra => "aarch64-manylinux_2_28",
        Platform::LinuxPpc64le => "powerpc64le-unknown-linux-gnu",
        Platform::WindowsX86_64 => "x86_64-pc-windows-msvc",
        Platform::WindowsArm64 => "aarch64-pc-windows-msvc",
    }
}

/// pip takes each tag literally, and NVIDIA has used many. The hashes decide which file is right.
fn pip_platforms(platform: Platform) -> Vec<String> {
    let arch = match platform {
        Platform::WindowsX86_64 => return vec!["win_amd64".to_owned()],
        Platform::WindowsArm64 => return vec!["win_arm64".to_owned()],
        Platform::LinuxX86_64 => "x86_64",
        Platform::LinuxSbsa | Platform::LinuxTegra => "aarch64",
        Platform::LinuxPpc64le => "ppc64le",
    };
    let old = ["1", "2010", "2014"].map(str::to_owned);
    old.into_iter()
        .chain((5..=39).map(|glibc| format!("_2_{glibc}")))
        .map(|tag| format!("manylinux{tag}_{arch}"))
        .collect()
}

/// Reads the wheel's `RECORD`, whose lines are `path,sha256=<base64>,size`.
fn files_of(package: &Package, site: &Path) -> Result<Vec<Unpacked>> {
    let normal = |name: &str| name.to_ascii_lowercase().replace(['-', '.'], "_");
    let is_its_info = |path: &PathBuf| {
        let name = path
            .file_name()
            .and_then(|name| name.to_str()?.strip_suffix(".dist-info")?.rsplit_once('-'));
        name.is_some_and(|(name, _)| normal(name) == normal(&package.name))
    };
    let info = layout::entries(site).into_iter().find(is_its_info);
    let record = info
        .ok_or_else(|| failure(format!("the client did not install {}", package.name)))?
        .join("RECORD");
    let text = fs::read_to_string(&record).cannot("read", &record)?;
    let file = |line: &str| {
        let mut fields = line.rsplitn(3, ',').skip(1);
        let (hash, path) = (fields.next()?, Path::new(fields.next()?.trim_matches('"')));
        let sha256 = hash.strip_prefix("sha256=").and_then(base64_to_hex).unwrap_or_default();
        Some(Unpacked { source: site.join(path), relative: place(package, path)?, sha256 })
    };
    Ok(text.lines().filter_map(file).collect())
}

/// Merges `nvidia/cublas/lib`, `nvidia/cu13/lib` and `cutensor/lib` into one `lib`, and leaves
/// Python's own files out.
fn place(package: &Package, path: &Path) -> Option<PathBuf> {
    let part =
        |component| if let Component::Normal(name) = component { name.to_str() } else { None };
    let parts: Vec<&str> = path.components().map(part).collect::<Option<_>>()?;
    match parts[..] {
        [.., name] if name.ends_with(".py") || name.ends_with(".pyc") => None,
        [info, .., name] if info.ends_with(".dist-info") => {
            name.to_ascii_lowercase().starts_with("licen").then(|| licence_path(package, path))
        }
        ["bin" | "Scripts", ..] => None,
        ["nvidia", _, _, ..] => Some(parts[2..].iter().collect()),
        [_, _, ..] => Some(parts[1..].iter().collect()),
        _ => None,
    }
}

fn base64_to_hex(text: &str) -> Option<String> {
    URL_SAFE_NO_PAD.decode(text.trim_end_matches('=')).ok().map(hex::encode)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_records_hash_decodes() {
        let of_nothing = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
        assert_eq!(
            super::base64_to_hex("47DEQpj8HBSa-_TImW-5JCeuQeRkm5NMpJWZG3hSuFU").as_deref(),
            Some(of_nothing)
        );
    }
}
