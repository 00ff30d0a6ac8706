//! What the other crates of cuda-platform use. It may change in any release.

pub use crate::cargo::directive::{Directive, path_text};
pub use crate::cargo::link::{library as link_library, run_path};
pub use crate::error::Context;
pub use crate::host_compiler::{HostCompiler, TEST_COMPILES_DIR};
pub use crate::inputs::archs::Target;
pub use crate::inputs::env::Env;
pub use crate::inputs::features::Features;
pub use crate::inputs::request::{CrateLimit, Request};
pub use crate::inputs::settings::{
    Channel, FILE_NAME as SETTINGS_FILE, FILE_VARIABLE, Name, Pin, Provenance, Settings,
    ToolkitSource, UnreadFile, file_text, value_words,
};
#[cfg(feature = "kernels")]
pub use crate::kernels::{
    compile_fatbin,
    record::{KernelSet, RecordedSource},
};
pub use crate::managed::catalog::{Catalog, Part};
pub use crate::managed::installer::Installer;
pub use crate::managed::libclang::Libclang;
pub use crate::managed::packages::{Content, PackageSet};
pub use crate::managed::store::{Progress, Store};
pub use crate::select::{Candidate, Location, Note, Plan, Reason, Selection, Topic};
pub use crate::toolkit::{Defect, FoundBy, NAMING_VARIABLES, scratch_for_nvcc};

/// What `cargo cuda-platform kernels` uses.
#[cfg(feature = "typed")]
pub mod typed {
    pub use crate::kernels::typed::demangle;
    pub use crate::kernels::typed::describe::describe;
    pub use crate::kernels::typed::model::Signatures;
    pub use crate::kernels::typed::rust::method_names;
    pub use crate::kernels::typed::saved::{SAVE_HINT, SignatureFile, reconcile};
}

/// What only tests and fuzz targets use.
pub mod testing {
    pub use crate::cargo::link::search as link_search;
    pub use crate::host_compiler::Limits;
    pub use crate::inputs::archs::{ArchSupport, Archs};
    pub use crate::inputs::settings::parse_file;
    #[cfg(feature = "kernels")]
    pub use crate::kernels::depfile::parse as parse_depfile;
    #[cfg(feature = "typed")]
    pub use crate::kernels::typed::{
        read::read as read_signatures,
        rust::{Flavour, TypedSource, render},
    };
    pub use crate::managed::store::MARKER;
}
