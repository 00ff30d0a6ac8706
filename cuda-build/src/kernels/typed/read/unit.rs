//! One compilation of a source with debug information, and what it declares.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::super::demangle;
use super::super::model::{Layout, STREAM, Scalar};
use super::dwarf::{Die, Dwarf, Id};
use super::host::HostObject;
use super::ptx::{Entry, Ptx};

/// The namespaces of NVIDIA's libraries whose headers bring kernels of their own.
const LIBRARY_NAMESPACES: [&str; 2] = ["cub::", "thrust::"];
/// nvcc's values of `DW_AT_address_class` for constant and global memory.
const HOST_VISIBLE_MEMORY: [u64; 2] = [4, 5];
/// The function of `probe.cuh` whose instances are the answers.
const ANSWER: &str = "cuda_platform_answer<";

/// What the copy of a constant is named, before the number of its question.
pub const CONSTANT_PREFIX: &str = "cuda_platform_constant_";

/// The compiler that is asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// It writes PTX.
    Device,
    /// It writes an ELF object.
    Host,
}

/// What is added to a source, for the compiler to answer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Question {
    /// The facts of the class or enum that this C++ names.
    Type(String),
    /// The value of the constant of this name.
    Constant(String),
}

pub struct Unit {
    pub side: Side,
    pub dwarf: Dwarf,
    /// What the compiler said of the types that we asked about.
    pub answers: HashMap<Id, Answer>,
    /// The type that each question turned out to be about.
    subjects: HashMap<Question, Id>,
    /// The name of each constant, the name of its copy, and its bits.
    constants: Vec<(String, String, u64)>,
    entries: Vec<Entry>,
    c_functions: HashSet<String>,
    files: HashMap<u64, PathBuf>,
    /// Canonical paths.
    toolkit_dirs: Vec<PathBuf>,
}

/// What debug information does not tell of a class or enum.
#[derive(Debug)]
pub struct Answer {
    pub qualified_name: String,
    /// `None` for a type that is only declared.
    pub layout: Option<Layout>,
    pub has_destructor: bool,
    pub is_trivially_copyable: bool,
    pub is_signed: bool,
}

impl Unit {
    /// Reads the `output` of a compile that had the questions in `asked`.
    pub fn parse(
        output: &[u8],
        side: Side,
        asked: &[Question],
        toolkit_dirs: &[PathBuf],
    ) -> Result<Self, String> {
        let mut unit = match side {
            Side::Device => Self::of_ptx(&String::from_utf8_lossy(output), asked),
            Side::Host => Self::of_object(output, asked),
        }?;
        unit.toolkit_dirs = toolkit_dirs.iter().filter_map(|dir| dir.canonicalize().ok()).collect();
        Ok(unit)
    }

    fn of_ptx(text: &str, asked: &[Question]) -> Result<Self, String> {
        let ptx = Ptx::parse(text).map_err(|line| format!("unexpected PTX: {line}"))?;
        let dwarf = Dwarf::parse(|name| ptx.section(name), false, |_| true);
        let unit = Self::new(Side::Device, dwarf, asked, |name| ptx.scalars.get(name).copied())?;
        Ok(Self { entries: ptx.entries, files: ptx.files, ..unit })
    }

    fn of_object(bytes: &[u8], asked: &[Question]) -> Result<Self, String> {
        let unexpected = |error| format!("unexpected object file: {error}");
        let object = HostObject::parse(bytes).map_err(unexpected)?;
        let (sections, functions) =
            (object.debug_sections().map_err(unexpected)?, object.c_functions());
        let is_wanted = |die: &Die| {
            functions.contains(die.linkage_name())
                || [ANSWER, CONSTANT_PREFIX].iter().any(|start| die.name.starts_with(start))
        };
        let dwarf =
            Dwarf::parse(|name| sections.get(name).map_or(&[], Vec::as_slice), true, is_wanted);
        let unit = Self::new(Side::Host, dwarf, asked, |name| object.scalar(name))?;
        Ok(Self { c_functions: functions.into_iter().map(str::to_owned).collect(), ..unit })
    }

    fn new(
        side: Side,
        dwarf: gimli::Result<Dwarf>,
        asked: &[Question],
        bits_of: impl Fn(&str) -> Option<u64>,
    ) -> Result<Self, String> {
        let dwarf = dwarf.map_err(|error| format!("unexpected DWARF: {error}"))?;
        if dwarf.has_cycle() {
            return Err("unexpected DWARF: a type contains itself".to_owned());
        }
        let (mut answers, mut subjects) = (HashMap::new(), HashMap::new());
        for function in dwarf.with_tag(gimli::DW_TAG_subprogram) {
            let Some((question, subject, answer)) = answer(&dwarf, function) else { continue };
            subjects.extend(asked.get(question).map(|question| (question.clone(), subject)));
            answers.insert(subject, answer);
        }
        let constants = asked.iter().enumerate().filter_map(|(id, question)| {
            let Question::Constant(name) = question else { return None };
            let copy = format!("{CONSTANT_PREFIX}{id}");
            bits_of(&copy).map(|bits| (name.clone(), copy, bits))
        });
        let (entries, c_functions, files, toolkit_dirs) = Default::default();
        let constants = constants.collect();
        Ok(Self {
            side,
            dwarf,
            answers,
            subjects,
            constants,
            entries,
            c_functions,
            files,
            toolkit_dirs,
        })
    }

    /// The class or enum that `spelling` names, if the compiler has been asked.
    pub fn subject(&self, spelling: &str) -> Option<&Die> {
        self.dwarf.get(*self.subjects.get(&Question::Type(spelling.to_owned()))?)
    }

    fn definitions(&self) -> HashMap<&str, &Die> {
        let functions = self.dwarf.with_tag(gimli::DW_TAG_subprogram);
        functions.filter(|it| !it.is_declaration).map(|it| (it.linkage_name(), it)).collect()
    }

    /// The source's kernels, each with its description if there is one.
    pub fn kernels(&self) -> impl Iterator<Item = (&Entry, Option<&Die>)> {
        let by_symbol = self.definitions();
        let is_own = |entry: &&Entry| {
            let name = demangle::name(&entry.symbol);
            !LIBRARY_NAMESPACES.iter().any(|namespace| name.starts_with(namespace))
        };
        let entries = self.entries.iter().filter(is_own);
        entries.map(move |entry| (entry, by_symbol.get(&*entry.symbol).copied()))
    }

    /// The source's `extern "C"` host functions by name, each with its description if there is one.
    pub fn launchers(&self) -> Vec<(&str, Option<&Die>)> {
        let by_symbol = self.definitions();
        let mut found = Vec::from_iter(
            self.c_functions.iter().map(|name| (&**name, by_symbol.get(&**name).copied())),
        );
        // For the host, nvcc gives a `__device__` function a body that declares `___` and exits.
        let is_of_device = |function: &Die| function.children.iter().any(|it| it.name == "___");
        found.retain(|(_, function)| !function.is_some_and(is_of_device));
        found.sort_by_key(|(name, _)| *name);
        found
    }

    /// Each constant's name, the variable that has its type, and its bits.
    pub fn constants(&self) -> impl Iterator<Item = (&str, &Die, u64)> {
        self.constants.iter().filter_map(|(name, copy, bits)| {
            let mut variables = self.dwarf.with_tag(gimli::DW_TAG_variable);
            Some((&**name, variables.find(|variable| variable.name == *copy)?, *bits))
        })
    }

    /// The source's variables in constant and global memory that can change. The optimiser folds
    /// the others away.
    pub fn state(&self) -> impl Iterator<Item = &Die> {
        let functions = self.dwarf.with_tag(gimli::DW_TAG_subprogram);
        let locals = functions.flat_map(|it| it.children_with(gimli::DW_TAG_variable));
        self.dwarf.with_tag(gimli::DW_TAG_variable).chain(locals).filter(|variable| {
            variable.address_class.is_some_and(|class| HOST_VISIBLE_MEMORY.contains(&class))
                && !variable.is_declaration
                && !variable.name.starts_with(CONSTANT_PREFIX)
                && !self.is_const(variable)
                && !self.is_from_toolkit(variable)
        })
    }

    /// Those that the host can reach, each with its symbol.
    pub fn variables(&self) -> impl Iterator<Item = (&str, &Die)> {
        self.state().filter_map(|variable| {
            let symbol = variable.symbol.as_deref()?;
            let is_local_to_function = symbol.starts_with("_ZZ");
            (!is_local_to_function && !demangle::is_private_to_file(symbol))
                .then_some((symbol, variable))
        })
    }

    /// Whether `die` is a `cudaError_t` that a launcher takes or returns.
    pub fn is_status(&self, die: &Die) -> bool {
        self.side == Side::Host
            && self.dwarf.plain_type(die).is_some_and(|ty| ty.name == "cudaError")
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
        self.files.get(&die.file?).map(PathBuf::as_path)
    }

    fn is_from_toolkit(&self, die: &Die) -> bool {
        let file = self.file_of(die).and_then(|file| file.canonicalize().ok());
        file.is_some_and(|file| self.toolkit_dirs.iter().any(|dir| file.starts_with(dir)))
    }
}

/// The integer that holds the type `name`, if that is one of CUDA's small floating-point types.
pub fn small_float(name: &str) -> Option<Scalar> {
    match name {
        "__half" | "__nv_bfloat16" => Some(Scalar::U16),
        "__nv_fp8_e4m3" | "__nv_fp8_e5m2" => Some(Scalar::U8),
        _ => None,
    }
}

/// Whether a type is known by its reserved name, which spares most sources a second compilation.
pub fn is_well_known(name: &str) -> bool {
    small_float(name).is_some() || name == STREAM
}

/// Reads `cuda_platform_answer<question, size, alignment, has destructor, is trivial, is signed, T>`
/// and its parameter, a `T *`.
///
/// The answer is filed under the entry of `T`, so it cannot be taken for that of another type.
fn answer(dwarf: &Dwarf, function: &Die) -> Option<(usize, Id, Answer)> {
    let mut arguments = function.name.strip_prefix(ANSWER)?.split(',');
    let mut number = || arguments.next()?.trim().parse::<u64>().ok();
    let [question, size, align] = [number()?, number()?, number()?];
    let [has_destructor, is_trivially_copyable, is_signed] =
        [number()?, number()?, number()?].map(|flag| flag != 0);
    let subject = dwarf.core_type(function.parameters().next()?)?;
    // Only the symbol has the type's namespaces on both sides.
    let demangled = demangle::name(function.linkage_name());
    let qualified_name = demangle::template(&demangled)
        .and_then(|(_, arguments)| arguments.last().copied())
        .unwrap_or(&subject.name)
        .replace("(anonymous namespace)::", "")
        .replace("{anonymous}::", "");
    let layout = (align != 0).then_some(Layout { size, align });
    let answer =
        Answer { qualified_name, layout, has_destructor, is_trivially_copyable, is_signed };
    Some((question as usize, subject.id, answer))
}
