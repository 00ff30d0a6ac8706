//! The forms in which a program can load device code.

use cuda_platform_core::Code;
use cuda_platform_select::Target;
use serde::{Deserialize, Serialize};

use super::sources::SourceFile;

/// The kinds of image, in the order in which a program should prefer them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Cubin,
    Fatbin,
    Ptx,
}

impl Format {
    /// The name in `OUT_DIR`, for the formats that have one file for each source.
    pub fn single_file(self, source: &SourceFile) -> Option<String> {
        match self {
            Self::Ptx => Some(format!("{}.ptx", source.name)),
            Self::Fatbin => Some(format!("{}.fatbin", source.name)),
            Self::Cubin => None,
        }
    }

    /// The name in `OUT_DIR` of the file that has `codes`.
    pub fn file_name(self, source: &SourceFile, codes: &[Code]) -> String {
        self.single_file(source).unwrap_or_else(|| format!("{}.{}.cubin", source.name, codes[0]))
    }

    /// The targets of each file: a cubin has one, and the other formats have them all.
    pub fn files(self, targets: &[Target]) -> impl Iterator<Item = &[Target]> {
        targets.chunks(if self == Self::Cubin { 1 } else { usize::MAX })
    }
}
