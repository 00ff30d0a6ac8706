//! Compiling kernels, in steps of which each knows only those before it.
//!
//! | Module | Job |
//! |---|---|
//! | [`describe`] | What the build script asks for |
//! | [`plan`] | The sources, flags and targets that this comes to |
//! | [`compile`] | nvcc's command lines, and running them |
//! | [`prebuilt`] | Saved images, which can take the place of that |
//! | [`emit`] | The files in `OUT_DIR`, and what cargo is told |
//!
//! [`Kernels`] fills in the description, [`route`] decides whether it is compiled, and [`pipeline`]
//! takes it through the other steps.

mod builder;
pub mod compile;
mod describe;
mod emit;
mod pipeline;
mod plan;
pub mod prebuilt;
mod route;
#[cfg(feature = "typed")]
pub mod typed;
mod versioned;

pub use builder::Kernels;
pub use emit::built::{Built, BuiltSource};
pub use pipeline::{Pipeline, SharedState, compile_fatbin};
pub use route::Route;
