//! Telling a file's kind, and reading it as that.

use std::fs::File;
use std::path::Path;

use cuda_platform_build::{Error, ErrorKind, Result};
use cuda_platform_select::Context;
use memmap2::Mmap;
use object::read::pe::PeFile64;
use object::{FileKind, Object, ObjectSection};

use super::bytes::{range, text};
use super::device_code::{Image, images_in};
use super::facts::{Binary, Defect, processor};
use super::{elf, fatbin};

/// No linker makes a larger file, and reading one would take minutes.
const LARGEST: u64 = 16 << 30;

impl Binary {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&map(path)?).map_err(|why| why.in_file(path))
    }

    /// The same, and its device code.
    pub fn read_with_code(path: &Path) -> Result<(Self, Vec<Image>)> {
        Self::parse_with_code(&map(path)?, true).map_err(|why| why.in_file(path))
    }

    /// The device code is looked for only if it `is_wanted`.
    pub fn parse_with_code(
        bytes: &[u8],
        is_wanted: bool,
    ) -> std::result::Result<(Self, Vec<Image>), Defect> {
        let binary = Self::parse(bytes)?;
        let parts = binary
            .data
            .iter()
            .filter(|_| is_wanted)
            .map(|range| bytes.get(range.clone()).ok_or(Defect::CutShort));
        let images = images_in(&parts.collect::<std::result::Result<Vec<_>, _>>()?);
        Ok((binary, images))
    }

    fn parse(bytes: &[u8]) -> std::result::Result<Self, Defect> {
        let whole = || Self { data: Vec::from([0..bytes.len(); 1]), ..Self::default() };
        match FileKind::parse(bytes) {
            _ if bytes.starts_with(&fatbin::MAGIC) => {
                fatbin::Fatbin::at(bytes).map(|_| whole()).ok_or(Defect::CutShort)
            }
            _ if fatbin::is_cubin(bytes) => {
                fatbin::cubin_at(bytes).map(|_| whole()).ok_or(Defect::CutShort)
            }
            Ok(FileKind::Archive) => Ok(whole()),
            Ok(FileKind::Elf64) => elf::parse(bytes),
            Ok(FileKind::Pe64) => Self::of_pe(bytes),
            _ if bytes.starts_with(b"\x7fELF\x02") => Err(Defect::CutShort),
            _ => Err(Defect::OtherKind),
        }
    }

    fn of_pe(bytes: &[u8]) -> std::result::Result<Self, Defect> {
        let file = PeFile64::parse(bytes)?;
        let mut needed =
            Vec::from_iter(file.imports()?.iter().map(|import| text(import.library())));
        needed.dedup();
        let data = file.sections().filter_map(|section| section.file_range()).map(range).collect();
        let processor = Some(processor(file.architecture()));
        Ok(Self { processor, is_for_windows: true, needed, data, ..Self::default() })
    }
}

/// The contents of the file at `path`, of which only what is looked at is read: some libraries are
/// near a gigabyte.
pub fn map(path: &Path) -> Result<Mmap> {
    let metadata = path.metadata().cannot("read", path)?;
    // Opening a pipe would wait for a writer.
    if !metadata.is_file() {
        return Err(Defect::OtherKind.in_file(path));
    } else if metadata.len() > LARGEST {
        let message = format!("{} is over 16 GiB, too large for a program", path.display());
        return Err(Error::new(ErrorKind::Input, message).hint("name a program or a library"));
    }
    // SAFETY: it is only read. Linkers and installers replace such a file, and do not write into it.
    File::open(path).and_then(|file| unsafe { Mmap::map(&file) }).cannot("read", path)
}

/// The names of the functions that the shared library at `path` offers.
pub fn exported_functions(path: &Path) -> Result<Vec<String>> {
    elf::exported_functions(&map(path)?).map_err(|why| why.in_file(path))
}
