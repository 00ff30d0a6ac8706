//! The symbols that compiled code defines.

use std::collections::HashSet;

use object::{Object, ObjectSymbol};

const FATBIN_MAGIC: &[u8] = &0xBA55_ED50_u32.to_le_bytes();
/// The flags of a fatbin's member that is compressed, with LZ4 or with zstd.
const COMPRESSED: usize = 0x2000 | 0x8000;

/// What some images or objects define.
#[derive(Debug, Default)]
pub struct Symbols {
    pub names: HashSet<String>,
    /// Whether a part was compressed or not understood, so that there may be more.
    pub is_partial: bool,
}

impl Symbols {
    /// Adds those of a fatbin, a cubin, PTX or an ELF object.
    pub fn add(&mut self, bytes: &[u8]) {
        let added = if bytes.starts_with(FATBIN_MAGIC) {
            self.add_fatbin(bytes)
        } else {
            self.add_member(bytes)
        };
        self.is_partial |= added.is_none();
    }

    /// A fatbin is a header and then members, each of which has a header and a payload.
    fn add_fatbin(&mut self, bytes: &[u8]) -> Option<()> {
        let field = |bytes: &[u8], at: usize, width: usize| {
            let digits = bytes.get(at..at + width)?.iter().rev();
            Some(digits.fold(0, |number, byte| number << 8 | usize::from(*byte)))
        };
        let mut rest = bytes.get(field(bytes, 6, 2)?..)?;
        while !rest.is_empty() {
            let (header, body) = rest.split_at_checked(field(rest, 4, 4)?)?;
            let (payload, later) = body.split_at_checked(field(header, 8, 8)?)?;
            let is_plain = field(header, 40, 8)? & COMPRESSED == 0;
            self.is_partial |= !is_plain || self.add_member(payload).is_none();
            rest = later;
        }
        Some(())
    }

    fn add_member(&mut self, bytes: &[u8]) -> Option<()> {
        if bytes.starts_with(&object::elf::ELFMAG) {
            let file = object::File::parse(bytes).ok()?;
            let defined = file.symbols().filter(|symbol| !symbol.is_undefined());
            self.names.extend(defined.filter_map(|symbol| Some(symbol.name().ok()?.to_owned())));
        } else {
            let text = String::from_utf8_lossy(bytes);
            self.names.extend(text.lines().filter_map(defined_by).map(str::to_owned));
        }
        Some(())
    }
}

/// The kernel or variable that a line of PTX defines. Its name is the first word that is neither a
/// directive nor a number.
fn defined_by(line: &str) -> Option<&str> {
    let head = Some(line).filter(|line| line.starts_with('.') && !line.starts_with(".extern"))?;
    let mut words = head.split_whitespace();
    words.find(|word| [".entry", ".global", ".const"].contains(word))?;
    let name = words.find(|word| !word.starts_with(|c: char| c == '.' || c.is_ascii_digit()))?;
    name.split(['(', '[', ';', '=']).next()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ptx_defines_its_entries_and_variables_and_not_what_it_only_mentions() {
        let mut symbols = Symbols::default();
        symbols.add(
            b".visible .entry k(\n\tld.global.f32 add;\n.extern .entry other(\n\
              .global .attribute(.managed) .align 4 .u32 counter;\n.const .align 4 .b8 table[64];",
        );
        assert_eq!(symbols.names, ["k", "counter", "table"].map(str::to_owned).into());
        assert!(!symbols.is_partial);
        symbols.add(&[FATBIN_MAGIC, &[1, 0, 8, 0], &[0; 20]].concat());
        assert!(symbols.is_partial);
    }
}
