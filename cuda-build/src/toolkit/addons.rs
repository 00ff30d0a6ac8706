//! The add-on libraries: cuDNN, cuTENSOR and NCCL, which have their own versions and are often
//! installed outside the toolkit.

use std::fs;
use std::path::{Path, PathBuf};

use cuda_platform_core::layout::{Layout, entries, newest_first, version_in_name, wheels_beside};
use cuda_platform_core::{Capability, Component, Origin, Release, Version};

use super::defect::AddonMismatch;
use super::inspect::defines;
use super::{Defect, Toolkit, is_system_dir};
use crate::inputs::request::Request;

/// Whether this version of an add-on library runs on all of `gpus`.
pub fn supports_gpus(component: Component, version: Version, gpus: &[Capability]) -> bool {
    let oldest = match component {
        Component::Cudnn if version.release >= Release::new(9, 11) => 75,
        Component::Cudnn if version.release.major >= 9 => 50,
        Component::Cutensor if version.release >= Release::new(2, 3) => 70,
        _ => 0,
    };
    gpus.iter().all(|gpu| *gpu >= Capability::from_sm(oldest))
}

/// Adds the first copy of `component` that suits the toolkit, the settings and the GPUs.
///
/// It is looked for in the folders that its own variables name, the toolkit, the wheels beside the
/// toolkit, and the system's folders. One that no feature asked for counts only inside the toolkit.
pub(super) fn add(
    toolkit: &mut Toolkit,
    component: Component,
    is_wanted: bool,
    request: &Request<'_>,
) -> Result<(), Defect> {
    let row = component.row();
    let (Some(facts), Some(library)) = (&row.addon, &row.library) else { return Ok(()) };
    let major = toolkit.release().major;
    let mut layouts = vec![toolkit.layout.clone()];
    if is_wanted && toolkit.origin == Origin::Local {
        let at = |prefix: PathBuf| layout_for(&prefix, library.stem, major, toolkit);
        let named = facts
            .variables
            .iter()
            .filter_map(|variable| request.env.get(variable))
            .map(PathBuf::from);
        layouts.splice(0..0, named.map(at));
        layouts.extend(usual_prefixes(toolkit.root(), library.stem, request).into_iter().map(at));
    }

    let mut first_mismatch = None;
    for layout in layouts {
        let Some(header) =
            layout.header(facts.version_header).or_else(|| layout.header(row.headers[0]))
        else {
            continue;
        };
        let names = ["MAJOR", "MINOR", "PATCH", "PATCHLEVEL"]
            .map(|part| format!("{}_{part}", facts.macros));
        let [Some(own_major), Some(minor), patch, level] =
            defines(&header, names.each_ref().map(String::as_str))
        else {
            continue;
        };
        let version = Version { release: Release::new(own_major, minor), patch: patch.or(level) };
        let Some(file) = layout
            .versioned_library(library.stem, &[&own_major.to_string()])
            .or_else(|| layout.library_file(&format!("{}.dll", library.stem)))
        else {
            continue;
        };
        let mismatch = match (
            request.settings.library_version(component),
            built_for(&file, library.stem, request),
        ) {
            (Some(pin), _) if !pin.matches(version) => AddonMismatch::Version(pin.clone()),
            (_, Some(other)) if other != major => AddonMismatch::CudaMajor(other),
            _ if !supports_gpus(component, version, &request.target_gpus()) => {
                AddonMismatch::DroppedGpu
            }
            _ => {
                adopt(toolkit, &header, &file, &layout);
                toolkit.libraries.push((component, file));
                toolkit.addon_versions.push((component, version));
                return Ok(());
            }
        };
        first_mismatch.get_or_insert(Defect::Addon { component, version, file, mismatch });
    }
    Err(first_mismatch.unwrap_or(Defect::lacks(component)))
}

/// Adds the library's folders to the toolkit's, but never a system folder of libraries, from which
/// another toolkit's files could then be taken.
fn adopt(toolkit: &mut Toolkit, header: &Path, file: &Path, found_in: &Layout) {
    let is_system = is_system_dir(&file.with_file_name(""), found_in.platform);
    let layout = &mut toolkit.layout;
    if let Some(dir) =
        header.parent().filter(|dir| !layout.include.iter().any(|known| known == dir))
    {
        layout.include.push(dir.to_owned());
    }
    if !is_system {
        let new: Vec<PathBuf> =
            found_in.lib.iter().filter(|dir| !layout.lib.contains(dir)).cloned().collect();
        layout.lib.extend(new);
    }
}

fn usual_prefixes(root: &Path, stem: &str, request: &Request<'_>) -> Vec<PathBuf> {
    let system = request.env.system();
    let mut prefixes = wheels_beside(root, stem);
    // The HPC SDK: `comm_libs/X.Y/nccl` beside `cuda/X.Y`.
    prefixes.extend(
        root.ancestors()
            .nth(2)
            .zip(root.file_name())
            .map(|(sdk, name)| sdk.join("comm_libs").join(name).join(stem)),
    );
    if let Some(programs) = request.env.unwatched("ProgramFiles") {
        prefixes.extend(newest_first(entries(
            &Path::new(programs).join("NVIDIA").join(stem.to_ascii_uppercase()),
        )));
    }
    prefixes.extend([system.path("/usr/local"), system.path("/usr")]);
    prefixes
}

/// The layout under `prefix`, with the subfolders in which packages keep a build for one CUDA
/// major.
fn layout_for(prefix: &Path, stem: &str, major: u32, toolkit: &Toolkit) -> Layout {
    let mut layout = Layout::at(prefix, toolkit.layout.platform);
    let architectures = layout.platform.library_folders();
    for dirs in [&mut layout.include, &mut layout.lib] {
        let mut deeper = Vec::new();
        for dir in dirs.iter() {
            deeper.extend([dir.join(major.to_string()), dir.join(format!("lib{stem}/{major}"))]);
            if toolkit.layout.platform.is_windows() {
                deeper.extend(
                    newest_first(entries(dir)).into_iter().filter(|sub| {
                        version_in_name(sub).is_some_and(|v| v.release.major == major)
                    }),
                );
            }
        }
        let by_architecture: Vec<PathBuf> = deeper
            .iter()
            .chain(&*dirs)
            .flat_map(|dir| architectures.iter().map(|name| dir.join(name)))
            .collect();
        deeper.extend(by_architecture);
        deeper.retain(|dir| dir.is_dir() && !dirs.contains(dir));
        dirs.splice(0..0, deeper);
    }
    layout
}

/// The CUDA major that the library `file` was built for, if its packaging says.
///
/// Its soname does not tell, and asking the library itself would mean loading hundreds of
/// megabytes.
fn built_for(file: &Path, stem: &str, request: &Request<'_>) -> Option<u32> {
    let major_after = |text: &str, marks: &[&str]| {
        let after = marks.iter().flat_map(|mark| text.split(*mark).skip(1));
        after.filter_map(|rest| rest.get(..2)?.parse::<u32>().ok()).find(|major| *major >= 10)
    };
    if let Some(site) = file
        .ancestors()
        .find(|dir| dir.ends_with("site-packages") || dir.ends_with("dist-packages"))
    {
        let names = entries(site)
            .into_iter()
            .filter_map(|path| Some(path.file_name()?.to_str()?.to_owned()));
        return names
            .filter(|name| name.ends_with(".dist-info"))
            .find_map(|name| major_after(&name, &[&format!("{stem}_cu")]));
    }
    let system = request.env.system();
    if file.starts_with(system.path("/usr/lib")) {
        let status = fs::read_to_string(system.path("/var/lib/dpkg/status")).ok()?;
        let start = format!("Package: lib{stem}");
        let installed = status
            .split("\n\n")
            .filter(|entry| entry.starts_with(&start) && entry.contains("ok installed"));
        let lines = installed
            .flat_map(str::lines)
            .filter(|line| line.starts_with("Package:") || line.starts_with("Version:"));
        let mut majors: Vec<u32> =
            lines.filter_map(|line| major_after(line, &["cuda-", "+cuda"])).collect();
        majors.dedup();
        // cuTENSOR's builds for two majors can be installed side by side.
        return majors.pop().filter(|_| majors.is_empty());
    }
    // An unpacked archive, such as `cudnn-linux-x86_64-9.14.0.64_cuda13-archive`.
    major_after(file.to_str()?, &["_cuda"])
}
