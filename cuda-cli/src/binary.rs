//! Reading a finished program or library.

use std::fs::File;
use std::path::Path;

use cuda_platform_build::{Error, ErrorKind, Result};
use cuda_platform_select::Context;
use object::read::elf::{Dyn, ElfFile64};
use object::read::pe::PeFile64;
use object::{
    Endianness, FileKind, Object, ObjectSection, ObjectSymbol, ReadCache, SymbolKind, elf,
};

#[derive(Debug, Default)]
pub struct Binary {
    /// The name by which others need it, if it is a library.
    pub soname: Option<String>,
    /// The file names of the libraries that it is linked to.
    pub needed: Vec<String>,
    /// Those that its [lazy libraries](crate::view) open.
    pub opened: Vec<String>,
    /// Whether the loader will look where a bundle has its libraries.
    pub looks_beside_itself: bool,
}

impl Binary {
    pub fn read(path: &Path) -> Result<Self> {
        parse(path, |data| match FileKind::parse(data)? {
            FileKind::Pe64 => Self::of_pe(data),
            _ => Self::of_elf(data),
        })
    }

    fn of_pe(data: &ReadCache<File>) -> object::Result<Self> {
        let imports = PeFile64::parse(data)?.imports()?;
        let mut needed: Vec<String> = imports.iter().map(|import| text(import.library())).collect();
        needed.dedup();
        Ok(Self { needed, looks_beside_itself: true, ..Self::default() })
    }

    fn of_elf(data: &ReadCache<File>) -> object::Result<Self> {
        let file = ElfFile64::<Endianness, _>::parse(data)?;
        let (sections, endian) = (file.elf_section_table(), file.endian());
        let mut binary = Self::default();
        if let Some(section) = file.section_by_name("cuda_platform_libraries") {
            let names = section.data()?.split(|byte| *byte == 0).filter(|name| !name.is_empty());
            binary.opened = names.map(text).collect();
        }
        let Some((entries, strings)) = sections.dynamic(endian, data)? else { return Ok(binary) };
        let strings = sections.strings(endian, data, strings)?;
        for entry in entries {
            let value = || entry.val32(endian).and_then(|at| strings.get(at).ok()).map(text);
            match entry.tag32(endian) {
                Some(elf::DT_SONAME) => binary.soname = value(),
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

/// The names of the functions that the shared library at `path` offers.
pub fn exported_functions(path: &Path) -> Result<Vec<String>> {
    parse(path, |data| {
        let file = ElfFile64::<Endianness, _>::parse(data)?;
        let symbols = file.dynamic_symbols();
        let functions = symbols.filter(|it| it.kind() == SymbolKind::Text && !it.is_undefined());
        functions.map(|function| function.name_bytes().map(text)).collect()
    })
}

fn parse<T>(path: &Path, read: impl Fn(&ReadCache<File>) -> object::Result<T>) -> Result<T> {
    // Only what is asked for is read: some libraries are near a gigabyte.
    read(&ReadCache::new(File::open(path).cannot("read", path)?)).map_err(|why| {
        let message = format!("cannot read {} as a program or library: {why}", path.display());
        Error::new(ErrorKind::Io, message).hint("if the file is damaged, rebuild or reinstall it")
    })
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
