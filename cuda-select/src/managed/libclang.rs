//! Finding or installing the libclang that bindgen needs.

use std::path::{Path, PathBuf};

use cuda_platform_core::dylib::Dylib;
use cuda_platform_core::layout::entries;
use cuda_platform_core::platform::Platform;

use super::catalog::{Catalog, Part};
use super::installer::Installer;
use super::packages::{Content, PackageSet};
use super::store::Progress;
use crate::inputs::env::Env;
use crate::inputs::settings::Channel;
use crate::{Error, ErrorKind, Result};

/// How a build gets libclang.
#[derive(Debug)]
pub enum Libclang {
    /// It is on the machine or in the store.
    Present(PathBuf),
    /// The packages to try, in order.
    ToInstall(Vec<PackageSet>),
}

impl Libclang {
    /// Looks in `LIBCLANG_PATH`, the system's directories and the store. Downloads nothing.
    pub fn find(installer: &Installer<'_>) -> Result<Self> {
        let Installer { env, settings, host } = *installer;
        if let Some(file) = system_folders(env, host).iter().find_map(|place| usable_in(place)) {
            return Ok(Self::Present(file));
        }
        let Some(host) = host else { return Ok(Self::ToInstall(Vec::new())) };
        let catalog = Catalog::load(&[host], settings.catalog.as_deref())?;
        let set = |channel: Channel| {
            let rows = catalog.rows(channel, host).filter(|row| row.0 == Part::Libclang);
            let packages = rows.map(|row| row.1.clone()).collect();
            PackageSet { content: Content::Libclang, channel, packages }
        };
        let allowed = [Channel::Conda, Channel::Pip]
            .into_iter()
            .filter(|channel| settings.channels.contains(channel));
        let sets: Vec<_> = allowed.map(set).filter(|set| !set.packages.is_empty()).collect();
        let installed = sets.iter().find_map(|set| usable_in_store(&installer.find(set)?));
        Ok(installed.map_or(Self::ToInstall(sets), Self::Present))
    }

    /// The libclang file, installed if need be.
    pub fn obtain(installer: &Installer<'_>, progress: &dyn Fn(Progress<'_>)) -> Result<PathBuf> {
        let sets = match Self::find(installer)? {
            Self::Present(file) => return Ok(file),
            Self::ToInstall(sets) => sets,
        };
        let mut reasons =
            vec!["system  not found in LIBCLANG_PATH or the usual folders".to_owned()];
        for set in &sets {
            let reason = if installer.settings.source.forbids_downloads() {
                "not installed, and `source` is local".to_owned()
            } else {
                match installer.install(set, progress).map(|dir| usable_in_store(&dir)) {
                    Ok(Some(file)) => return Ok(file),
                    Ok(None) => "it does not load on this system".to_owned(),
                    Err(error) if error.kind() == ErrorKind::Install => error.summary(),
                    Err(error) => return Err(error),
                }
            };
            reasons.push(format!("{:<7} {reason}", set.channel));
        }
        Err(Error::new(ErrorKind::Install, "bindgen needs libclang, and there is none")
            .details(reasons)
            .hint(format!(
                "run `{}`, or set LIBCLANG_PATH to the folder that has it",
                install_command(installer.env)
            )))
    }

    /// What [`Libclang::obtain`] would try to install, if the settings and the clients allow any.
    pub fn first_obtainable(&self, installer: &Installer<'_>) -> Option<&PackageSet> {
        let Self::ToInstall(sets) = self else { return None };
        sets.iter().find(|set| {
            !installer.settings.source.forbids_downloads()
                && (installer.unavailable(set.channel).is_none()
                    || installer.missing(set).is_none())
        })
    }
}

fn system_folders(env: &Env, host: Option<Platform>) -> Vec<PathBuf> {
    let system = env.system();
    let mut places: Vec<PathBuf> =
        env.get("LIBCLANG_PATH").map(PathBuf::from).into_iter().collect();
    // An LLVM that is on PATH, as a cluster's module or Homebrew's is.
    for clang in env
        .which("clang")
        .and_then(|clang| clang.canonicalize().ok())
        .filter(|_| system.is_real())
        .iter()
    {
        places.extend(
            clang
                .ancestors()
                .nth(2)
                .into_iter()
                .flat_map(|prefix| ["lib", "lib64", "bin"].map(|dir| prefix.join(dir))),
        );
    }
    places.extend((9..40).rev().map(|major| system.path(&format!("/usr/lib/llvm-{major}/lib"))));
    let multiarch = host.map(|host| format!("/usr/lib/{}", host.library_folders()[0]));
    let usual =
        ["/usr/lib64", "/usr/lib", "/usr/local/lib", "/Library/Developer/CommandLineTools/usr/lib"];
    places.extend(multiarch.iter().map(String::as_str).chain(usual).map(|dir| system.path(dir)));
    places.extend(env.unwatched("ProgramFiles").map(|dir| Path::new(dir).join("LLVM/bin")));
    places
}

fn usable_in_store(dir: &Path) -> Option<PathBuf> {
    ["lib", "native", "Library/bin"].iter().find_map(|folder| usable_in(&dir.join(folder)))
}

/// A libclang that is `place` or is in it, loads, and is new enough for bindgen.
fn usable_in(place: &Path) -> Option<PathBuf> {
    let is_libclang = |path: &PathBuf| {
        let rest = path
            .file_name()
            .and_then(|name| name.to_str()?.strip_prefix("libclang"))
            .unwrap_or_default();
        // `libclang-cpp` and `libclang_rt` are other libraries.
        let rest = rest
            .strip_prefix('-')
            .map_or(rest, |rest| rest.trim_start_matches(|c: char| c.is_ascii_digit()));
        [".so", ".dll", ".dylib"].iter().any(|suffix| rest.starts_with(suffix))
    };
    let files = if place.is_file() { vec![place.to_owned()] } else { entries(place) };
    files.into_iter().filter(is_libclang).find(|file| {
        // SAFETY: bindgen is about to load the same library. The symbol arrived in libclang 9.
        unsafe { Dylib::open(file) }
            .is_ok_and(|library| library.symbol(c"clang_Cursor_isAnonymousRecordDecl").is_some())
    })
}

fn install_command(env: &Env) -> &'static str {
    let commands = [
        ("apt-get", "sudo apt-get install libclang-dev"),
        ("dnf", "sudo dnf install clang-libs"),
        ("pacman", "sudo pacman -S clang"),
        ("zypper", "sudo zypper install clang-devel"),
        ("nix-shell", "nix-shell -p rustPlatform.bindgenHook"),
        ("winget", "winget install LLVM.LLVM"),
        ("brew", "brew install llvm"),
    ];
    commands
        .iter()
        .find(|(manager, _)| env.which(manager).is_some())
        .map_or("pip install libclang", |found| found.1)
}
