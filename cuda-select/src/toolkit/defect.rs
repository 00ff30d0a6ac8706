//! Why a directory cannot serve as a build's toolkit.

use std::fmt;
use std::path::PathBuf;

use cuda_platform_core::{Component, Release, Version};

use crate::inputs::settings::Pin;

/// A reason why a directory is not a usable toolkit. It displays as the end of a sentence whose
/// subject is the directory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Defect {
    /// There is no such directory.
    DoesNotExist,
    /// It has no `cuda.h`.
    NoCudaHeader,
    /// Its version cannot be read.
    NoVersion,
    /// It has no such component, program or file.
    Lacks(String),
    /// The file `part` is of the release `found`, and `cuda.h` of another.
    MixedReleases {
        /// The file that disagrees with `cuda.h`.
        part: &'static str,
        /// The release of that file.
        found: Release,
        /// The release of `cuda.h`.
        header: Release,
    },
    /// The catalog lists its packages under another release than the one they hold.
    Mislabelled(Release),
    /// Its nvcc fails, with this message.
    NvccFails(String),
    /// Its nvcc runs, but does not say its release.
    NvccGivesNoRelease,
    /// No copy of an add-on library is usable. The fields describe the first one that was found.
    Addon {
        /// The library.
        component: Component,
        /// The version of that copy.
        version: Version,
        /// Where that copy is.
        file: PathBuf,
        /// Why it is not usable.
        mismatch: AddonMismatch,
    },
}

/// Why a copy of an add-on library, such as cuDNN, cannot be used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AddonMismatch {
    /// It does not match the library's version setting.
    Version(Pin),
    /// It is built for this other major release of CUDA.
    CudaMajor(u32),
    /// It no longer supports a GPU that the build is for.
    DroppedGpu,
}

impl Defect {
    pub(super) fn lacks(what: impl ToString) -> Self {
        Self::Lacks(what.to_string())
    }
}

impl fmt::Display for Defect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::DoesNotExist => f.write_str("does not exist"),
            Self::NoCudaHeader => f.write_str("is not a toolkit: it has no cuda.h"),
            Self::NoVersion => f.write_str("its cuda.h defines no CUDA_VERSION"),
            Self::Lacks(what) => write!(f, "has no {what}"),
            Self::MixedReleases { part, found, header } => {
                write!(f, "mixes releases: its cuda.h is {header} and its {part} is {found}")
            }
            Self::Mislabelled(found) => write!(f, "its packages turned out to hold CUDA {found}"),
            Self::NvccFails(why) => write!(f, "its nvcc does not run: {why}"),
            Self::NvccGivesNoRelease => f.write_str("its nvcc gives no release"),
            Self::Addon { component, version, file, mismatch } => {
                write!(f, "{component} {version} at {} ", file.display())?;
                match mismatch {
                    AddonMismatch::Version(pin) => {
                        write!(f, "does not match {component}_version {pin}")
                    }
                    AddonMismatch::CudaMajor(major) => write!(f, "is for CUDA {major}"),
                    AddonMismatch::DroppedGpu => {
                        f.write_str("has dropped a GPU that is to be served")
                    }
                }
            }
        }
    }
}
