//! An ELF object of the host compiler: its debug sections, functions and data.

use std::collections::{HashMap, HashSet};

use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget, SymbolKind};

use super::super::demangle;

/// What nvcc names the function that launches a kernel, before the kernel's own mangled name.
const STUB_PREFIX: &str = "__device_stub_";

pub struct HostObject<'a>(object::File<'a>);

impl<'a> HostObject<'a> {
    pub fn parse(bytes: &'a [u8]) -> object::Result<Self> {
        object::File::parse(bytes).map(Self)
    }

    /// The sections that describe types, as the linker would leave them.
    pub fn debug_sections(&self) -> object::Result<HashMap<&'static str, Vec<u8>>> {
        let mut sections = HashMap::new();
        for name in [".debug_abbrev", ".debug_info", ".debug_str"] {
            let Some(section) = self.0.section_by_name(name) else { continue };
            let mut bytes = section.data()?.to_vec();
            for (at, relocation) in section.relocations() {
                let RelocationTarget::Symbol(symbol) = relocation.target() else { continue };
                let address = self.0.symbol_by_index(symbol)?.address();
                let value = address.wrapping_add_signed(relocation.addend()).to_le_bytes();
                let width = usize::from(relocation.size() / 8);
                let place = bytes.iter_mut().skip(at as usize).take(width);
                place.zip(value).for_each(|(byte, new)| *byte = new);
            }
            sections.insert(name, bytes);
        }
        Ok(sections)
    }

    /// The functions with C linkage that it defines for other objects. An `extern "C"` kernel has
    /// such a function too, which only `<<<>>>` can call, and which is not among these.
    pub fn c_functions(&self) -> HashSet<&'a str> {
        let functions = self.0.symbols().filter(|it| it.kind() == SymbolKind::Text);
        let (mut found, mut kernels) = (HashSet::new(), Vec::new());
        for function in functions.filter(ObjectSymbol::is_definition) {
            let Ok(symbol) = function.name() else { continue };
            if symbol.contains(STUB_PREFIX) {
                kernels
                    .extend(demangle::name(symbol).strip_prefix(STUB_PREFIX).map(demangle::name));
            } else if function.is_global() && !function.is_weak() && !symbol.starts_with("_Z") {
                found.insert(symbol);
            }
        }
        found.retain(|name| !kernels.iter().any(|it| demangle::unqualified(it) == *name));
        found.remove("main");
        found
    }

    /// The bits of a variable of up to eight bytes.
    pub fn scalar(&self, name: &str) -> Option<u64> {
        let symbol = self.0.symbol_by_name(name)?;
        let section = self.0.section_by_index(symbol.section_index()?).ok()?;
        // A section of zeros has no data.
        let bytes = section.data_range(symbol.address(), symbol.size()).ok()?.unwrap_or_default();
        Some(bytes.iter().rev().fold(0, |bits, byte| bits << 8 | u64::from(*byte)))
    }
}
