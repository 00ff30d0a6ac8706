//! What is known of a program or library once it has been read.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use cuda_platform_build::{Error, ErrorKind};
use object::Architecture;

#[derive(Debug, Default)]
pub struct Binary {
    /// `None` for a file that is only device code.
    pub processor: Option<&'static str>,
    pub is_for_windows: bool,
    /// The name by which others need it, if it is a library.
    pub soname: Option<String>,
    /// The file names of the libraries that it is linked to.
    pub needed: Vec<String>,
    /// Those that its [lazy libraries](crate::view) open.
    pub opened: Vec<String>,
    /// The newest version that it needs of each family of symbols, such as `[2, 34]` of `GLIBC`.
    pub symbol_versions: BTreeMap<String, Vec<u32>>,
    pub run_path: Option<RunPath>,
    /// The parts of the file in which device code may be.
    pub(super) data: Vec<Range<usize>>,
}

impl Binary {
    /// Whether the loader will look where a bundle has its libraries.
    pub fn looks_beside_itself(&self) -> bool {
        let mut dirs = self.run_path.iter().flat_map(RunPath::dirs);
        self.is_for_windows || dirs.any(|dir| dir == "$ORIGIN/lib")
    }
}

/// The folders in which the loader looks for a file's libraries.
#[derive(Debug)]
pub struct RunPath {
    pub(super) text: String,
    /// Where the file has it.
    pub(super) place: Range<usize>,
}

impl RunPath {
    pub fn dirs(&self) -> impl Iterator<Item = &str> {
        self.text.split(':').filter(|dir| !dir.is_empty())
    }

    /// Gives the file's `bytes` the first of `dirs` in its place, as many as there is room for.
    pub fn replace(&self, bytes: &mut [u8], dirs: &[&str]) {
        let texts = (0..=dirs.len()).rev().map(|count| dirs[..count].join(":"));
        let text = texts.into_iter().find(|it| it.len() <= self.place.len()).unwrap_or_default();
        // The rest stays, since a linker lets a symbol's name share the end of another text.
        bytes[self.place.start..][..=text.len()]
            .copy_from_slice(&[text.as_bytes(), b"\0"].concat());
    }
}

/// Why bytes cannot be read as a binary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Defect {
    OtherKind,
    /// A header leads outside of the file, or makes no sense.
    CutShort,
}

impl From<object::Error> for Defect {
    fn from(_: object::Error) -> Self {
        Self::CutShort
    }
}

impl Defect {
    pub fn in_file(self, path: &Path) -> Error {
        let (what, hint) = match self {
            Self::OtherKind => (
                "is not a 64-bit program or library for Linux or Windows",
                "name one, or a bundle's folder",
            ),
            Self::CutShort => ("is cut short or damaged", "copy, build or install it again"),
        };
        Error::new(ErrorKind::Input, format!("{} {what}", path.display())).hint(hint)
    }
}

pub fn processor(architecture: Architecture) -> &'static str {
    match architecture {
        Architecture::X86_64 => "x86_64",
        Architecture::Aarch64 => "aarch64",
        Architecture::PowerPc64 => "ppc64",
        _ => "another processor",
    }
}
