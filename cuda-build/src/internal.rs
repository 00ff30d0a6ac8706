//! What the other crates of cuda-platform use. It may change in any release.

pub use crate::cargo::directive::{Directive, path_text};
pub use crate::cargo::link::run_path;
pub use crate::features::features_named;
#[cfg(feature = "kernels")]
pub use crate::kernels::compile::record::{KernelSet, RecordedSource};
#[cfg(feature = "kernels")]
pub use crate::kernels::compile_fatbin;

/// What `cargo cuda-platform kernels` uses of saved images.
#[cfg(feature = "kernels")]
pub mod prebuilt {
    pub use crate::kernels::prebuilt::manifest::{
        FILE, Manifest, SavedImage, SavedSet, SavedSource,
    };
    pub use crate::kernels::prebuilt::save::{Purpose, ToSave};
}

/// What it uses of signatures.
#[cfg(feature = "typed")]
pub mod typed {
    pub use crate::kernels::compile::signatures::read_set;
    pub use crate::kernels::typed::demangle;
    pub use crate::kernels::typed::model::Signatures;
    pub use crate::kernels::typed::rust::method_names;
    pub use crate::kernels::typed::saved::{SAVE_HINT, SignatureFile, reconcile};
}

/// What only tests and fuzz targets use.
pub mod testing {
    pub use crate::cargo::link::{library as link_library, search as link_search};
    #[cfg(feature = "kernels")]
    pub use crate::kernels::compile::depfile::parse as parse_depfile;
    #[cfg(feature = "typed")]
    pub use crate::kernels::typed::{
        outline::Outline,
        read::{Side, Subject, read as read_signatures},
        rust::{Flavour, Linked, TypedSource, render},
    };
}
