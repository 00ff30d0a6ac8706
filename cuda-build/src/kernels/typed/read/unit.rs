//! One compilation of a source with debug information, and what it declares.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::super::demangle;
use super::super::model::{Layout, Scalar};
use super::dwarf::{Die, Dwarf, Id};
use super::ptx::{Entry, Ptx};

/// The namespaces of NVIDIA's libraries whose headers bring kernels of their own.
const LIBRARY_NAMESPACES: [&str; 2] = ["cub::", "thrust::"];
/// nvcc's values of `DW_AT_address_class` for constant and global memory.
const HOST_VISIBLE_MEMORY: [u64; 2] = [4, 5];
/// The function of `probe.cuh` whose instances are the answers.
const ANSWER: &str = "cuda_platform_answer<";

pub struct Unit<'a> {
    pub ptx: Ptx<'a>,
    pub dwarf: Dwarf,
    /// What the compiler said of the types that we asked about.
    pub answers: HashMap<Id, Answer>,
    /// Canonical paths.
    toolkit_dirs: Vec<PathBuf>,
}

/// What nvcc's debug information does not tell of a class or enum.
#[derive(Debug)]
pub struct Answer {
    pub qualified_name: String,
    /// `None` for a type that is only declared.
    pub layout: Option<Layout>,
    pub has_destructor: bool,
    pub is_signed: bool,
}

impl<'a> Unit<'a> {
    pub fn parse(text: &'a str, toolkit_dirs: &[PathBuf]) -> Result<Self, String> {
        let ptx = Ptx::parse(text).map_err(|line| format!("unexpected PTX: {line}"))?;
        let dwarf = Dwarf::parse(&ptx).map_err(|error| format!("unexpected DWARF: {error}"))?;
        if dwarf.has_cycle() {
            return Err("unexpected DWARF: a type contains itself".to_owned());
        }
        let functions = dwarf.with_tag(gimli::DW_TAG_subprogram);
        let answers = functions.filter_map(|function| answer(&dwarf, function)).collect();
        let toolkit_dirs = toolkit_dirs.iter().filter_map(|dir| dir.canonicalize().ok()).collect();
        Ok(Self { ptx, dwarf, answers, toolkit_dirs })
    }

    /// The source's kernels, each with its description if there is one.
    pub fn kernels(&self) -> impl Iterator<Item = (&Entry<'a>, Option<&Die>)> {
        let functions = self.dwarf.with_tag(gimli::DW_TAG_subprogram);
        let by_symbol: HashMap<&str, &Die> = functions
            .filter(|function| !function.is_declaration)
            .map(|function| (function.symbol.as_deref().unwrap_or(&function.name), function))
            .collect();
        let is_own = |entry: &&Entry<'_>| {
            let name = demangle::name(entry.symbol);
            !LIBRARY_NAMESPACES.iter().any(|namespace| name.starts_with(namespace))
        };
        let entries = self.ptx.entries.iter().filter(is_own);
        entries.map(move |entry| (entry, by_symbol.get(entry.symbol).copied()))
    }

    /// The source's variables that the host can reach, each with its symbol. Constants are not
    /// among them, since the optimiser folds them away.
    pub fn variables(&self) -> impl Iterator<Item = (&str, &Die)> {
        self.dwarf.with_tag(gimli::DW_TAG_variable).filter_map(|variable| {
            let symbol = variable.symbol.as_deref()?;
            let is_local_to_function = symbol.starts_with("_ZZ");
            let is_reachable = HOST_VISIBLE_MEMORY.contains(&variable.address_class?)
                && !variable.is_declaration
                && !is_local_to_function
                && !demangle::is_private_to_file(symbol)
                && !self.is_const(variable)
                && !self.is_from_toolkit(variable);
            is_reachable.then_some((symbol, variable))
        })
    }

    /// Whether the type of `die` is `const`, or an array of a type that is.
    pub fn is_const(&self, die: &Die) -> bool {
        use gimli::{
            DW_TAG_array_type, DW_TAG_restrict_type, DW_TAG_typedef, DW_TAG_volatile_type,
        };
        let passed =
            [DW_TAG_typedef, DW_TAG_volatile_type, DW_TAG_restrict_type, DW_TAG_array_type];
        let first = self.dwarf.type_chain(die).find(|ty| !passed.contains(&ty.tag));
        first.is_some_and(|ty| ty.tag == gimli::DW_TAG_const_type)
    }

    pub fn file_of(&self, die: &Die) -> Option<&Path> {
        self.ptx.files.get(&die.file?).map(PathBuf::as_path)
    }

    fn is_from_toolkit(&self, die: &Die) -> bool {
        let file = self.file_of(die).and_then(|file| file.canonicalize().ok());
        file.is_some_and(|file| self.toolkit_dirs.iter().any(|dir| file.starts_with(dir)))
    }
}

/// The integer that holds `ty`, if that is one of CUDA's small floating-point types. Knowing these
/// by their reserved names spares most sources a second compilation.
pub fn small_float(ty: &Die) -> Option<Scalar> {
    match ty.name.as_str() {
        "__half" | "__nv_bfloat16" => Some(Scalar::U16),
        "__nv_fp8_e4m3" | "__nv_fp8_e5m2" => Some(Scalar::U8),
        _ => None,
    }
}

/// Reads `cuda_platform_answer<size, alignment, has destructor, is signed, T>(T *)`.
///
/// The answer is filed under the entry of `T`, so it cannot be taken for that of another type.
fn answer(dwarf: &Dwarf, function: &Die) -> Option<(Id, Answer)> {
    let mut arguments = function.name.strip_prefix(ANSWER)?.split(',');
    let mut number = || arguments.next()?.trim().parse::<u64>().ok();
    let [size, align, has_destructor, is_signed] = [number()?, number()?, number()?, number()?];
    let subject = dwarf.core_type(function.parameters().next()?)?;
    // Only the symbol has the type's namespaces.
    let demangled = demangle::name(function.symbol.as_deref()?);
    let qualified_name = demangled
        .split_once(ANSWER)
        .and_then(|(_, arguments)| arguments.splitn(5, ',').nth(4)?.strip_suffix('>'))
        .map_or(subject.name.as_str(), str::trim);
    let answer = Answer {
        qualified_name: qualified_name.replace("(anonymous namespace)::", ""),
        layout: (align != 0).then_some(Layout { size, align }),
        has_destructor: has_destructor != 0,
        is_signed: is_signed != 0,
    };
    Some((subject.id, answer))
}
