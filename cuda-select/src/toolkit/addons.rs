//! The add-on libraries, such as cuDNN and CUTLASS, which have their own versions and are
//! often installed outside the toolkit.

use std::fs;
use std::path::{Path, PathBuf};

use cuda_platform_core::layout::{Layout, entries, newest_first, version_in_name, wheel_beside};
use cuda_platform_core::{Capability, Component, Origin, Release, Version};

use super::defect::AddonMismatch;
use super::inspect::defines;
use super::{Defect, Toolkit, is_system_dir};
use crate::inputs::request::Request;

/// The oldest GPU that this version of an add-on library has code for, if that is known.
pub fn oldest_gpu(component: Component, version: Version) -> Option<Capability> {
    let floors = component.row().addon.as_ref()?.floors;
    let (_, oldest) = floors.iter().rfind(|(from, _)| *from <= version.release)?;
    Some(Capability::from_sm(*oldest))
}

/// Whether this version of an add-on library runs on all of `gpus`.
fn supports_gpus(component: Component, version: Version, gpus: &[Capability]) -> bool {
    gpus.iter().all(|gpu| Some(*gpu) >= oldest_gpu(component, version))
}

/// How well a version of an add-on library suits a build. More is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Merit {
    /// Another major has another API, which is too high a price for GPUs that nobody has named.
    major: u32,
    /// Whether it runs on every GPU that gets code.
    pub is_complete: bool,
}

impl Merit {
    /// `None` if `version` does not run on a GPU that the program is for.
    pub fn of(
        component: Component,
        version: Version,
        toolkit: Release,
        request: &Request<'_>,
    ) -> Option<Self> {
        let oldest = request.oldest_gpu_with_code(toolkit);
        supports_gpus(component, version, &request.target_gpus()).then(|| Self {
            major: version.release.major,
            is_complete: supports_gpus(component, version, oldest.as_slice()),
        })
    }
}

/// Whether a variable names a copy of `component` that would serve any toolkit.
pub fn is_named_by_a_variable(component: Component, request: &Request<'_>) -> bool {
    let row = component.row();
    let suits = |prefix: PathBuf| {
        let layout = Layout::at(&prefix, request.platform);
        let pin = request.settings.library_version(component);
        version_in(&layout, component)
            .is_some_and(|(version, _)| pin.is_none_or(|pin| pin.matches(version)))
    };
    row.library.is_none() && named_prefixes(component, request).into_iter().any(suits)
}

fn named_prefixes(component: Component, request: &Request<'_>) -> Vec<PathBuf> {
    let variables = component.row().addon.iter().flat_map(|facts| facts.variables);
    variables.filter_map(|variable| request.env.get(variable)).map(PathBuf::from).collect()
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
    let (is_local, major) = (toolkit.origin == Origin::Local, toolkit.release().major);
    let at = |prefix: PathBuf| layout_for(&prefix, row.name, major, toolkit);
    let mut layouts = Vec::new();
    // Headers alone cannot be for the wrong major, so they serve a managed toolkit too.
    if is_wanted && (is_local || row.library.is_none()) {
        layouts.extend(named_prefixes(component, request).into_iter().map(at));
    }
    layouts.push(toolkit.layout.clone());
    if is_wanted && is_local {
        layouts.extend(usual_prefixes(toolkit.root(), component, request).into_iter().map(at));
    }
    add_first(toolkit, component, layouts, request)
}

/// Adds the copy of `component` that we installed in `dir`, and gives the folder of its `include`.
pub(super) fn add_installed(
    toolkit: &mut Toolkit,
    component: Component,
    dir: &Path,
    request: &Request<'_>,
) -> Result<PathBuf, Defect> {
    // The store drops the first folder of each path in a wheel.
    let wheel_folder = component.row().addon.as_ref().map_or("", |facts| facts.wheel_folder);
    let in_wheel = dir.join(Path::new(wheel_folder).iter().skip(1).collect::<PathBuf>());
    let prefix = if in_wheel.is_dir() { in_wheel } else { dir.to_owned() };
    add_first(toolkit, component, vec![Layout::at(&prefix, request.platform)], request)?;
    Ok(prefix)
}

/// The version of `component` in `layout`, and the include directory that has it.
fn version_in(layout: &Layout, component: Component) -> Option<(Version, PathBuf)> {
    let row = component.row();
    let facts = row.addon.as_ref()?;
    let in_dir = |name: &str| {
        layout.include.iter().map(|dir| (dir, dir.join(name))).find(|(_, file)| file.is_file())
    };
    let (dir, header) = in_dir(facts.version_header).or_else(|| in_dir(row.headers[0]))?;
    let names =
        ["MAJOR", "MINOR", "PATCH", "PATCHLEVEL"].map(|part| format!("{}_{part}", facts.macros));
    let [major, minor, patch, level] = defines(&header, names.each_ref().map(String::as_str));
    Some((Version { release: Release::new(major?, minor?), patch: patch.or(level) }, dir.clone()))
}

fn add_first(
    toolkit: &mut Toolkit,
    component: Component,
    layouts: Vec<Layout>,
    request: &Request<'_>,
) -> Result<(), Defect> {
    let row = component.row();
    let mut first_mismatch = None;
    for layout in layouts {
        let Some((version, include)) = version_in(&layout, component) else { continue };
        let file = row.library.as_ref().and_then(|library| {
            (layout.versioned_library(library.stem, &[&version.release.major.to_string()]))
                .or_else(|| layout.library_file(&format!("{}.dll", library.stem)))
        });
        if file.is_none() && row.library.is_some() {
            continue;
        }
        let major = file.as_ref().and_then(|file| built_for(file, row.name, request));
        let mismatch = match (request.settings.library_version(component), major) {
            (Some(pin), _) if !pin.matches(version) => AddonMismatch::Version(pin.clone()),
            (_, Some(other)) if other != toolkit.release().major => AddonMismatch::CudaMajor(other),
            _ if !supports_gpus(component, version, &request.target_gpus()) => {
                AddonMismatch::DroppedGpu
            }
            _ => {
                adopt_headers(toolkit, component, include);
                if let Some(file) = file {
                    adopt_libraries(toolkit, &file, &layout);
                    toolkit.libraries.push((component, file));
                }
                toolkit.addon_versions.push((component, version));
                return Ok(());
            }
        };
        let file = file.unwrap_or(include);
        first_mismatch.get_or_insert(Defect::Addon { component, version, file, mismatch });
    }
    Err(first_mismatch.unwrap_or(Defect::lacks(component)))
}

/// Adds `include` to the toolkit's folders, ahead of any that has another copy of `component`.
fn adopt_headers(toolkit: &mut Toolkit, component: Component, include: PathBuf) {
    let known = &mut toolkit.layout.include;
    if known.contains(&include) {
        return;
    }
    // CUTLASS keeps `cutlass/util`, which its own examples use, apart from its other headers.
    let utilities = Some(include.with_file_name("tools/util/include")).filter(|dir| dir.is_dir());
    let has_a_copy = |dir: &PathBuf| dir.join(component.row().headers[0]).is_file();
    // A directory that many packages share must not hide the toolkit's own headers.
    let is_shared = include.join("cuda.h").exists();
    let at = known.iter().position(has_a_copy).filter(|_| !is_shared).unwrap_or(known.len());
    known.splice(at..at, [include].into_iter().chain(utilities));
}

/// Adds the library's folders to the toolkit's, but never a system folder, from which another
/// toolkit's files could then be taken.
fn adopt_libraries(toolkit: &mut Toolkit, file: &Path, found_in: &Layout) {
    if !is_system_dir(&file.with_file_name(""), found_in.platform) {
        let known = &mut toolkit.layout.lib;
        let new: Vec<PathBuf> =
            found_in.lib.iter().filter(|dir| !known.contains(dir)).cloned().collect();
        known.extend(new);
    }
}

fn usual_prefixes(root: &Path, component: Component, request: &Request<'_>) -> Vec<PathBuf> {
    let (system, stem) = (request.env.system(), component.row().name);
    let mut prefixes = Vec::from_iter(wheel_beside(root, component));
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
