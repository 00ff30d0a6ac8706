//! Forward compatibility: a toolkit's own copy of a newer driver, over an older kernel module.

use std::path::{Path, PathBuf};

use super::{Depth, Driver, FILE_NAME, Fault, Problem, isolate};
use crate::dylib::Dylib;
use crate::{Release, layout};

/// Where NVIDIA's packages, its container images and conda put the driver under a toolkit's root.
const FOLDERS: [&str; 3] = ["compat", "compat/lib.real", "cuda-compat"];

/// The compat driver under one of `roots` that should serve in place of the system's.
///
/// It is used only if the first driver among `system` is older than `toolkit`, and if it is newer
/// than that one and starts with all the same GPUs. Both are asked in child processes, because a
/// process cannot exchange a driver that it has loaded. Each one that is refused joins `problems`.
pub fn choose(
    roots: &[PathBuf],
    toolkit: Release,
    system: &[PathBuf],
    problems: &mut Vec<Problem>,
) -> Option<PathBuf> {
    let folders = roots.iter().flat_map(|root| FOLDERS.map(|folder| root.join(folder)));
    let offered: Vec<PathBuf> =
        folders.map(|folder| folder.join(FILE_NAME)).filter(|file| file.is_file()).collect();
    if offered.is_empty() || super::probe(system, Depth::Version).driver?.version >= toolkit {
        return None;
    }
    let installed = super::probe(system, Depth::Quick).driver?;
    offered.into_iter().find(|path| {
        let tried = try_out(path, &installed);
        tried
            .map_err(|why| {
                problems.push(Problem { path: path.clone(), fault: Fault::CompatRefused(why) })
            })
            .is_ok()
    })
}

fn try_out(path: &Path, installed: &Driver) -> Result<(), String> {
    let compat = path.to_owned();
    let probe =
        isolate::run(vec![compat.clone()], Depth::Initialize, move || open_companions(&compat));
    let module = || {
        super::kernel_module_version()
            .map_or(String::new(), |version| format!(" over the kernel module {version}"))
    };
    match (probe.driver, probe.problems.first().map(|problem| &problem.fault)) {
        (Some(compat), _) if compat.version <= installed.version => Err(format!(
            "it supports CUDA {}, which is no newer than the system's {}",
            compat.version, installed.version
        )),
        (Some(compat), None) if compat.gpus.len() >= installed.gpus.len().max(1) => Ok(()),
        (Some(compat), None) => {
            Err(format!("it supports {} of the {} GPUs", compat.gpus.len(), installed.gpus.len()))
        }
        (compat, Some(Fault::Status(status))) => {
            let version = compat
                .map_or(String::new(), |compat| format!(" supports CUDA {} but", compat.version));
            Err(format!("it{version} did not start{} (error {status})", module()))
        }
        (_, Some(Fault::Unloadable(reason))) => Err(reason.clone()),
        (_, Some(Fault::Crashed)) => Err("it crashed".to_owned()),
        (_, Some(Fault::Hung)) => Err("it gave no answer".to_owned()),
        _ => Err("it is not a working driver".to_owned()),
    }
}

/// Opens the compilers beside the compat driver at `path`, which would ask for them by name and get
/// the system's older ones.
pub fn open_companions(path: &Path) {
    // In this order, each comes after those that it needs.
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
            // SAFETY: these are the driver's own libraries. It reports one that it misses itself.
            drop(unsafe { Dylib::open(file) });
        }
    }
}
