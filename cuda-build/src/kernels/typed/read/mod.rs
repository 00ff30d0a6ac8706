//! Learning a source's signatures from a compiler: the device's for kernels, and the host's for
//! launchers.
//!
//! 1. The source is compiled with debug information, which has the names and types of parameters
//!    and the offsets of members. A copy of each constant is added, to learn its value.
//! 2. If classes or enums occur, it is compiled again with a question about each at its end, for
//!    what the debug information lacks: alignment, namespaces, destructors and an enum's sign.
//!    An answer can bring more types to light, so this repeats until none is left.
//! 3. The size and alignment of each parameter of a kernel are checked against the PTX.

mod arguments;
mod dwarf;
mod host;
mod launchers;
mod lower;
mod ptx;
mod questions;
mod signatures;
mod unit;

use std::collections::HashSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};

pub use self::unit::Side;
use self::unit::{CONSTANT_PREFIX, Question, Unit};
use super::model::Signatures;
use super::outline::Outline;
use crate::{Error, ErrorKind, Result};

/// A template can point to ever new instances of itself. What is unknown after this is opaque.
const MOST_ROUNDS: usize = 8;

/// What is to be read.
#[derive(Clone, Copy, Debug)]
pub struct Subject<'a> {
    /// An absolute path.
    pub source: &'a Path,
    /// The code after it, which instantiates templates.
    pub appended: &'a str,
    pub outline: &'a Outline,
    pub side: Side,
    pub toolkit_dirs: &'a [PathBuf],
}

/// The signatures of `subject`, for one architecture or for the host.
///
/// `compile` turns C++ into PTX or an object, with debug information. Its outer error ends the
/// work, and its inner one is the compiler's refusal of that code.
pub fn read(
    subject: Subject<'_>,
    compile: &dyn Fn(&str) -> Result<Result<Vec<u8>>>,
) -> Result<Signatures> {
    let ask = |questions: &[Question]| compile(&program(subject, questions));
    let constants = Vec::from_iter(
        subject.outline.constants.iter().map(|it| Question::Constant(it.name.clone())),
    );
    let (mut output, mut asked) = match ask(&constants)? {
        Err(_) if !constants.is_empty() => (ask(&[])??, Vec::new()),
        output => (output?, constants.clone()),
    };
    let (mut refused, mut rounds) = (HashSet::new(), 1..=MOST_ROUNDS);
    loop {
        let unit =
            Unit::parse(&output, subject.side, &asked, subject.toolkit_dirs).map_err(|why| {
                Error::new(
                    ErrorKind::Unsupported,
                    format!("cannot read the compiler's output: {why}"),
                )
                .hint("set CUDA_PLATFORM_VERSION to an older release, or update cuda-platform")
            })?;
        let mut new = questions::unanswered(&unit, &refused);
        let is_open =
            |question: &&Question| !asked.contains(question) && !refused.contains(question);
        new.extend(constants.iter().filter(is_open).cloned());
        if new.is_empty() || rounds.next().is_none() {
            return Ok(signatures::of(&unit, subject.outline));
        }
        // A question that compiled and left its type unanswered is of no use either.
        refused.extend(new.extract_if(.., |question| asked.contains(question)));
        // One question that does not compile must not cost the answers to the others.
        let mut batches = vec![new.as_slice()];
        while let Some(batch) = batches.pop().filter(|batch| !batch.is_empty()) {
            let questions = [&asked, batch].concat();
            match (ask(&questions)?, batch) {
                (Ok(answered), _) => (output, asked) = (answered, questions),
                (Err(_), [question]) => drop(refused.insert(question.clone())),
                (Err(_), _) => batches.extend(<[_; 2]>::from(batch.split_at(batch.len() / 2))),
            }
        }
    }
}

/// The code that is compiled in place of the source.
fn program(Subject { source, appended, side, .. }: Subject<'_>, questions: &[Question]) -> String {
    let mut include = format!("#include \"{}\"\n", source.display());
    if side == Side::Host && source.extension().is_some_and(|extension| extension == "c") {
        include = format!("extern \"C\" {{\n{include}}}\n");
    }
    // nvcc leaves an unused `__grid_constant__` parameter out of the debug information (seen with
    // 13.0). The attribute does not change how a parameter is passed.
    let mut code =
        format!("#undef __grid_constant__\n#define __grid_constant__\n{include}{appended}");
    let space = if side == Side::Device { "__device__" } else { "" };
    if questions.iter().any(|question| matches!(question, Question::Type(_))) {
        let kept = if side == Side::Device { "__noinline__" } else { "" };
        let _ = writeln!(
            code,
            "#define CUDA_PLATFORM_SPACE {space}\n#define CUDA_PLATFORM_KEPT {kept}"
        );
        code += include_str!("probe.cuh");
    }
    for (id, question) in questions.iter().enumerate() {
        let _ = match question {
            Question::Type(ty) => {
                writeln!(
                    code,
                    "template {space} void cuda_platform_probe::ask<{id}, {ty}>(void *);"
                )
            }
            Question::Constant(name) => writeln!(
                code,
                "extern \"C\" {space} decltype(::{name}) {CONSTANT_PREFIX}{id} = ::{name};"
            ),
        };
    }
    code
}
