//! The build and the machine side by side, for bug reports.

use std::path::{Path, PathBuf};

use cuda_platform_core::driver::{kernel_module_version, versioned_file};
use cuda_platform_core::dylib::Dylib;
use cuda_platform_core::layout::{Layout, shared_library_name};
use cuda_platform_core::list;
use cuda_platform_core::platform::{Platform, System};

use crate::sys::LOADER;
use crate::{CONFIG, Component, Gpu, check, driver};

/// Sets the build and this machine side by side, for a bug report.
///
/// The text ends with the verdict of [`check`]. It has the path of each CUDA library in the
/// process, and flags any that something else loaded from another toolkit, so ask for it after the
/// failure.
///
/// ```
/// eprintln!("{}", cuda_platform::report());
/// ```
pub fn report() -> String {
    let mut lines = vec![format!("cuda-platform {}", env!("CARGO_PKG_VERSION"))];
    let opened = driver::open().ok();
    let gpus = opened.and_then(|opened| driver::gpus(opened).ok()).unwrap_or_default();
    let or_none = |value: Option<String>| value.unwrap_or_else(|| "none".to_owned());
    let gpu = |gpus: &[Gpu], index: usize| match gpus.get(index) {
        None if index > 0 => String::new(),
        gpu => or_none(gpu.map(Gpu::to_string)),
    };
    let mut table = vec![
        ("", "build".to_owned(), "this machine".to_owned()),
        (
            "driver",
            or_none(CONFIG.driver.map(|version| version.to_string())),
            or_none(opened.map(|opened| opened.version.to_string())),
        ),
    ];
    let rows = CONFIG.gpus.len().max(gpus.len()).max(1);
    table.extend((0..rows).map(|index| ("gpu", gpu(CONFIG.gpus, index), gpu(&gpus, index))));
    let width = table.iter().map(|row| row.1.chars().count()).max().unwrap_or_default();
    lines.extend(table.iter().map(|(label, build, here)| {
        format!("  {label:<11} {build:<width$}  {here}").trim_end().to_owned()
    }));

    lines.push(format!("built with {CONFIG}"));
    lines.push("loaded".to_owned());
    let mut line = |label: &str, value: String| lines.push(format!("  {label:<11} {value}"));
    line(
        "driver",
        or_none(opened.map(|opened| versioned_file(&opened.path).display().to_string())),
    );
    line("module", or_none(kernel_module_version()));
    // Without a driver, the error from `check()` on the last line lists these problems.
    for problem in opened.iter().flat_map(|_| &LOADER.driver().1) {
        line("note", problem.to_string());
    }
    for (component, path) in libraries_in_process() {
        let flag = if is_foreign(component, &path) { " (from another toolkit!)" } else { "" };
        line(component.row().name, format!("{}{flag}", path.display()));
    }
    let set = ["CUDA_PLATFORM_ROOT", "CUDA_VISIBLE_DEVICES", "LD_LIBRARY_PATH"]
        .into_iter()
        .filter_map(|name| Some(format!("{name}={:?}", std::env::var_os(name)?)));
    lines.push(format!("variables: {}", or_none(Some(list(set)).filter(|set| !set.is_empty()))));
    lines.push(check().map_or_else(|why| format!("check: {why}"), |_| "check: ok".to_owned()));
    lines.join("\n")
}

/// The toolkit libraries that are mapped, whoever loaded them.
fn libraries_in_process() -> Vec<(Component, PathBuf)> {
    let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
    let maps = String::from_utf8_lossy(&maps);
    let mapped = maps.lines().filter_map(|line| Some(PathBuf::from(&line[line.find('/')?..])));
    // Windows has no `/proc`, so also ask the loader for each library that the build knew.
    let named = CONFIG.libraries.iter().filter_map(|(_, built)| {
        Dylib::already_open(Path::new(built).file_name()?)?.path()?.canonicalize().ok()
    });
    let mut found: Vec<(Component, PathBuf)> = mapped
        .chain(named)
        .filter_map(|path| Some((shared_library_name(&path)?.0.parse().ok()?, path)))
        .collect();
    found.sort();
    found.dedup();
    found
}

/// Whether `path` is not the file that this program's toolkit has for `component`.
fn is_foreign(component: Component, path: &Path) -> bool {
    let is = |ours: PathBuf| ours.canonicalize().is_ok_and(|ours| ours == path);
    let row = component.row();
    if let Some((_, loaded)) = LOADER.loaded().find(|entry| entry.0 == component) {
        return loaded.in_place_of.is_some() || !is(loaded.path.clone());
    }
    if let Some(ours) =
        LOADER.file(component).filter(|ours| ours.is_absolute() && row.addon.is_none())
    {
        return !is(ours);
    }
    let (Some(library), Some(version), None) = (&row.library, CONFIG.version, &row.addon) else {
        return false;
    };
    let root = CONFIG.root.map(Path::new).filter(|root| root.is_dir());
    let built = root.zip(Platform::running(&System::current()));
    let built = built.map(|(root, platform)| Layout::at(root, platform));
    let layouts = LOADER.relocated().unwrap_or(built.as_slice());
    !layouts.is_empty()
        && !layouts
            .iter()
            .filter_map(|layout| layout.shared_library(library, version.release))
            .any(is)
}
