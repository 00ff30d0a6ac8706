//! What the other crates of cuda-platform use. It may change in any release.

pub use crate::archs::{Abilities, Archs, Target};
pub use crate::catalog::{Catalog, Channel, Package, Part};
pub use crate::directive::{Directive, path_text};
pub use crate::discover::{Found, FoundBy, NAMING_VARIABLES, describe, discover};
pub use crate::env::Env;
pub use crate::error::Context;
pub use crate::host_compiler::{Family, HostCompiler};
pub use crate::libclang::{Libclang, obtain as obtain_libclang, plan as plan_libclang};
pub use crate::resolve::{Features, Plan, Prospect, Request, Row, Supply, conclude, table};
pub use crate::select::{Fit, Reason, Standing};
pub use crate::selection::Selection;
pub use crate::settings::{
    FILE_VARIABLE, Name, Pin, Provenance, Settings, Shown, Source, parse_file,
};
pub use crate::store::{Bundle, Cleaned, Damage, Installed, MARKER, Progress, Store};
#[cfg(feature = "kernels")]
pub use crate::{
    host_compiler::{Limits, PROOFS_FOLDER},
    kernels::cache::{
        Cache as KernelCache, Usage as KernelCacheUsage, Verified as KernelCacheReport,
    },
    kernels::compile_fatbin,
    kernels::depfile::parse as parse_depfile,
};

pub mod files {
    pub use crate::files::*;
}

pub mod link {
    pub use crate::link::*;
}

pub mod process {
    pub use crate::process::*;
}
