//! What a build asks for and what its machine has, gathered into a `Request`.

pub mod archs;
pub mod env;
pub mod features;
mod gather;
pub mod nvcc_env;
pub mod nvcc_flags;
pub mod request;
pub mod settings;

use std::fmt;

/// Prints a step of the decision, if the `log` setting is on.
pub fn log(settings: &settings::Settings, step: fmt::Arguments<'_>) {
    if settings.log {
        eprintln!("cuda-platform: {step}");
    }
}
