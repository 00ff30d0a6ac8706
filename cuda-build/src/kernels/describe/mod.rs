//! What a build script asks for, as it wrote it.

pub mod pattern;

use std::path::PathBuf;

use crate::{Error, ErrorKind};

/// The default of `Kernels::split_compile`. It changes the code that nvcc makes, so it may be on
/// only while `cargo xtask bench split` finds kernels within 2% of their speed.
const SPLIT_COMPILE_BY_DEFAULT: bool = true;

/// The arguments of the builder's methods. They are checked only when the kernels are built, so
/// that the methods themselves cannot fail.
#[derive(Clone, Debug, Default)]
pub struct Description {
    pub inputs: Vec<Input>,
    pub excluded: Vec<String>,
    pub includes: Vec<PathBuf>,
    pub defines: Vec<(String, Option<String>)>,
    /// The arguments of `define_for`.
    pub arch_defines: Vec<(String, String, Option<String>)>,
    pub flags: Vec<String>,
    pub archs: Option<String>,
    pub excluded_archs: Vec<String>,
    /// Patterns, each with its lowest architecture.
    pub minimums: Vec<(String, String)>,
    pub relocatable: bool,
    pub device_debug: bool,
    pub strict_constexpr: bool,
    pub split_compile: Option<bool>,
    /// Templates, each with the choices for each of its arguments.
    pub instantiations: Vec<(String, Vec<Vec<String>>)>,
    /// The folder of saved images.
    pub prebuilt: Option<PathBuf>,
    /// Whether the sources get typed modules, and the file that their signatures are saved in.
    pub typed: bool,
    pub signature_file: Option<PathBuf>,
    #[cfg(feature = "typed")]
    pub mappings: crate::kernels::typed::rust::Mappings,
}

impl Description {
    pub fn splits_front_end(&self) -> bool {
        self.split_compile.unwrap_or(SPLIT_COMPILE_BY_DEFAULT)
    }
}

#[derive(Clone, Debug)]
pub enum Input {
    File(PathBuf),
    Dir(PathBuf),
    Inline { name: String, code: String },
}

/// The error for something that the build script passed.
pub fn bad_input(message: String, hint: impl Into<String>) -> Error {
    Error::new(ErrorKind::Input, message).hint(hint)
}
