//! What a build asks for: the environment, the settings, the features and the architectures.

pub mod archs;
pub mod env;
pub mod request;
pub mod settings;
