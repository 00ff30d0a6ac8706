//! The packages that make up one managed toolkit or tool.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use cuda_platform_core::layout::Layout;
use cuda_platform_core::{Component, Origin, ParseError, Version, digest};

use super::catalog::Package;
use crate::inputs::request::Request;
use crate::inputs::settings::{Channel, Pin};
use crate::toolkit::{self, Defect, Toolkit};

/// Packages from one channel that are installed together, as one directory of the store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PackageSet {
    /// What the packages add up to.
    pub content: Content,
    /// Where they are from.
    pub channel: Channel,
    /// Where two have the same file, the earlier one's is used.
    pub packages: Vec<Package>,
}

/// What a set of packages provides. It displays as the start of its directory's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    /// A toolkit of this version.
    Toolkit(Version),
    /// One component, for a toolkit that lacks it.
    Supplement(Component),
    /// The library that bindgen needs.
    Libclang,
    /// The managed host compiler.
    Gcc,
}

impl fmt::Display for Content {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Toolkit(version) => version.fmt(f),
            Self::Supplement(component) => component.fmt(f),
            Self::Libclang => f.write_str("libclang"),
            Self::Gcc => f.write_str("gcc"),
        }
    }
}

impl FromStr for Content {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        match text {
            "libclang" => Ok(Self::Libclang),
            "gcc" => Ok(Self::Gcc),
            other => other.parse().map(Self::Supplement).or(other.parse().map(Self::Toolkit)),
        }
    }
}

/// Why a channel cannot supply a toolkit: the thing that it has no package for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NotPackaged {
    Headers,
    /// The component, at all or in the version that the settings ask for.
    Component(Component, Option<Pin>),
    /// A version of the add-on library that runs on the GPUs.
    AddonForGpus(Component, Option<Pin>),
}

impl fmt::Display for NotPackaged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (component, pin, condition) = match self {
            Self::Headers => return f.write_str("has no headers for it"),
            Self::Component(component, pin) => (component, pin, ""),
            Self::AddonForGpus(component, pin) => (component, pin, " that runs on the GPUs"),
        };
        let pin = pin.as_ref().map(|pin| format!(" {pin}")).unwrap_or_default();
        write!(f, "has no {component}{pin} for it{condition}")
    }
}

impl PackageSet {
    /// The size of the downloads, in bytes.
    pub fn size(&self) -> u64 {
        self.packages.iter().map(|package| package.size).fold(0, u64::saturating_add)
    }

    /// Inspects the toolkit `version` that these packages were installed as, in `dir`.
    pub fn inspect(
        &self,
        dir: &Path,
        version: Version,
        request: &Request<'_>,
    ) -> Result<Toolkit, Defect> {
        let layout = Layout::at(dir, request.platform);
        if let Some(found) = toolkit::release_of(&layout).filter(|found| *found != version.release)
        {
            return Err(Defect::Mislabelled(found));
        }
        let toolkit = toolkit::inspect(dir, layout, version, Origin::Managed, request)?;
        Ok(Toolkit { identity: self.identity(&toolkit), ..toolkit })
    }

    /// A digest of the compiler's packages, for cache keys. It leaves the libraries out, so that
    /// asking for one more does not recompile the kernels. The release fixes their versions, except
    /// those of add-ons.
    fn identity(&self, toolkit: &Toolkit) -> String {
        const COMPILER_PACKAGES: [&str; 6] = ["nvcc", "nvvm", "crt", "cudart", "runtime", "cccl"];
        let hashes = (self.packages.iter())
            .filter(|package| COMPILER_PACKAGES.iter().any(|part| package.name.contains(part)))
            .map(|package| package.sha256.clone());
        let rest = format!("{} {} {:?}", self.content, self.channel, toolkit.addon_versions);
        digest::of_parts(hashes.chain([rest]))
    }
}
