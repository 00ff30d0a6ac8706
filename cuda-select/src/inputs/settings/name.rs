//! The names of the settings.

use std::fmt;
use std::path::Path;

use cuda_platform_core::Component;

use crate::inputs::env::Env;

const PREFIX: &str = "CUDA_PLATFORM_";

pub(super) const COMPUTE_CAP: &str = "CUDA_COMPUTE_CAP";
pub(super) const RUSTC_WRAPPER: &str = "RUSTC_WRAPPER";
pub(super) const CARGO_OFFLINE: &str = "CARGO_NET_OFFLINE";

/// Declares each setting once: its variant, its key, and what it accepts.
macro_rules! names {
    ($($variant:ident $key:literal $accepts:literal,)*) => {
        /// A setting. It displays as its key.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Name { $(#[doc = concat!("`", $key, "`.")] $variant),* }

        impl Name {
            /// Every setting.
            pub const ALL: [Self; [$($key),*].len()] = [$(Self::$variant),*];

            /// Its key in the settings file.
            pub fn key(self) -> &'static str {
                match self { $(Self::$variant => $key),* }
            }

            pub(super) fn accepts(self) -> &'static str {
                match self { $(Self::$variant => $accepts),* }
            }
        }
    };
}

names! {
    Version "version" "12.4, 12.4.1, 12, or a requirement such as \">=12.4, <13\"",
    Source "source" "auto, local, managed, none or if-installed",
    Root "root" "the absolute path of a toolkit's folder",
    Archs "archs" "native, portable, all, all-major, or a list such as \"80, 8.6+PTX, 90a\"",
    Driver "driver" "the CUDA version of a driver, such as 12.4",
    Compatibility "compatibility" "strict or minor",
    Cudart "cudart" "static or shared",
    HostCompiler "host_compiler" "`managed`, or the name or the absolute path of a C++ compiler",
    Launcher "launcher" "the name or the absolute path of a program such as sccache, or none",
    Channels "channels" "a list of pip, conda and nvidia",
    Mirror "mirror" "an http, https or file URL, or the absolute path of a folder",
    Offline "offline" "true or false",
    Home "home" "the absolute path of a folder",
    Log "log" "true or false",
    Catalog "catalog" "the absolute path of a file of catalog rows",
    CacheLimit "cache_limit" "a size such as 500M or 5G",
    CudnnVersion "cudnn_version" "9, 9.10, 9.10.2, or a requirement such as \">=9.10\"",
    CutensorVersion "cutensor_version" "2, 2.2, 2.2.0, or a requirement such as \">=2.2\"",
    NcclVersion "nccl_version" "2.27, 2.27.7, or a requirement such as \">=2.27\"",
    CutlassVersion "cutlass_version" "3, 3.8, 3.8.0, or a requirement such as \">=3.8\"",
    CuvsVersion "cuvs_version" "26, 26.10, 26.10.0, or a requirement such as \">=26.8\"",
    ForwardCompat "forward_compat" "true or false",
    DriverTimeout "driver_timeout" "a number of seconds",
    Front "front" "true or false",
    MachineCode "machine_code" "true or false",
    Prebuilt "prebuilt" "true or false",
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.key())
    }
}

impl Name {
    /// The variable that sets it, such as `CUDA_PLATFORM_VERSION`.
    pub fn variable(self) -> String {
        format!("{PREFIX}{}", self.key().to_ascii_uppercase())
    }

    /// Other tools' variables that also set it. The first one that is set counts.
    pub fn other_variables(self) -> &'static [&'static str] {
        match self {
            Self::Source => &["DOCS_RS"],
            Self::Archs => &[COMPUTE_CAP, "CUDAARCHS", "TORCH_CUDA_ARCH_LIST"],
            Self::HostCompiler => &["NVCC_CCBIN", "CUDAHOSTCXX"],
            Self::Launcher => &[RUSTC_WRAPPER],
            Self::Offline => &[CARGO_OFFLINE],
            _ => &[],
        }
    }

    /// The add-on library whose version this setting pins, if any.
    pub(super) fn library(self) -> Option<Component> {
        self.key().strip_suffix("_version")?.parse().ok()
    }

    /// The setting that `key` is, in any letter case and with `-` for `_`; else the nearest one.
    pub(super) fn find(key: &str) -> Result<Self, Option<Self>> {
        let key = key.trim().to_ascii_lowercase().replace('-', "_");
        Self::ALL.into_iter().find(|name| name.key() == key).ok_or_else(|| nearest(&key, Self::ALL))
    }
}

/// Turns the value of another tool's variable into ours; `None` if it should be ignored.
pub(super) fn translate(variable: &str, text: String) -> Option<String> {
    match variable {
        "DOCS_RS" => Some("none".to_owned()),
        "CUDAARCHS" if cuda_platform_core::parse_switch(&text) == Some(false) => None,
        // Other wrappers of rustc know nothing of nvcc.
        RUSTC_WRAPPER if Path::new(&text).file_stem().is_none_or(|stem| stem != "sccache") => None,
        _ => Some(text),
    }
}

/// Warnings for variables that look like ours but are not.
///
/// These are not errors, because a shell may hold the variables of a later release.
pub(super) fn misspelt_variables(env: &Env) -> Vec<String> {
    let note = |variable: &str| {
        let near = Name::find(variable.strip_prefix(PREFIX)?).err()??;
        // The variable is watched, so that unsetting it clears the warning.
        env.get(variable)?;
        Some(format!(
            "{variable} is not a setting and is ignored; did you mean {}?",
            near.variable()
        ))
    };
    let not_settings = ["CUDA_PLATFORM_TAG", "CUDA_PLATFORM_ORIGIN", super::FILE_VARIABLE];
    env.names().filter(|variable| !not_settings.contains(variable)).filter_map(note).collect()
}

/// The choice that `text` is most likely a typo of.
pub(super) fn nearest<T: fmt::Display>(
    text: &str,
    choices: impl IntoIterator<Item = T>,
) -> Option<T> {
    let near = choices.into_iter().filter_map(|choice| {
        let word = choice.to_string();
        let limit = word.len().div_ceil(3);
        // The first test keeps a huge key from costing quadratic time.
        let distance =
            (text.len() <= word.len() + limit).then(|| strsim::levenshtein(text, &word))?;
        (distance <= limit).then_some((distance, choice))
    });
    near.min_by_key(|(distance, _)| *distance).map(|(_, choice)| choice)
}
