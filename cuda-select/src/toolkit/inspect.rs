//! Reads a toolkit's version and components from its own files, so that a future release works too.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use cuda_platform_core::layout::{Layout, shared_library_name, sublibraries};
use cuda_platform_core::nvcc_args::{APPEND_FLAGS, PREPEND_FLAGS};
use cuda_platform_core::stamp::Stamp;
use cuda_platform_core::{
    Arch, Capability, Component, Linkage, Origin, Release, Tool, Version, digest, driver, process,
};

use super::{Defect, Toolkit, addons};
use crate::inputs::request::Request;

/// Version macros come early in their headers, some of which are over a megabyte.
const HEADER_START: u64 = 64 * 1024;

/// The numeric values of the macros `names` in the header at `path`.
pub(super) fn defines<const N: usize>(path: &Path, names: [&str; N]) -> [Option<u32>; N] {
    let mut start = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(HEADER_START).read_to_end(&mut start));
    let text = String::from_utf8_lossy(&start);
    names.map(|name| {
        text.match_indices("#define ").find_map(|(at, found)| {
            let rest = text[at + found.len()..].trim_start().strip_prefix(name)?;
            rest.starts_with([' ', '\t']).then(|| rest.split_whitespace().next()?.parse().ok())?
        })
    })
}

/// The release that `cuda.h` gives.
pub fn release_of(layout: &Layout) -> Option<Release> {
    let [encoded] = defines(&layout.header("cuda.h")?, ["CUDA_VERSION"]);
    encoded.map(Release::from_encoded)
}

/// The version of a local install, and its toolkit or why it cannot serve `request`.
pub fn inspect_local(
    root: &Path,
    mut layout: Layout,
    request: &Request<'_>,
) -> (Option<Version>, Result<Toolkit, Defect>) {
    let Some(release) = release_of(&layout) else {
        return (None, Err(Defect::NoVersion));
    };
    // CUDA 10.1 and 10.2 install cuBLAS in the system's folders.
    if release.major == 10 && layout.header("cublas_v2.h").is_none() {
        layout.add_prefix(&request.env.system().path("/usr"));
    }
    let version =
        labelled_version(root).filter(|label| label.release == release).unwrap_or(release.into());
    (Some(version), inspect(root, layout, version, Origin::Local, request))
}

/// The toolkit's version from `version.json`, which lists it first, or from `version.txt`. One in a
/// store has neither, and the name of its folder starts with it.
fn labelled_version(root: &Path) -> Option<Version> {
    let Ok(text) = fs::read_to_string(root.join("version.json"))
        .or_else(|_| fs::read_to_string(root.join("version.txt")))
    else {
        return root.file_name()?.to_str()?.split_once('-')?.0.parse().ok();
    };
    text.split(|c: char| !c.is_ascii_digit() && c != '.').find_map(|word| word.parse().ok())
}

/// The toolkit in `layout`, or why it cannot serve `request`. It may still lack what
/// [`supplement`] can add.
pub fn inspect(
    root: &Path,
    layout: Layout,
    version: Version,
    origin: Origin,
    request: &Request<'_>,
) -> Result<Toolkit, Defect> {
    let release = version.release;
    let mut toolkit = Toolkit {
        version,
        origin,
        root: root.to_owned(),
        layout,
        host: request.tool_platform(),
        components: Vec::new(),
        libraries: Vec::new(),
        addon_versions: Vec::new(),
        supplements: Vec::new(),
        capabilities: Capability::targeted_by(release),
        identity: String::new(),
    };
    let wanted = request.components(release);
    for component in Component::all() {
        let is_wanted = wanted.contains(&component);
        let needs = component.row().needs.iter().filter(|need| release.major >= need.row().since);
        let added = match needs.copied().find(|need| !toolkit.has(*need)) {
            Some(need) => Err(Defect::lacks(need)),
            None if component.row().addon.is_some() => {
                addons::add(&mut toolkit, component, is_wanted, request)
            }
            None => add(&mut toolkit, component, is_wanted, request),
        };
        let row = component.row();
        let may_come_later = row.is_separable || row.addon.is_some() && origin == Origin::Managed;
        match added {
            Ok(()) => toolkit.components.push(component),
            Err(why) if is_wanted && !may_come_later => return Err(why),
            Err(_) => {}
        }
    }
    let compiler = [Tool::Nvcc, Tool::Ptxas, Tool::Libdevice].map(|tool| toolkit.tool(tool).ok());
    let cicc =
        toolkit.layout.nvvm.first().map(|nvvm| nvvm.join("bin").join(toolkit.host.program("cicc")));
    let key_files = compiler.into_iter().chain([cicc, toolkit.layout.header("cuda.h")]).flatten();
    let stamps = key_files.filter_map(|path| {
        Some(format!(
            "{} {}",
            path.canonicalize().ok()?.display(),
            Stamp::portable(&path.metadata().ok()?)
        ))
    });
    toolkit.identity = digest::of_parts(stamps.chain([version.to_string()]));
    Ok(toolkit)
}

/// Gives `toolkit` the `component` that was installed by itself in `dir`.
pub fn supplement(
    toolkit: &mut Toolkit,
    component: Component,
    dir: &Path,
    request: &Request<'_>,
) -> Result<(), Defect> {
    let prefix = if component.row().addon.is_some() {
        addons::add_installed(toolkit, component, dir, request)?
    } else {
        toolkit.layout.add_prefix(dir);
        add(toolkit, component, true, request)?;
        dir.to_owned()
    };
    toolkit.supplements.push((component, prefix));
    toolkit.components.push(component);
    toolkit.components.sort();
    toolkit.libraries.sort();
    Ok(())
}

/// Checks that `toolkit` has `component`, and records what it learns.
fn add(
    toolkit: &mut Toolkit,
    component: Component,
    is_wanted: bool,
    request: &Request<'_>,
) -> Result<(), Defect> {
    let (row, release) = (component.row(), toolkit.release());
    let layout = &toolkit.layout;
    let tool = |tool: Tool| toolkit.tool(tool).map_err(|_| Defect::lacks(tool));
    let header = |name: &str| layout.header(name).ok_or_else(|| Defect::lacks(name));
    match component {
        Component::Nvcc => {
            let nvcc = tool(Tool::Nvcc)?;
            if is_wanted {
                header("crt/host_config.h")?;
                toolkit.capabilities = ask_nvcc(&nvcc, release, request)?;
            }
            return Ok(());
        }
        Component::Tools => return tool(Tool::Cuobjdump).and(tool(Tool::Nvdisasm)).map(drop),
        Component::CublasStatic => {
            let archive = layout.platform.archive("cublas_static");
            return layout.library_file(&archive).map(drop).ok_or(Defect::Lacks(archive));
        }
        Component::Sanitizer => return tool(Tool::ComputeSanitizer).map(drop),
        Component::Tileiras => return tool(Tool::Tileiras).map(drop),
        Component::Nvvm => return layout.libnvvm().map(drop).ok_or(Defect::lacks("libNVVM")),
        _ => {}
    }
    if let Some(first) =
        row.headers.first().filter(|_| row.library.is_none() || request.needs_headers())
    {
        let path = header(first)?;
        if component == Component::Runtime {
            let [encoded] = defines(&path, ["CUDART_VERSION"]);
            same_release("cuda_runtime_api.h", encoded.map(Release::from_encoded), release)?;
        }
    }
    let Some(library) = &row.library else { return Ok(()) };
    let Some(file) = layout.shared_library(library, release) else {
        // nvcc links the archive, so a toolkit that has only that works.
        let archive_serves = component == Component::Runtime
            && request.settings.cudart != Some(Linkage::Shared)
            && layout.library_file(&layout.platform.archive("cudart_static")).is_some();
        let lack = format!("{} library of CUDA {}", library.stem, release.major);
        return if archive_serves { Ok(()) } else { Err(Defect::Lacks(lack)) };
    };
    // These two libraries show their release in a file's name.
    let versioned_files = match component {
        Component::Runtime => vec![driver::versioned_file(&file)],
        Component::Nvrtc => sublibraries(library, &file),
        _ => Vec::new(),
    };
    let named_release =
        |path: &Path| Some(shared_library_name(path)?.1.parse::<Version>().ok()?.release);
    // CUDA 11's cudart is `libcudart.so.11.0` in every minor.
    let releases: Vec<Release> = versioned_files
        .iter()
        .filter_map(|path| named_release(path))
        .filter(|r| *r != Release::new(11, 0))
        .collect();
    if !releases.contains(&release) {
        same_release(library.stem, releases.first().copied(), release)?;
    }
    toolkit.libraries.push((component, file));
    Ok(())
}

fn same_release(part: &'static str, found: Option<Release>, header: Release) -> Result<(), Defect> {
    match found {
        Some(found) if found != header => Err(Defect::MixedReleases { part, found, header }),
        _ => Ok(()),
    }
}

/// Checks that `nvcc` runs and is of `release`, and gives what it can target.
fn ask_nvcc(
    nvcc: &Path,
    release: Release,
    request: &Request<'_>,
) -> Result<Vec<Capability>, Defect> {
    let ask = |flag: &str| {
        let mut command = request.env.command(nvcc);
        command.arg(flag).env_remove(PREPEND_FLAGS).env_remove(APPEND_FLAGS);
        process::ask(command)
    };
    let banner = ask("--version").map_err(Defect::NvccFails)?;
    let own = banner
        .split_once("release ")
        .and_then(|(_, rest)| rest.split(',').next()?.trim().parse().ok());
    same_release("nvcc", Some(own.ok_or(Defect::NvccGivesNoRelease)?), release)?;
    // CUDA 10 has no such flag.
    let listed = ask("--list-gpu-code").unwrap_or_default();
    let archs = listed.split_whitespace().filter_map(|word| word.parse::<Arch>().ok());
    let mut capabilities: Vec<_> = archs.map(|arch| arch.capability).collect();
    capabilities.sort();
    capabilities.dedup();
    Ok(if capabilities.is_empty() { Capability::targeted_by(release) } else { capabilities })
}
