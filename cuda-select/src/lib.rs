//! Picks the CUDA toolkit that will run on a machine's driver and GPUs, and finds or installs it.
//!
//! This is the decision behind `cuda-platform-build` and `cargo cuda-platform`. A build script should
//! call `cuda_platform_build::configure`, which also tells cargo about the outcome. The API here is
//! for tools, and may change in any release, so pin this crate exactly.
//!
//! 1. [`Request::gather`] reads the [`Settings`] from an [`Env`], and asks the driver.
//! 2. [`Plan::preview`] judges every [`Candidate`] without a download. [`Plan::carry_out`] also
//!    installs the winner into the [`Store`], and tests it with a [`HostCompiler`].
//! 3. [`Plan::selection`] gives the [`Selection`], or the error that says why each candidate lost.
//!
//! ```no_run
//! use cuda_platform_select::{Component, Env, Features, Plan, Request};
//!
//! let (env, triple) = (Env::current(), "x86_64-unknown-linux-gnu");
//! let features = Features { components: vec![Component::Cublas], ..Features::default() };
//! let request = Request::gather(&env, features, triple, triple)?;
//! let selection = Plan::carry_out(&request, &|_progress| {})?.selection(&request)?;
//! if let Some(toolkit) = &selection.toolkit {
//!     println!("CUDA {} at {}", toolkit.version(), toolkit.root().display());
//! }
//! # Ok::<(), cuda_platform_select::Error>(())
//! ```

mod error;
mod host_compiler;
mod inputs;
mod managed;
mod select;
mod toolkit;

pub use cuda_platform_core::Component;
pub use error::{Context, DISK_FULL_HINT, Error, ErrorKind, Result};
pub use host_compiler::{Family, HostCompiler, Limits, TEST_COMPILES_DIR, through_nvcc};
pub use inputs::archs::{ArchSupport, Archs, Target};
pub use inputs::env::Env;
pub use inputs::features::{CompilerCommand, Features, FindCompiler};
pub use inputs::nvcc_env::variables as nvcc_variables;
pub use inputs::request::{CrateLimit, Request, cc_variables, is_mingw};
pub use inputs::settings::{
    Channel, Compatibility, DEFAULT_FILE_VARIABLE, FILE_NAME as SETTINGS_FILE, FILE_VARIABLE,
    GENERATED_VARIABLE, HostCompilerChoice, Mirror, Name, Pin, Provenance, Settings, ShownSetting,
    ToolkitSource, UnreadFile, file_text, parse_file, value_words,
};
pub use managed::CLIENT_LIMIT;
pub use managed::catalog::{Catalog, Package, Part};
pub use managed::installer::Installer;
pub use managed::libclang::Libclang;
pub use managed::packages::{Content, PackageSet};
pub use managed::store::{Cleaned, Damage, Installed, MARKER, Progress, Store};
pub use select::{
    COMPRESS_FOR_SIZE, Candidate, DriverFit, Fit, Location, Note, Plan, Reason, Row, Selection,
    Topic,
};
pub use toolkit::{
    ACTIVATION_VARIABLES, AddonMismatch, Defect, FoundBy, NAMING_VARIABLES, Toolkit,
    is_mangled_by_nvcc, scratch_for_nvcc,
};
