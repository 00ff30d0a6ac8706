//! The programs that nvcc runs.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The kind of a stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Tool {
    /// The host compiler's preprocessor.
    Preprocessor,
    /// cudafe++, which takes the host code out of a CUDA source.
    Cudafe,
    /// cicc, which compiles device code to PTX.
    Cicc,
    /// ptxas, which compiles PTX to machine code.
    Ptxas,
    /// fatbinary, which packs the images.
    Fatbinary,
    /// nvlink, the device linker.
    Nvlink,
    /// The host compiler.
    HostCompiler,
}

impl Tool {
    pub(crate) fn is_compiler(self) -> bool {
        !matches!(self, Self::Preprocessor | Self::Fatbinary)
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Preprocessor => "the preprocessor",
            Self::Cudafe => "cudafe++",
            Self::Cicc => "cicc",
            Self::Ptxas => "ptxas",
            Self::Fatbinary => "fatbinary",
            Self::Nvlink => "nvlink",
            Self::HostCompiler => "the host compiler",
        })
    }
}
