//! What the loader of Linux reads in a program or library.

use object::read::elf::{Dyn, ElfFile64};
use object::{
    Endianness, Object, ObjectSection, ObjectSegment, ObjectSymbol, SectionKind, SymbolKind, elf,
};

use super::bytes::{range, text};
use super::facts::{Binary, Defect, RunPath, processor};

type File<'a> = ElfFile64<'a, Endianness>;

pub fn parse(bytes: &[u8]) -> Result<Binary, Defect> {
    let file = File::parse(bytes)?;
    file.segments().try_for_each(|segment| segment.data().map(drop))?;
    // Without sections it would seem to need nothing.
    file.sections().next().ok_or(Defect::CutShort)?;
    let mut binary =
        Binary { processor: Some(processor(file.architecture())), ..Binary::default() };
    if let Some(section) = file.section_by_name("cuda_platform_libraries") {
        let names = section.data()?.split(|byte| *byte == 0).filter(|name| !name.is_empty());
        binary.opened = names.map(text).collect();
    }
    // A device link's inputs stay in the program, and are never loaded.
    let is_linked = file.section_by_name(".nv_fatbin").is_some();
    let data = file.sections().filter(|section| {
        is_data(section.kind()) && !(is_linked && section.name() == Ok("__nv_relfatbin"))
    });
    binary.data = data.filter_map(|section| section.file_range()).map(range).collect();
    read_dynamic(&file, &mut binary)?;
    read_versions(&file, &mut binary)?;
    Ok(binary)
}

pub fn is_data(kind: SectionKind) -> bool {
    matches!(kind, SectionKind::Data | SectionKind::ReadOnlyData | SectionKind::ReadOnlyString)
}

fn read_dynamic(file: &File<'_>, binary: &mut Binary) -> object::Result<()> {
    let (sections, endian, bytes) = (file.elf_section_table(), file.endian(), file.data());
    let Some((entries, strings)) = sections.dynamic(endian, bytes)? else { return Ok(()) };
    let strings = sections.strings(endian, bytes, strings)?;
    for entry in entries {
        let value = || entry.string(endian, strings);
        match entry.tag32(endian) {
            Some(elf::DT_SONAME) => binary.soname = Some(text(value()?)),
            Some(elf::DT_NEEDED) => binary.needed.push(text(value()?)),
            Some(elf::DT_RPATH | elf::DT_RUNPATH) => {
                let found = value()?;
                let start = found.as_ptr().addr() - bytes.as_ptr().addr();
                binary.run_path =
                    Some(RunPath { text: text(found), place: start..start + found.len() });
            }
            _ => {}
        }
    }
    Ok(())
}

fn read_versions(file: &File<'_>, binary: &mut Binary) -> object::Result<()> {
    let (sections, endian, bytes) = (file.elf_section_table(), file.endian(), file.data());
    let Some((mut libraries, strings)) = sections.gnu_verneed(endian, bytes)? else {
        return Ok(());
    };
    let strings = sections.strings(endian, bytes, strings)?;
    while let Some((_, mut versions)) = libraries.next()? {
        while let Some(version) = versions.next()? {
            let name = text(version.name(endian, strings)?).replace("ABI_DT_RELR", "2.36");
            let Some((family, numbers)) = name.rsplit_once('_') else { continue };
            let numbers: Result<Vec<u32>, _> = numbers.split('.').map(str::parse).collect();
            if let Ok(numbers) = numbers
                && version.vna_flags.get(endian) & elf::VER_FLG_WEAK == 0
            {
                let newest = binary.symbol_versions.entry(family.to_owned()).or_default();
                *newest = numbers.max(newest.clone());
            }
        }
    }
    Ok(())
}

pub fn exported_functions(bytes: &[u8]) -> Result<Vec<String>, Defect> {
    let file = File::parse(bytes)?;
    let symbols = file.dynamic_symbols();
    let functions = symbols.filter(|it| it.kind() == SymbolKind::Text && !it.is_undefined());
    functions.map(|function| Ok(text(function.name_bytes()?))).collect()
}

/// The contents of the sections of data in an object. Anything else has none.
pub fn data_of(object: &[u8]) -> Vec<&[u8]> {
    let Ok(file) = File::parse(object) else { return Vec::new() };
    let sections = file.sections().filter(|section| is_data(section.kind()));
    // A fatbin's PTX is loaded with the rest of it.
    let plain = sections.filter(|section| !section.name().is_ok_and(|it| it.ends_with("fatbin")));
    plain.filter_map(|section| section.data().ok()).collect()
}
