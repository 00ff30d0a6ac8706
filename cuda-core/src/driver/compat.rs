//! Forward compatibility: using the newer driver library that a toolkit's `cuda-compat` package
//! provides, with the system's older kernel module.

use std::path::{Path, PathBuf};

use super::probe::probe_after;
use super::{
    Depth, Driver, FILE_NAME, Fault, Probe, Problem, Timeout, already_loaded, can_isolate,
    kernel_module_version, open_first, probe_within, visible_gpus,
};
use crate::dylib::Dylib;
use crate::{Release, layout};

/// Where NVIDIA's packages, its container images and conda put the driver under a toolkit's root.
const FOLDERS: [&str; 3] = ["compat", "compat/lib.real", "cuda-compat"];

/// The compat driver under one of `roots` that should serve in place of the system's.
///
/// It is used only if the first driver among `system` is older than `toolkit`, and if it is newer
/// than that one and starts. Each one that is refused is added to `problems`.
pub fn choose(
    roots: &[PathBuf],
    toolkit: Release,
    system: &[PathBuf],
    timeout: Timeout,
    problems: &mut Vec<Problem>,
) -> Option<PathBuf> {
    let folders = roots.iter().flat_map(|root| FOLDERS.map(|folder| root.join(folder)));
    let offered: Vec<PathBuf> =
        folders.map(|folder| folder.join(FILE_NAME)).filter(|file| file.is_file()).collect();
    if offered.is_empty() {
        return None;
    }
    let mut installed = probe_within(system, Depth::Version, timeout).driver?;
    if installed.version >= toolkit {
        return None;
    }
    // Listing GPUs starts the system's driver, and a process cannot exchange one that has started.
    let is_isolated = can_isolate();
    if is_isolated {
        installed = probe_within(system, Depth::Quick, timeout).driver?;
    } else if already_loaded().is_some() {
        return None;
    }
    offered.into_iter().find(|path| {
        let verdict = if is_isolated {
            let compat = path.clone();
            let (prepare, only) = (move || open_companions(&compat), std::slice::from_ref(path));
            judge(&probe_after(prepare, only, Depth::Initialize, timeout), &installed)
        } else {
            try_in_this_process(path, &installed)
        };
        let refuse = |why| Problem { path: path.clone(), fault: Fault::CompatRefused(why) };
        verdict.map_err(|why| problems.push(refuse(why))).is_ok()
    })
}

/// Starts the compat driver at `path`, and unloads it again if it cannot replace `installed`.
fn try_in_this_process(path: &Path, installed: &Driver) -> Result<(), String> {
    let (opened, mut problems) = open_first(&[path.to_owned()]);
    let Some(opened) = opened else { return judge(&Probe { driver: None, problems }, installed) };
    let mut driver = Driver { version: opened.version, path: path.to_owned(), gpus: Vec::new() };
    if driver.version > installed.version {
        match visible_gpus(&opened) {
            Ok(gpus) => driver.gpus = gpus,
            Err(status) => {
                problems.push(Problem { path: path.to_owned(), fault: Fault::Status(status) });
            }
        }
    }
    judge(&Probe { driver: Some(driver), problems }, installed).inspect_err(|_| {
        // SAFETY: the driver was not started or failed to start, so it has given out no handles.
        unsafe { opened.library.close() }
    })
}

/// Why the compat driver that `probe` describes cannot replace `installed`, if it cannot.
fn judge(probe: &Probe, installed: &Driver) -> Result<(), String> {
    match (&probe.driver, probe.problems.first().map(|problem| &problem.fault)) {
        (Some(compat), _) if compat.version <= installed.version => Err(format!(
            "it supports CUDA {}, which is no newer than the system's {}",
            compat.version, installed.version
        )),
        (Some(compat), None) if compat.gpus.len() >= installed.gpus.len().max(1) => Ok(()),
        (Some(compat), None) => {
            Err(format!("it supports {} of the {} GPUs", compat.gpus.len(), installed.gpus.len()))
        }
        (compat, Some(Fault::Status(status))) => {
            let version = compat.as_ref().map(|it| format!(" supports CUDA {} but", it.version));
            let module = kernel_module_version().map(|it| format!(" over the kernel module {it}"));
            let (version, module) = (version.unwrap_or_default(), module.unwrap_or_default());
            Err(format!("it{version} did not start{module} (error {status})"))
        }
        (_, Some(Fault::Unloadable(reason))) => Err(reason.clone()),
        (_, Some(Fault::Crashed)) => Err("it crashed".to_owned()),
        (_, Some(Fault::Hung(timeout))) => Err(format!("it gave no answer in {timeout} s")),
        _ => Err("it is not a working driver".to_owned()),
    }
}

/// Opens the JIT compilers beside the compat driver at `path`. The driver loads them by soname, and
/// would otherwise get the system's older ones.
pub fn open_companions(path: &Path) {
    // Each library is listed after those that it depends on.
    const COMPANIONS: [&str; 5] = [
        "nvidia-gpucomp",
        "nvidia-nvvm",
        "nvidia-nvvm70",
        "nvidia-ptxjitcompiler",
        "nvidia-tileiras",
    ];
    let files = path.parent().map(layout::entries).unwrap_or_default();
    for stem in COMPANIONS {
        for file in files
            .iter()
            .filter(|file| layout::shared_library_name(file).is_some_and(|name| name.0 == stem))
        {
            // SAFETY: these are the driver's own libraries. If one fails to load, the driver
            // reports that when it needs the library.
            drop(unsafe { Dylib::open(file) });
        }
    }
}
