//! Learning a source's signatures from the device compiler.
//!
//! 1. The source is compiled to PTX with debug information, which has the names and types of
//!    parameters and the offsets of members.
//! 2. If classes or enums occur, it is compiled again with a question about each at its end, for
//!    what the debug information lacks: alignment, namespaces, destructors and an enum's sign.
//!    An answer can bring more types to light, so this repeats until none is left.
//! 3. Each parameter's size and alignment are checked against the PTX.

mod dwarf;
mod lower;
mod ptx;
mod questions;
mod unit;

use std::collections::HashSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use self::unit::Unit;
use super::model::Signatures;
use crate::{Error, ErrorKind, Result};

/// A template can point to ever new instances of itself. What is unknown after this is opaque.
const MOST_ROUNDS: usize = 8;

/// The signatures of the file at the absolute path `source`, for one architecture.
///
/// `compile` turns CUDA C++ into PTX with debug information. Its outer error ends the work, and its
/// inner one is the compiler's refusal of that code.
pub fn read(
    source: &Path,
    toolkit_dirs: &[PathBuf],
    compile: &dyn Fn(&str) -> Result<Result<String>>,
) -> Result<Signatures> {
    let (mut asked, mut refused) = (Vec::new(), HashSet::new());
    let mut ptx = compile(&program(source, &asked))??;
    let mut rounds = 1..=MOST_ROUNDS;
    loop {
        let unit = Unit::parse(&ptx, toolkit_dirs).map_err(|why| {
            Error::new(ErrorKind::Unsupported, format!("cannot read the compiler's output: {why}"))
                .hint("set CUDA_PLATFORM_VERSION to an older release, or update cuda-platform")
        })?;
        let mut new = questions::unanswered(&unit, &refused);
        if new.is_empty() || rounds.next().is_none() {
            return Ok(lower::signatures(&unit));
        }
        // A question that compiled and left its type unanswered is of no use either.
        refused.extend(new.extract_if(.., |question| asked.contains(question)));
        // One question that does not compile must not cost the answers to the others.
        let mut batches = vec![new.as_slice()];
        while let Some(batch) = batches.pop().filter(|batch| !batch.is_empty()) {
            let questions = [&asked, batch].concat();
            match (compile(&program(source, &questions))?, batch) {
                (Ok(answered), _) => (ptx, asked) = (answered, questions),
                (Err(_), [question]) => drop(refused.insert(question.clone())),
                (Err(_), _) => batches.extend(<[_; 2]>::from(batch.split_at(batch.len() / 2))),
            }
        }
    }
}

/// The code that is compiled in place of `source`.
fn program(source: &Path, questions: &[String]) -> String {
    // nvcc leaves an unused `__grid_constant__` parameter out of the debug information (seen with
    // 13.0). The attribute does not change how a parameter is passed.
    let mut code = format!(
        "#undef __grid_constant__\n#define __grid_constant__\n#include \"{}\"\n",
        source.display()
    );
    if !questions.is_empty() {
        code += include_str!("probe.cuh");
    }
    for (id, ty) in questions.iter().enumerate() {
        let _ = writeln!(
            code,
            "template __device__ void cuda_platform_probe::ask<{id}, {ty}>(void *);"
        );
    }
    code
}
