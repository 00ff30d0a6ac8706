//! What the build-time and run-time halves of cuda-platform share.
//!
//! Do not depend on this crate: only the types that `cuda-platform` and `cuda-platform-build`
//! re-export are stable.

// The public modules serve the other crates of this repository, not users.
#![allow(missing_docs)]

mod arch;
mod component;
mod config;
#[cfg(feature = "io")]
pub mod digest;
pub mod driver;
pub mod dylib;
#[cfg(feature = "io")]
pub mod entry_store;
#[cfg(feature = "io")]
pub mod files;
pub mod home;
pub mod launch;
pub mod layout;
#[cfg(feature = "loader")]
pub mod loader;
#[cfg(feature = "io")]
pub mod lock;
pub mod missing;
#[cfg(feature = "io")]
pub mod nvcc_args;
pub mod platform;
#[cfg(feature = "io")]
pub mod process;
#[cfg(feature = "io")]
pub mod shared_file;
#[cfg(feature = "io")]
pub mod stamp;
mod version;

pub use arch::{Arch, Capability, Code, Gpu, Suffix};
pub use component::{Component, Tool, table};
pub use config::{Config, Linkage, Origin, Setting};
pub use version::{ParseError, Release, Version};

/// Serialises each type as the text that it displays, and reads it back with `$parse`.
macro_rules! serde_as_text {
    ($($ty:ty => $parse:expr),* $(,)?) => {$(
        #[cfg(feature = "serde")]
        impl serde::Serialize for $ty {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        #[cfg(feature = "serde")]
        impl<'de> serde::Deserialize<'de> for $ty {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                $parse(String::deserialize(deserializer)?.as_str()).map_err(serde::de::Error::custom)
            }
        }
    )*};
}
serde_as_text! {
    Arch => str::parse,
    Capability => |text: &str| text.parse().map(|arch: Arch| arch.capability),
    Code => str::parse,
    Component => str::parse,
    Release => str::parse,
    Version => str::parse,
}

/// Joins the items with commas, for a message.
#[doc(hidden)]
pub fn list<T: std::fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(", ")
}

/// Reads a yes or a no, as people type them.
#[doc(hidden)]
pub fn parse_switch(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Some(true),
        "0" | "false" | "no" | "off" => Some(false),
        _ => None,
    }
}
