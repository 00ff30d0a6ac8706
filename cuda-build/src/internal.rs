//! What the other crates of cuda-platform use. It may change in any release.

pub use crate::cargo::directive::{Directive, path_text};
pub use crate::error::Context;
pub use crate::host_compiler::{Family, HostCompiler};
pub use crate::inputs::archs::{Abilities, Archs, Target};
pub use crate::inputs::env::Env;
pub use crate::inputs::request::{Features, Request};
pub use crate::inputs::settings::{
    FILE_VARIABLE, Name, Pin, Provenance, Settings, Shown, Source, parse_file,
};
pub use crate::managed::catalog::{Catalog, Channel, Package, Part};
pub use crate::managed::libclang::{Libclang, obtain as obtain_libclang, plan as plan_libclang};
pub use crate::managed::store::{Bundle, Cleaned, Damage, Installed, MARKER, Progress, Store};
pub use crate::select::Selection;
pub use crate::select::{Fit, Reason, Standing};
pub use crate::select::{Plan, Prospect, Row, Supply, conclude, table};
pub use crate::toolkit::{Found, FoundBy, NAMING_VARIABLES, describe, discover};
#[cfg(feature = "kernels")]
pub use crate::{
    host_compiler::{Limits, PROOFS_FOLDER},
    kernels::cache::{
        Cache as KernelCache, Usage as KernelCacheUsage, Verified as KernelCacheReport,
    },
    kernels::compile_fatbin,
    kernels::depfile::parse as parse_depfile,
};

pub mod link {
    pub use crate::cargo::link::*;
}
