//! The parts of a PTX file that describe its kernels.
//!
//! With `-G` the device compiler writes DWARF into the PTX as data directives. Turning those into
//! bytes here saves running ptxas, which would triple the cost of reading signatures.

use std::collections::HashMap;
use std::path::PathBuf;

use super::super::model::Layout;

#[derive(Debug, Default)]
pub struct Ptx<'a> {
    pub entries: Vec<Entry>,
    /// The bits that each scalar in global memory starts with.
    pub scalars: HashMap<&'a str, u64>,
    /// The source files, by the numbers that the DWARF uses.
    pub files: HashMap<u64, PathBuf>,
    sections: HashMap<&'a str, Vec<u8>>,
}

/// A kernel as the driver sees it.
#[derive(Debug, PartialEq, Eq)]
pub struct Entry {
    pub symbol: String,
    pub parameters: Vec<Layout>,
}

/// A place in a section that holds the offset of a label.
struct Reference<'a> {
    section: &'a str,
    at: usize,
    width: usize,
    label: &'a str,
}

impl<'a> Ptx<'a> {
    /// The error is the line that was not understood.
    pub fn parse(text: &'a str) -> Result<Self, &'a str> {
        let mut ptx = Self::default();
        let (mut labels, mut references) = (HashMap::new(), Vec::new());
        // Instructions are indented, and make up most of the text.
        let mut lines = text.lines();
        while let Some(line) = lines.next() {
            let line = line.trim_ascii_start();
            if !line.starts_with('.') || line.starts_with(".loc") {
                continue;
            }
            if let Some(name) = line.strip_prefix(".section") {
                let section = name.trim_matches([' ', '\t', '{', '}']);
                if !name.contains('}') {
                    let bytes = assemble(section, &mut lines, &mut labels, &mut references)?;
                    ptx.sections.insert(section, bytes);
                }
            } else if let Some(file) = line.strip_prefix(".file") {
                ptx.files.extend(source_file(file));
            } else if let Some((linkage, rest)) = line.split_once(".entry ") {
                let symbol = rest.split('(').next().unwrap_or(rest).trim();
                let parameters = if rest.contains(')') || !rest.contains('(') {
                    Vec::new()
                } else {
                    let list = lines.by_ref().take_while(|line| !line.starts_with(')'));
                    list.map(|line| parameter(line).ok_or(line)).collect::<Result<_, _>>()?
                };
                // A kernel that code launches is declared before it is defined.
                if !linkage.contains(".extern") && !ptx.entries.iter().any(|e| e.symbol == symbol) {
                    ptx.entries.push(Entry { symbol: symbol.to_owned(), parameters });
                }
            } else if line.contains(".global ") {
                ptx.scalars.extend(scalar(line));
            }
        }
        for Reference { section, at, width, label } in references {
            // Any other label is the address of code or data, which nothing here needs.
            if let (Some(offset), Some(bytes)) = (labels.get(label), ptx.sections.get_mut(section))
                && let Some(place) = bytes.get_mut(at..at + width)
            {
                place.copy_from_slice(&(*offset as u64).to_le_bytes()[..width]);
            }
        }
        Ok(ptx)
    }

    /// The contents of a section such as `.debug_info`; empty if there is none.
    pub fn section(&self, name: &str) -> &[u8] {
        self.sections.get(name).map_or(&[], Vec::as_slice)
    }
}

/// Reads lines up to the end of a section, and returns its bytes.
fn assemble<'a>(
    section: &'a str,
    lines: &mut impl Iterator<Item = &'a str>,
    labels: &mut HashMap<&'a str, usize>,
    references: &mut Vec<Reference<'a>>,
) -> Result<Vec<u8>, &'a str> {
    let mut bytes = Vec::new();
    for line in lines {
        let line = line.trim_ascii();
        let (width, values) = match line.as_bytes() {
            [b'.', b'b', b'8', ..] => (1, &line[3..]),
            [b'.', b'b', b'1', b'6', ..] => (2, &line[4..]),
            [b'.', b'b', b'3', b'2', ..] => (4, &line[4..]),
            [b'.', b'b', b'6', b'4', ..] => (8, &line[4..]),
            [b'}'] => break,
            [] | [b'{'] | [b'/', b'/', ..] => continue,
            [.., b':'] => {
                labels.insert(&line[..line.len() - 1], bytes.len());
                continue;
            }
            _ => return Err(line),
        };
        for value in values.split(',').map(str::trim_ascii) {
            let number = match value.as_bytes() {
                [b'-', ..] => value.parse().map(i64::cast_unsigned),
                [b'0', b'x', ..] => u64::from_str_radix(&value[2..], 16),
                [b'0'..=b'9', ..] => value.parse(),
                _ => {
                    references.push(Reference { section, at: bytes.len(), width, label: value });
                    Ok(0)
                }
            };
            bytes.extend_from_slice(&number.map_err(|_| line)?.to_le_bytes()[..width]);
        }
    }
    Ok(bytes)
}

/// Reads `.global .align 4 .f32 name = 0f3F800000;`. A zero has no initialiser.
fn scalar(line: &str) -> Option<(&str, u64)> {
    let line = line.trim_end().strip_suffix(';')?;
    let (declaration, value) = line.split_once(" = ").unwrap_or((line, "0"));
    let bits = match value.as_bytes() {
        [b'0', b'f' | b'd' | b'x', ..] => u64::from_str_radix(&value[2..], 16),
        [b'-', ..] => value.parse().map(i64::cast_unsigned),
        _ => value.parse(),
    };
    Some((declaration.rsplit(' ').next()?, bits.ok()?))
}

/// Reads `1 "/src/ops.cu"`, which a time and a size may follow.
fn source_file(directive: &str) -> Option<(u64, PathBuf)> {
    let (number, rest) = directive.split_once('"')?;
    Some((number.trim().parse().ok()?, rest.rsplit_once('"')?.0.replace(r"\\", r"\").into()))
}

/// Reads `.param .u64 .ptr .align 1 name,` or `.param .align 8 .b8 name[24],`.
fn parameter(line: &str) -> Option<Layout> {
    let (mut words, mut align) = (line.split_whitespace(), None);
    words.next().filter(|word| *word == ".param")?;
    let mut ty = words.next()?;
    // An alignment after the type is that of what a pointer points to.
    if ty == ".align" {
        align = Some(words.next()?.parse().ok()?);
        ty = words.next()?;
    }
    let element = ty.get(2..)?.parse::<u64>().ok()? / 8;
    let count = match line.split_once('[') {
        Some((_, rest)) => rest.split(']').next()?.parse().ok()?,
        None => 1,
    };
    Some(Layout { size: element.checked_mul(count)?, align: align.unwrap_or(element) })
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = ".extern .entry other(\n\t.param .u8 o\n)\n;\n\
        .visible .entry none()\n{\n}\n\
        .weak .entry k(\n\t.param .align 32 .b8 p0[64],\n\t.param .u64 .ptr .align 1 p1\n)\n\
        \t.file\t2 \"/a b/é.cu\", 0, 0\n\
        \t.section\t.debug_info\n\t{\n.b8 1,255\n.b16 -2\n.b32 $L__name\n.b64 code\n\t}\n\
        \t.section\t.debug_loc\t{\t}\n\
        \t.section\t.debug_str\n\t{\n.b8 0,0,0\n$L__name:\n.b8 0x41\n\t}\n";

    #[test]
    fn entries_files_and_sections_are_read() {
        let ptx = Ptx::parse(SAMPLE).unwrap();
        let parameters = vec![Layout { size: 64, align: 32 }, Layout { size: 8, align: 8 }];
        assert_eq!(
            ptx.entries,
            [
                Entry { symbol: "none".into(), parameters: Vec::new() },
                Entry { symbol: "k".into(), parameters }
            ]
        );
        assert_eq!(ptx.files[&2], PathBuf::from("/a b/é.cu"));
        assert_eq!(ptx.section(".debug_info"), b"\x01\xff\xfe\xff\x03\0\0\0\0\0\0\0\0\0\0\0");
        assert_eq!(ptx.section(".debug_str"), b"\0\0\0A");
    }

    #[test]
    fn damaged_text_is_read_or_refused_by_one_of_its_lines() {
        let (mut rng, mut refused) = (fastrand::Rng::with_seed(13), 0);
        for _ in 0..5000 {
            let mut chars: Vec<char> = SAMPLE.chars().collect();
            for _ in 0..rng.usize(1..4) {
                let (to, from) = (rng.usize(..chars.len()), rng.usize(..chars.len()));
                chars[to] = chars[from];
            }
            let text = String::from_iter(chars);
            if let Err(line) = Ptx::parse(&text) {
                assert!(text.contains(line) && !line.contains('\n'));
                refused += 1;
            }
        }
        assert!((1..5000).contains(&refused), "{refused}");
    }
}
