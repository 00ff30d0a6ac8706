//! Compiling kernels, in four steps of which each knows only those before it.
//!
//! | Module | Job |
//! |---|---|
//! | [`describe`] | What the build script asks for |
//! | [`plan`] | The sources, flags and targets that this comes to |
//! | [`compile`] | nvcc's command lines, and running them |
//! | [`emit`] | The files in `OUT_DIR`, and what cargo is told |
//!
//! [`Kernels`] fills in the description, and [`pipeline`] takes it through the other three.

mod builder;
pub mod compile;
mod describe;
mod emit;
mod pipeline;
mod plan;
#[cfg(feature = "typed")]
pub mod typed;

pub use builder::Kernels;
pub use emit::built::{Built, BuiltSource};
pub use pipeline::{SharedState, compile_fatbin};
