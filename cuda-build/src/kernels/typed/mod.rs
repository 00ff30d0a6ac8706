//! Typed kernels: a Rust module for each source, with a method for each kernel.
//!
//! Nothing here runs a compiler or writes to `OUT_DIR`; the steps of the build call it.
//!
//! | Module | Job |
//! |---|---|
//! | [`outline`] | The names of a source's templates and constants, which are what to ask about |
//! | [`read`] | One source and architecture: from the compiler's debug information to the [`model`] |
//! | [`merge`] | What all of a source's architectures agree on |
//! | [`symbols`] | What the real build defines |
//! | [`saved`] | The signature file, for builds without CUDA |
//! | [`rust`] | The generated code |

pub mod demangle;
mod display;
mod layout;
pub mod merge;
pub mod model;
#[allow(missing_docs)]
pub mod outline;
#[allow(missing_docs)]
pub mod read;
#[allow(missing_docs)]
pub mod rust;
pub mod saved;
pub mod symbols;
