//! Toolkits that are on the machine already.

use std::fmt;
use std::path::PathBuf;

use cuda_platform_core::Version;

use super::{Toolkit, inspect, search};
use crate::inputs::request::Request;

/// How a folder came to be looked at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FoundBy {
    /// The `root` setting.
    Root,
    /// A variable that asks for this toolkit, such as `CUDA_HOME`.
    Naming(&'static str),
    /// A variable that names an environment, which may or may not have a toolkit.
    Environment(&'static str),
    /// A program on `PATH`.
    Path(&'static str),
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

/// A folder that holds a toolkit, or was expected to.
#[derive(Clone, Debug)]
pub struct Found {
    pub root: PathBuf,
    pub found_by: FoundBy,
    pub version: Option<Version>,
    /// The toolkit, or why the folder cannot serve this build.
    pub toolkit: Result<Toolkit, String>,
}

/// The local toolkits, in the order in which they are tried:
///
/// 1. with `root` set, those in that folder and no others;
/// 2. those that `CUDA_HOME`, `NVCC` and their like name;
/// 3. those of each nvcc on `PATH`;
/// 4. those in the active conda or Python environment, the HPC SDK, or Nix's `CUDAToolkit_ROOT`;
/// 5. those in the default folders, the system's choice first and then the newest;
/// 6. the wheels of the Python on `PATH`.
pub fn discover(request: &Request<'_>) -> Vec<Found> {
    let mut seen: Vec<PathBuf> = Vec::new();
    let mut found = Vec::new();
    for place in search::all(request) {
        let installs = place.installs(request);
        if installs.is_empty()
            && place.is_expected()
            && !found.iter().any(|old: &Found| old.root == place.folder)
        {
            let why = if place.folder.exists() {
                "is not a toolkit: it has no cuda.h"
            } else {
                "does not exist"
            };
            found.push(Found {
                root: place.folder,
                found_by: place.found_by,
                version: None,
                toolkit: Err(why.to_owned()),
            });
        }
        for (root, layout) in installs {
            // One install has many names, such as `/usr/local/cuda` and `/usr/local/cuda-13.0`.
            let header = layout
                .header("cuda.h")
                .and_then(|header| header.canonicalize().ok())
                .unwrap_or_default();
            if !seen.contains(&header) {
                seen.push(header);
                let (version, toolkit) = inspect::local(&root, layout, request);
                found.push(Found { root, found_by: place.found_by, version, toolkit });
            }
        }
    }
    found
}
