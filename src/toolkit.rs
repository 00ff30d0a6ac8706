//! The toolkit's files on the machine that runs the program.

use std::path::PathBuf;

use crate::sys::LOADER;
use crate::{CONFIG, Component, Error, ErrorKind, Linkage, Result, Tool, coverage, driver};

/// The path of a program or file of the toolkit that this process loads its libraries from.
///
/// ```no_run
/// use cuda_platform::Tool;
/// std::process::Command::new(cuda_platform::tool(Tool::Ptxas)?).arg("--version").status()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
///
/// [`ErrorKind::Missing`] or [`ErrorKind::NoCuda`]. `PATH` is not searched, since what is on it may
/// be of another release.
pub fn tool(tool: Tool) -> Result<PathBuf> {
    let release = coverage::toolkit()?;
    let missing = |place: String| {
        Error::new(ErrorKind::Missing, format!("cannot find {tool} of CUDA {release}: {place}"))
    };
    let set_root = format!("set CUDA_PLATFORM_ROOT to a CUDA {release} toolkit that has it");
    if let Some(layouts) = LOADER.relocated() {
        let found = layouts.iter().find_map(|layout| layout.tool(tool, layout.platform));
        return found.ok_or_else(|| {
            missing(
                "it is not under CUDA_PLATFORM_ROOT or with the libraries that were found".into(),
            )
            .hint(set_root)
        });
    }
    match CONFIG.tools.iter().find(|entry| entry.0 == tool).map(|entry| PathBuf::from(entry.1)) {
        Some(path) if path.is_file() => Ok(path),
        Some(path) => {
            Err(missing(format!("{} is not on this machine", path.display())).hint(set_root))
        }
        None => {
            let remedy = match tool {
                Tool::Nvdisasm | Tool::Cuobjdump => "turn on the `tools` feature of cuda-platform",
                Tool::ComputeSanitizer => "build under `cargo cuda-platform exec --with sanitizer`",
                _ => "turn on the `kernels` feature of cuda-platform-build",
            };
            Err(missing("the build's toolkit did not have it".into())
                .hint(format!("{remedy}, or {set_root}")))
        }
    }
}

/// The folders of that toolkit's headers, for a compiler that runs with the program.
///
/// There are none if the headers are not on this machine.
pub fn include_dirs() -> Vec<PathBuf> {
    match LOADER.relocated() {
        _ if CONFIG.version.is_none() => Vec::new(),
        Some(layouts) => {
            // A root can hold installs of several releases, and their headers must not be mixed.
            let mut installs = layouts.iter().filter(|layout| layout.header("cuda.h").is_some());
            installs.next().map(|layout| layout.include.clone()).unwrap_or_default()
        }
        None => CONFIG.include_dirs.iter().map(PathBuf::from).filter(|dir| dir.is_dir()).collect(),
    }
}

/// Whether `component` can be used on this machine. [`Config::has`](crate::Config::has) answers
/// that for the machine that built the program.
///
/// A library must have been asked for by its feature, and is loaded in order to answer.
///
/// ```
/// if cuda_platform::has(cuda_platform::Component::Cudnn) {
///     println!("convolutions will use cuDNN");
/// }
/// ```
pub fn has(component: Component) -> bool {
    match component {
        _ if CONFIG.version.is_none() => false,
        Component::Driver => driver::open().is_ok(),
        Component::Nvcc => tool(Tool::Nvcc).is_ok(),
        Component::Tools => tool(Tool::Cuobjdump).is_ok() && tool(Tool::Nvdisasm).is_ok(),
        Component::Sanitizer => tool(Tool::ComputeSanitizer).is_ok(),
        Component::Runtime if CONFIG.cudart == Some(Linkage::Static) => true,
        Component::Nvtx | Component::CublasStatic | Component::Profiler | Component::Cutlass => {
            CONFIG.has(component)
        }
        library => LOADER.library(library).inspect_err(|why| log::debug!("{why}")).is_ok(),
    }
}
