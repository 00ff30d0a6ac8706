//! The cache, which all profiles and projects share.
//!
//! ```text
//! kernels-v2/
//!     entries/ab/ab12...   one file for each key; it arrives by a rename and is checked whole
//!     total                the entries' size
//!     totals.json          the statistics
//!     running.json         what each process is running, for the schedule
//! ```

mod access;
mod directory;
mod entry;
pub(crate) mod shared_json;
mod stats;

pub(crate) use access::CacheAccess;
pub use cuda_platform_core::entry_store::{Usage, Verified};
pub use directory::Cache;
pub use stats::{Miss, MissReason, Stats};
