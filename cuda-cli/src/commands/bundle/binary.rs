//! What a program or library asks of the system's loader.

use std::fs::File;
use std::path::Path;

use cuda_platform_build::{Error, ErrorKind, Result};
use cuda_platform_select::Context;
use object::read::elf::{Dyn, ElfFile64};
use object::read::pe::PeFile64;
use object::{Endianness, FileKind, Object, ReadCache, elf};

#[derive(Debug, Default)]
pub struct Binary {
    /// The file names of the libraries that it is linked to.
    pub needed: Vec<String>,
    /// Whether the loader will look where a bundle has its libraries.
    pub looks_beside_itself: bool,
}

impl Binary {
    pub fn read(path: &Path) -> Result<Self> {
        // Only the headers are read: some libraries are near a gigabyte.
        let data = ReadCache::new(File::open(path).cannot("read", path)?);
        let parsed = FileKind::parse(&data).and_then(|kind| {
            if kind == FileKind::Pe64 { Self::of_pe(&data) } else { Self::of_elf(&data) }
        });
        parsed.map_err(|why| {
            Error::new(
                ErrorKind::Io,
                format!("cannot tell which libraries {} needs: {why}", path.display()),
            )
            .hint("if the file is damaged, rebuild or reinstall it")
        })
    }

    fn of_pe(data: &ReadCache<File>) -> object::Result<Self> {
        let imports = PeFile64::parse(data)?.imports()?;
        let mut needed: Vec<String> = imports.iter().map(|import| text(import.library())).collect();
        needed.dedup();
        Ok(Self { needed, looks_beside_itself: true })
    }

    fn of_elf(data: &ReadCache<File>) -> object::Result<Self> {
        let file = ElfFile64::<Endianness, _>::parse(data)?;
        let (sections, endian) = (file.elf_section_table(), file.endian());
        let mut binary = Self::default();
        let Some((entries, strings)) = sections.dynamic(endian, data)? else { return Ok(binary) };
        let strings = sections.strings(endian, data, strings)?;
        for entry in entries {
            let value = || entry.val32(endian).and_then(|at| strings.get(at).ok()).map(text);
            match entry.tag32(endian) {
                Some(elf::DT_NEEDED) => binary.needed.extend(value()),
                Some(elf::DT_RPATH | elf::DT_RUNPATH) => {
                    let run_path = value().unwrap_or_default();
                    binary.looks_beside_itself |=
                        run_path.split(':').any(|dir| dir == "$ORIGIN/lib");
                }
                _ => {}
            }
        }
        Ok(binary)
    }

    pub fn needs_driver(&self) -> bool {
        self.needed
            .iter()
            .any(|name| name.starts_with("libcuda.so") || name.eq_ignore_ascii_case("nvcuda.dll"))
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
