//! The search for the driver's library.

use std::ffi::{OsStr, c_int};
use std::fs::read;
use std::path::{Path, PathBuf};

use super::{Fault, Problem, STUB_LIBRARY};
use crate::Release;
use crate::dylib::Dylib;
use crate::platform::{Platform, System};

/// The driver's library. The unversioned `libcuda.so` is usually a stub, and is never opened.
pub const FILE_NAME: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

const WSL_FOLDER: &str = "/usr/lib/wsl/lib";

/// The paths at which to look for the driver, in order:
///
/// 1. the file in each folder of `library_path`, so that the search can go on past a stub;
/// 2. WSL's, which a Linux driver installed by mistake would shadow;
/// 3. whatever the system's loader finds;
/// 4. the usual folders, and those of NixOS, Jetson and containers, which the loader may not know.
pub fn candidates(system: &System, library_path: Option<&OsStr>) -> Vec<PathBuf> {
    let by_name = system.is_real().then(|| PathBuf::from(FILE_NAME));
    if cfg!(windows) {
        return by_name.into_iter().collect();
    }
    let in_folder = |folder: PathBuf| Some(folder.join(FILE_NAME)).filter(|file| file.is_file());
    let multiarch = Platform::running(system).map_or("", |platform| platform.library_folders()[0]);
    let usual = [
        &format!("/usr/lib/{multiarch}"),
        "/usr/lib64",
        "/usr/lib",
        "/run/opengl-driver/lib",
        "/usr/local/nvidia/lib64",
        &format!("/usr/lib/{multiarch}/nvidia"),
        &format!("/usr/lib/{multiarch}/tegra"),
    ];
    let listed = library_path.into_iter().flat_map(std::env::split_paths);
    listed
        .filter(|folder| folder.is_absolute())
        .chain([system.path(WSL_FOLDER)])
        .filter_map(in_folder)
        .chain(by_name)
        .chain(usual.iter().filter_map(|folder| in_folder(system.path(folder))))
        .collect()
}

/// The [`candidates`] for this process.
pub fn candidates_here() -> Vec<PathBuf> {
    candidates(&System::current(), std::env::var_os("LD_LIBRARY_PATH").as_deref())
}

/// The driver's library, if anything in this process has loaded it.
pub fn already_loaded() -> Option<PathBuf> {
    Dylib::already_open(OsStr::new(FILE_NAME))?.path()
}

/// A driver library that is loaded in this process.
#[derive(Debug)]
pub struct Opened {
    pub library: Dylib,
    pub path: PathBuf,
    pub version: Release,
}

/// Loads the first real driver among `candidates` into this process. Also gives the problem with
/// each one that was skipped.
pub fn open_first(candidates: &[PathBuf]) -> (Option<Opened>, Vec<Problem>) {
    let mut problems = Vec::new();
    let opened = search(candidates, &mut |_| {}, &mut |problem| problems.push(problem));
    (opened, problems)
}

/// As [`open_first`], but calls `trying` before each candidate is opened, so that a crash can be
/// traced to the library that caused it.
pub(super) fn search(
    candidates: &[PathBuf],
    trying: &mut dyn FnMut(&Path),
    report: &mut dyn FnMut(Problem),
) -> Option<Opened> {
    let mut reported = Vec::new();
    for candidate in candidates {
        trying(candidate);
        match open(candidate) {
            Ok(opened) => {
                if let Some(path) = shadowing_wsl(candidate, candidates) {
                    report(Problem { path: path.clone(), fault: Fault::ShadowsWsl });
                }
                return Some(opened);
            }
            // A bare name is not reported. If the loader cannot find it, there just is no driver,
            // and if it can, that is often a file that was tried already.
            Err(problem) if !problem.path.is_absolute() || reported.contains(&problem.path) => {}
            Err(problem) => {
                reported.push(problem.path.clone());
                report(problem);
            }
        }
    }
    None
}

/// If `found` is WSL's driver, another one in the system's folders.
fn shadowing_wsl<'a>(found: &Path, candidates: &'a [PathBuf]) -> Option<&'a PathBuf> {
    let wsl = Path::new(&WSL_FOLDER[1..]).join(FILE_NAME);
    // The library path may have WSL's folder too, and only the system's come after its last place.
    let last = candidates.iter().rposition(|path| path == found && path.ends_with(&wsl))?;
    // Users link WSL's driver into those folders, and container runtimes mount it there.
    let size = |path: &Path| path.metadata().ok().map(|metadata| metadata.len());
    let is_copy = |path: &Path| size(path) == size(found) && read(path).ok() == read(found).ok();
    candidates[last + 1..].iter().find(|path| path.is_absolute() && !is_copy(path))
}

fn open(candidate: &Path) -> Result<Opened, Problem> {
    // SAFETY: the file has the driver's name and is where the system or the user keeps it.
    let library = unsafe { Dylib::open(candidate) }.map_err(|reason| Problem {
        path: candidate.to_owned(),
        fault: Fault::Unloadable(reason),
    })?;
    let path =
        if candidate.is_absolute() { None } else { library.path() }.unwrap_or(candidate.to_owned());
    let mut encoded = 0;
    // SAFETY: this is the signature in `cuda.h`, and the call needs no `cuInit`.
    let status = unsafe {
        library
            .function::<unsafe extern "C" fn(*mut c_int) -> c_int>(c"cuDriverGetVersion")
            .map(|get| get(&mut encoded))
    };
    let fault = match status {
        Some(0) if encoded > 0 => {
            return Ok(Opened {
                library,
                path,
                version: Release::from_encoded(encoded.unsigned_abs()),
            });
        }
        Some(STUB_LIBRARY) => {
            // SAFETY: a stub has no state. Left loaded, it would answer cudart's request for the
            // driver's name in place of a real driver found later.
            unsafe { library.close() };
            Fault::Stub
        }
        Some(0) | None => Fault::Unloadable("it reports no CUDA version".to_owned()),
        Some(status) => Fault::Status(status),
    };
    Err(Problem { path, fault })
}
