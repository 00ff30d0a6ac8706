//! The packages that make up one managed toolkit or tool.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use cuda_platform_core::layout::Layout;
use cuda_platform_core::{Component, Origin, ParseError, Version, digest};

use super::catalog::{Catalog, Package, Part};
use crate::inputs::request::Request;
use crate::inputs::settings::{Channel, Pin};
use crate::toolkit::{self, Defect, Toolkit};

/// Packages from one channel that are installed together, as one directory of the store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PackageSet {
    pub content: Content,
    pub channel: Channel,
    /// Where two have the same file, the earlier one's is used.
    pub packages: Vec<Package>,
}

/// What a set of packages provides. It displays as the start of its directory's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Toolkit(Version),
    Libclang,
    Gcc,
}

impl fmt::Display for Content {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Toolkit(version) => version.fmt(f),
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
            version => version.parse().map(Self::Toolkit),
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

/// One channel's rows of the catalog, for the platforms of one request.
pub struct ChannelRows<'a> {
    request: &'a Request<'a>,
    channel: Channel,
    target: Vec<&'a (Part, Package)>,
    host: Vec<&'a (Part, Package)>,
}

impl<'a> ChannelRows<'a> {
    pub fn new(catalog: &'a Catalog, channel: Channel, request: &'a Request<'a>) -> Self {
        let target = catalog.rows(channel, request.platform).collect();
        let host = request.host.iter().flat_map(|host| catalog.rows(channel, *host)).collect();
        Self { request, channel, target, host }
    }

    /// The packages that give the request what it needs from the toolkit `version`.
    pub fn packages(&self, version: Version) -> Result<Vec<Package>, NotPackaged> {
        let release = version.release;
        // Before 12, conda-forge has only `cudatoolkit`, which is libraries alone.
        if self.channel == Channel::Conda && release.major < 12 && self.request.needs_headers() {
            return Err(NotPackaged::Headers);
        }
        let is_program = |component: &Component| {
            matches!(component, Component::Nvcc | Component::Tools | Component::Sanitizer)
        };
        let mut components = self.request.components(release);
        // Where a cross build's packages have the same file, the host's program must win.
        components.sort_by_key(|component| !is_program(component));

        let mut packages: Vec<Package> = Vec::new();
        for component in components {
            let rows = if is_program(&component) { &self.host } else { &self.target };
            let part = match component.row().addon {
                Some(_) => self.newest_addon(component, release.major)?,
                None => Part::Toolkit(version, component.row().package),
            };
            let mut found = rows.iter().filter(|row| row.0 == part).map(|row| &row.1).peekable();
            found.peek().ok_or(NotPackaged::Component(component, None))?;
            for package in found {
                if packages.iter().all(|known| known.sha256 != package.sha256) {
                    packages.push(package.clone());
                }
            }
        }
        Ok(packages)
    }

    /// The newest version of an add-on library that suits the CUDA major, the settings and the
    /// GPUs.
    fn newest_addon(&self, component: Component, major: u32) -> Result<Part, NotPackaged> {
        let pin = self.request.settings.library_version(component);
        let gpus = self.request.target_gpus();
        let versions = self.target.iter().filter_map(|row| match row.0 {
            Part::Addon(version, library, built_for) => {
                ((library, built_for) == (component, major)).then_some(version)
            }
            _ => None,
        });
        let allowed: Vec<Version> =
            versions.filter(|version| pin.is_none_or(|pin| pin.matches(*version))).collect();
        let runs = |version: &&Version| toolkit::supports_gpus(component, **version, &gpus);
        match allowed.iter().filter(runs).max() {
            Some(version) => Ok(Part::Addon(*version, component, major)),
            None if allowed.is_empty() => Err(NotPackaged::Component(component, pin.cloned())),
            None => Err(NotPackaged::AddonForGpus(component, pin.cloned())),
        }
    }
}
