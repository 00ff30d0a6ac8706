//! The build's choices, as they are embedded in a program.

use std::fmt;

use crate::{Code, Component, Gpu, Release, Tool, Version, list};

/// Where a build's toolkit came from. It displays as `CUDA_PLATFORM_ORIGIN` does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "lowercase"))]
#[non_exhaustive]
pub enum Origin {
    /// It was on the machine already.
    Local,
    /// cuda-platform installed it in the store.
    Managed,
    /// The build has no CUDA.
    None,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Local => "local",
            Self::Managed => "managed",
            Self::None => "none",
        })
    }
}

/// How a library becomes part of a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "lowercase"))]
#[non_exhaustive]
pub enum Linkage {
    /// Its code is copied into the program.
    Static,
    /// It is loaded when the program runs.
    Shared,
}

impl fmt::Display for Linkage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Static => "static",
            Self::Shared => "shared",
        })
    }
}

/// One setting as the build saw it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Setting {
    /// Its key in `cuda-platform.toml`.
    pub name: &'static str,
    /// Its value, without any credentials. Empty where a default leaves the choice to the build.
    pub value: &'static str,
    /// The variable, file or feature that set it, or `default`.
    pub source: &'static str,
}

impl Setting {
    #[doc(hidden)]
    pub const fn new(name: &'static str, value: &'static str, source: &'static str) -> Self {
        Self { name, value, source }
    }
}

/// What a build chose, and what it saw of the machine that it ran on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Config {
    /// The toolkit's release, such as `13.0`, or `none`.
    pub tag: &'static str,
    /// The toolkit's full version; `None` without CUDA.
    pub version: Option<Version>,
    /// Where the toolkit came from.
    pub origin: Origin,
    /// The toolkit's folder on the machine that built the program.
    pub root: Option<&'static str>,
    /// The code that kernels are built as, unless their crate narrows it.
    pub archs: &'static [Code],
    /// The CUDA version of the build machine's driver, if it had one and it was asked.
    pub driver: Option<Release>,
    /// The build machine's GPUs.
    pub gpus: &'static [Gpu],
    /// The components that the toolkit has.
    pub components: &'static [Component],
    /// How cudart is linked; `None` without CUDA.
    pub cudart: Option<Linkage>,
    /// Every setting, with its source.
    pub settings: &'static [Setting],
    /// Why the build has no CUDA; empty if it has.
    #[doc(hidden)]
    #[cfg_attr(feature = "serde", serde(skip))]
    pub why_none: &'static str,
    /// The shared libraries that features asked for and those they need, in load order.
    #[doc(hidden)]
    #[cfg_attr(feature = "serde", serde(skip))]
    pub libraries: &'static [(Component, &'static str)],
    #[doc(hidden)]
    #[cfg_attr(feature = "serde", serde(skip))]
    pub include_dirs: &'static [&'static str],
    #[doc(hidden)]
    #[cfg_attr(feature = "serde", serde(skip))]
    pub tools: &'static [(Tool, &'static str)],
}

impl Config {
    /// A build without CUDA. Generated code starts from this and assigns the fields.
    #[doc(hidden)]
    pub const NONE: Self = Self {
        tag: "none",
        version: None,
        origin: Origin::None,
        root: None,
        archs: &[],
        driver: None,
        gpus: &[],
        components: &[],
        cudart: None,
        settings: &[],
        why_none: "",
        libraries: &[],
        include_dirs: &[],
        tools: &[],
    };

    /// Whether the toolkit had `component`.
    pub fn has(&self, component: Component) -> bool {
        self.components.contains(&component)
    }

    /// The value of a setting that the build was given.
    #[doc(hidden)]
    pub fn setting(&self, name: &str) -> Option<&'static str> {
        let setting = self.settings.iter().find(|setting| setting.name == name)?;
        (setting.source != "default").then_some(setting.value)
    }
}

impl fmt::Display for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(version) = self.version else {
            return write!(f, "CUDA none ({})", self.why_none);
        };
        write!(f, "CUDA {} ({}, version {version})", self.tag, self.origin)?;
        let mut line = |label: &str, value: &dyn fmt::Display| write!(f, "\n  {label:<11} {value}");
        line("root", &self.root.unwrap_or_default())?;
        line("archs", &list(self.archs))?;
        line("components", &list(self.components))?;
        if let Some(cudart) = self.cudart {
            line("cudart", &cudart)?;
        }
        match self.driver {
            Some(driver) => line("driver", &format_args!("{driver} at build time"))?,
            None => line("driver", &"none seen at build time")?,
        }
        for gpu in self.gpus {
            line("gpu", gpu)?;
        }
        for Setting { name, value, source } in
            self.settings.iter().filter(|s| s.source != "default")
        {
            line("setting", &format_args!("{name} = {value} (from {source})"))?;
        }
        Ok(())
    }
}
