//! NVIDIA's wheels, through pip or uv.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use cuda_platform_core::platform::Platform;

use super::{Client, Unpacked, failure, run, wheel};
use crate::Result;
use crate::error::Context;
use crate::inputs::env::Env;
use crate::managed::catalog::Package;

/// The file in the scratch directory that lists the wheels and their hashes.
const PINS: &str = "pins.txt";

/// The prefixes, after `PIP_`, of the variables that say where packages are and how to get there.
const PIP_KEPT: &str = "CERT CLIENT_CERT CONFIG_FILE DEFAULT_TIMEOUT EXTRA_INDEX_URL FIND_LINKS \
    INDEX_URL KEYRING_PROVIDER NO_INDEX NO_PROXY PROXY PYPI_URL RESUME_RETRIES RETRIES TIMEOUT \
    TRUSTED_HOST USE_DEPRECATED USE_FEATURE";

/// The same after `UV_`, with those that say where Python is.
const UV_KEPT: &str = "AZURE_ CONCURRENT_ CONFIG_FILE CREDENTIALS_ DEFAULT_INDEX EXTRA_INDEX_URL \
    FIND_LINKS GCS_ HTTP_ INDEX INSECURE_HOST KEYRING_PROVIDER NATIVE_TLS NO_CONFIG NO_INDEX \
    NO_SYSTEM_CONFIG OFFLINE PREVIEW PYTHON REQUEST_TIMEOUT S3_ SYSTEM_CERTS";

/// The lists and switches of `pip.conf` that would change what is installed, or where.
const PIP_EMPTIED: &str = "ABI BUILD_CONSTRAINT BUILD_OPTION CONSTRAINT EDITABLE GLOBAL_OPTION \
    INSTALL_OPTION PLATFORM REQUIREMENT REQUIREMENTS_FROM_SCRIPT";
const PIP_TURNED_OFF: &str = "DRY_RUN NO_REQUIRE_HASHES ONLY_DEPS REQUIRE_VIRTUALENV USER";

/// Finds the clients. pip comes before uv: an index in `pip.conf` is common, and uv does not read
/// that file.
pub(super) fn find(env: &Env) -> Result<Vec<PathBuf>, &'static str> {
    let mut programs = Vec::from_iter(["pip3", "pip"].iter().filter_map(|name| env.which(name)));
    // In one folder, the two are the same program.
    programs.dedup_by(|a, b| a.parent() == b.parent());
    let uv_is_configured = ["UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_INDEX"]
        .iter()
        .any(|name| env.unwatched(name).is_some());
    if let Some(uv) = env.which("uv") {
        programs.insert(if uv_is_configured { 0 } else { programs.len() }, uv);
    }
    // Windows' installer of Python puts only its launcher on PATH.
    programs.extend(cfg!(windows).then(|| env.which("py")).flatten());
    if programs.is_empty() { Err("neither pip nor uv is on PATH") } else { Ok(programs) }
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
    let pins = scratch.join(PINS);
    fs::write(&pins, packages.iter().map(line).collect::<String>()).cannot("write", &pins)?;

    let foreign = packages
        .first()
        .map(|package| package.platform)
        .filter(|platform| !same_wheels(Some(*platform), client.host));
    let mut command = match client.is("uv") {
        true => uv_install(client, packages, foreign, scratch)?,
        false => pip_install(client, foreign, scratch),
    };
    command.args(["--quiet", "--require-hashes", "--target=site"]);
    run(command)?;

    let site = scratch.join("site");
    packages.iter().map(|package| wheel::files_of(package, &site)).collect()
}

/// The client's command, without those of its variables that start with `prefix` and are not `kept`.
fn command_keeping(client: &Client<'_>, prefix: &str, kept: &str, scratch: &Path) -> Command {
    let mut command = client.command(&client.program, scratch);
    for name in client.env.names() {
        let is_kept = |rest: &str| {
            kept.split_whitespace().any(|start| rest.to_ascii_uppercase().starts_with(start))
        };
        if name.strip_prefix(prefix).is_some_and(|rest| !is_kept(rest)) {
            command.env_remove(name);
        }
    }
    command
}

fn pip_install(client: &Client<'_>, foreign: Option<Platform>, scratch: &Path) -> Command {
    let mut command = command_keeping(client, "PIP_", PIP_KEPT, scratch);
    if client.is("py") {
        command.args(["-m", "pip"]);
    }
    // pip's cache is turned off: the store makes it needless, and it reads a whole wheel into
    // memory.
    command.args(["install", "--no-cache-dir", "--no-compile", "--no-input"]);
    command.args(["--disable-pip-version-check", "--no-deps", "--only-binary=:all:", "-r", PINS]);
    command
        .args(foreign.into_iter().flat_map(pip_platforms).map(|tag| format!("--platform={tag}")));

    // The rest overrides `pip.conf`. pip ignores an empty variable, and reads a space as an empty
    // list.
    command.args(["--prefix=", "--root"]).arg(scratch.ancestors().last().unwrap_or(scratch));
    for (names, value) in [(PIP_EMPTIED, " "), (PIP_TURNED_OFF, "0"), ("REPORT", "report.json")] {
        command.envs(names.split_whitespace().map(|name| (format!("PIP_{name}"), value)));
    }
    command
}

fn uv_install(
    client: &Client<'_>,
    packages: &[&Package],
    foreign: Option<Platform>,
    scratch: &Path,
) -> Result<Command> {
    let uv = |args: &[&str]| {
        let mut command = command_keeping(client, "UV_", UV_KEPT, scratch);
        command.args(args).args(["--no-cache", "--no-python-downloads"]);
        command.env("UV_PYTHON_PREFERENCE", "managed");
        command
    };
    // Unlike `install`, `sync` ignores the constraints, overrides and exclusions in `uv.toml`.
    // The cache is temporary, so symbolic links into it would dangle.
    let mut command = uv(&["pip", "sync", PINS, "--link-mode=hardlink", "--no-compile"]);
    // Only a package's own name prevails over `no-binary` for all.
    command.args(packages.iter().map(|package| format!("--only-binary={}", package.name)));
    command.args(foreign.map(|platform| format!("--python-platform={}", uv_platform(platform))));
    // uv wants to see a Python. These wheels have no use for it, so any can stand in for one that
    // the user asks for and lacks.
    let find = |request: &str| run(uv(&["python", "find", request])).map(|_| request.to_owned());
    let asked = client.env.unwatched("UV_PYTHON").and_then(|request| find(request.to_str()?).ok());
    let python = asked.map_or_else(|| find("any"), Ok).map_err(|error| {
        let remedy = "uv installs wheels only if it finds a Python (`uv python install`)";
        failure(format!("{remedy}: {}", error.summary()))
    })?;
    command.env("UV_PYTHON", python);
    Ok(command)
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
