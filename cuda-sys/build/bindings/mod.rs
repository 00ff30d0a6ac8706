//! From the toolkit's headers to the crate's modules.
//!
//! bindgen runs once over all the headers, so that the modules share their types. Its output is
//! read back as [`items::Items`], completed from the macros that it cannot translate, and written
//! out with functions that load their library on first use.

mod clang;
mod emit;
mod items;
mod macros;
mod observer;
mod wrapper;

use cuda_platform_build::{Cuda, Result, Toolkit};
use cuda_platform_core::Component;

/// The Rust source of `modules`.
pub fn source(cuda: &Cuda, toolkit: &Toolkit, modules: &[Component]) -> Result<String> {
    let (output, seen) = clang::run(cuda, toolkit, modules)?;
    let mut items = items::Items::read(&output, &seen.enums)?;
    seen.macros.apply(&mut items);
    Ok(emit::source(&items, &seen.files, modules, cuda.selection().cudart))
}
