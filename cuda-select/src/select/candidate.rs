//! A toolkit that might be chosen, whether it is on the machine or in the catalog.

use std::cmp::Reverse;
use std::fmt;
use std::path::PathBuf;

use cuda_platform_core::{Capability, Component, Origin, Release, Version};

use super::Reason;
use super::rules::Fit;
use crate::Result;
use crate::inputs::request::Request;
use crate::inputs::settings::Channel;
use crate::managed::catalog::{Catalog, Package};
use crate::managed::installer::Installer;
use crate::managed::listing::{ChannelRows, Listing};
use crate::managed::packages::{Content, PackageSet};
use crate::managed::supplement::Supplier;
use crate::toolkit::{self, FoundBy, Toolkit};

/// It displays as `13.0 at /usr/local/cuda` or `13.0 from pip`.
#[derive(Clone, Debug)]
pub struct Candidate {
    /// Where it is, or would come from.
    pub location: Location,
    /// `None` for a directory that turned out not to be a toolkit.
    pub version: Option<Version>,
    /// The GPUs that it can target.
    pub capabilities: Vec<Capability>,
    /// Set once it is on the disk and has passed inspection.
    pub toolkit: Option<Toolkit>,
    /// The components that are asked for and must be installed beside it.
    pub lacking: Vec<Component>,
    /// Those of the winner that a preview did not find in the store.
    pub awaited: Vec<PackageSet>,
    /// Why a supplement did not come from the first channel that has it.
    pub detours: Vec<String>,
    /// The versions of its add-on libraries, installed or not.
    pub addons: Vec<(Component, Version)>,
    /// Whether all but its separable components can be had without a download.
    pub has_core: bool,
    /// Why it cannot be used, as far as inspecting or trying it has shown.
    pub defect: Option<Reason>,
    /// Whether it was the winner until it was tried.
    pub failed: bool,
    /// `Ok` for the winner alone.
    pub verdict: Result<Fit, Reason>,
}

/// Where a [`Candidate`] is.
#[derive(Clone, Debug)]
pub enum Location {
    /// It was on this machine already.
    Local {
        /// Its folder.
        root: PathBuf,
        /// What led to it.
        found_by: FoundBy,
    },
    /// It is in the catalog.
    Managed {
        /// Its packages.
        set: PackageSet,
        /// Whether the store has them.
        is_downloaded: bool,
    },
}

impl Candidate {
    pub(super) fn new(location: Location, version: Option<Version>) -> Self {
        let capabilities = version.map(|version| Capability::targeted_by(version.release));
        Self {
            has_core: !matches!(location, Location::Managed { is_downloaded: false, .. }),
            location,
            version,
            capabilities: capabilities.unwrap_or_default(),
            toolkit: None,
            lacking: Vec::new(),
            awaited: Vec::new(),
            detours: Vec::new(),
            addons: Vec::new(),
            defect: None,
            failed: false,
            verdict: Err(Reason::Outranked),
        }
    }

    /// The toolkits on the machine, inspected, in the order of the search.
    pub fn all_local(request: &Request<'_>) -> Vec<Self> {
        let inspected = |(root, found_by, layout): (PathBuf, _, Result<_, _>)| {
            let (version, toolkit) = match layout {
                Ok(layout) => toolkit::inspect_local(&root, layout, request),
                Err(defect) => (None, Err(defect)),
            };
            let mut candidate = Self::new(Location::Local { root, found_by }, version);
            match toolkit {
                Ok(toolkit) => {
                    candidate.capabilities = toolkit.capabilities.clone();
                    candidate.lacking = request.components(toolkit.release());
                    candidate.lacking.retain(|component| !toolkit.has(*component));
                    candidate.addons.clone_from(&toolkit.addon_versions);
                    candidate.toolkit = Some(toolkit);
                }
                Err(defect) => candidate.defect = Some(Reason::Defect(defect)),
            }
            candidate
        };
        toolkit::discover(request).into_iter().map(inspected).collect()
    }

    /// Each release of each allowed channel, newest first.
    pub(super) fn all_managed(request: &Request<'_>) -> Result<Vec<Self>> {
        let catalog = Catalog::of(request)?;
        let (installer, supplier) = (Installer::of(request), Supplier::new(&catalog, request));
        let store = installer.store().ok();
        let is_stored = |package: &Package| store.as_ref().is_some_and(|store| store.has(package));
        let mut named = request.features.components.clone();
        named.retain(|component| toolkit::is_named_by_a_variable(*component, request));
        let mut candidates = Vec::new();
        for &(channel, ref unavailable) in supplier.channels() {
            let rows = ChannelRows::new(&catalog, channel, &supplier, request);
            for version in catalog.toolkits(channel, request.platform) {
                let can_get = |package: &Package| unavailable.is_none() || is_stored(package);
                let (listing, defect) = match rows.listing(version, can_get) {
                    Ok(listing) => (listing, None),
                    Err(what) => (Listing::default(), Some(Reason::NotPackaged(channel, what))),
                };
                let Listing { packages, core, mut lacking, addons } = listing;
                lacking.retain(|component| !named.contains(component));
                let has_core = defect.is_none() && core.into_iter().all(is_stored);
                let is_downloaded = has_core && packages.iter().all(is_stored);
                let blocked = unavailable.clone().filter(|_| !is_downloaded);
                let refused = |one: &Component| supplier.offers(*one, version.release).err();
                let defect = (defect.or(blocked.map(Reason::Unavailable)))
                    .or_else(|| lacking.iter().find_map(refused).map(Reason::Unobtainable));
                let set = PackageSet { content: Content::Toolkit(version), channel, packages };
                let bare = Self::new(Location::Managed { set, is_downloaded }, Some(version));
                candidates.push(Self { defect, lacking, addons, has_core, ..bare });
            }
        }
        candidates.sort_by_key(|candidate| Reverse(candidate.release()));
        Ok(candidates)
    }

    /// Its release, if that could be read.
    pub fn release(&self) -> Option<Release> {
        self.version.map(|version| version.release)
    }

    /// Whether it is this machine's or the store's.
    pub fn origin(&self) -> Origin {
        if self.is_local() { Origin::Local } else { Origin::Managed }
    }

    /// Whether it was on this machine already.
    pub fn is_local(&self) -> bool {
        matches!(self.location, Location::Local { .. })
    }

    /// Whether it can be had without a download.
    pub fn is_present(&self) -> bool {
        !matches!(self.location, Location::Managed { is_downloaded: false, .. })
    }

    /// The channel of a managed toolkit.
    pub fn channel(&self) -> Option<Channel> {
        match &self.location {
            Location::Local { .. } => None,
            Location::Managed { set, .. } => Some(set.channel),
        }
    }
}

impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.location, self.release()) {
            (Location::Local { root, .. }, None) => root.display().fmt(f),
            (Location::Local { root, .. }, Some(release)) => {
                write!(f, "{release} at {}", root.display())
            }
            (Location::Managed { set, .. }, release) => {
                write!(f, "{} from {}", cuda_platform_core::list(release), set.channel)
            }
        }
    }
}
