//! Toolkits that are on the machine already.

use std::fmt;
use std::path::PathBuf;

use cuda_platform_core::layout::Layout;

use super::{Defect, search};
use crate::inputs::request::Request;

/// What led the search to a directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FoundBy {
    /// The `root` setting.
    Root,
    /// A variable that names this toolkit directly, such as `CUDA_HOME`.
    Naming(&'static str),
    /// A variable that names an environment, which may or may not have a toolkit.
    Environment(&'static str),
    /// A program on `PATH`.
    Path(&'static str),
    /// A folder in which installers put toolkits.
    DefaultFolder,
}

impl fmt::Display for FoundBy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Root => f.write_str("the `root` setting"),
            Self::Naming(variable) | Self::Environment(variable) => f.write_str(variable),
            Self::Path(program) => write!(f, "{program} on PATH"),
            Self::DefaultFolder => f.write_str("a default folder"),
        }
    }
}

/// The root of each local toolkit, how it was found, and its layout. A directory that was expected
/// to hold a toolkit and does not comes with the reason. The order is:
///
/// 1. with `root` set, those in that folder and no others;
/// 2. those that `CUDA_HOME`, `NVCC` and their like name;
/// 3. those of each nvcc on `PATH`;
/// 4. those in the active conda or Python environment, the HPC SDK, or Nix's `CUDAToolkit_ROOT`;
/// 5. those in the default folders, the system's choice first and then the newest;
/// 6. the wheels of the Python on `PATH`.
pub fn discover(request: &Request<'_>) -> Vec<(PathBuf, FoundBy, Result<Layout, Defect>)> {
    let mut headers_seen = Vec::new();
    let mut found: Vec<(PathBuf, _, _)> = Vec::new();
    for place in search::all(request) {
        let installs = place.installs(request);
        let is_listed = found.iter().any(|(root, ..)| *root == place.folder);
        if installs.is_empty() && place.is_expected() && !is_listed {
            let defect =
                if place.folder.exists() { Defect::NoCudaHeader } else { Defect::DoesNotExist };
            found.push((place.folder, place.found_by, Err(defect)));
        }
        for (root, layout) in installs {
            // One install has many names, such as `/usr/local/cuda` and `/usr/local/cuda-13.0`.
            let header = layout.header("cuda.h").and_then(|header| header.canonicalize().ok());
            if !headers_seen.contains(&header) {
                headers_seen.push(header);
                found.push((root, place.found_by, Ok(layout)));
            }
        }
    }
    found
}
