//! Supplements: components that are installed by themselves, beside a toolkit that lacks them.
//!
//! Without them, asking for one header could replace a local toolkit by a download, or move the
//! build to whichever release and channel happen to have that header.

use std::cmp::Reverse;
use std::fmt;

use cuda_platform_core::{Component, Release, Version};

use super::catalog::{Catalog, Part};
use super::installer::{Installer, Unavailable};
use super::packages::{Content, PackageSet};
use crate::inputs::request::Request;
use crate::inputs::settings::{Channel, Name, Pin};
use crate::toolkit::Merit;

/// A component that a toolkit lacks and cannot be given. It displays as the end of a sentence whose
/// subject is the toolkit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unobtainable {
    pub component: Component,
    pub pin: Option<Pin>,
    pub obstacle: Obstacle,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// The allowed channels have only these versions, which may be none.
    NotPackaged(Vec<Version>),
    DownloadsForbidden,
    Unavailable(Unavailable),
}

impl fmt::Display for Unobtainable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pin = self.pin.as_ref().map(|pin| format!(" {pin}")).unwrap_or_default();
        write!(f, "has no {}{pin}", self.component)?;
        match &self.obstacle {
            Obstacle::NotPackaged(_) => f.write_str(", and no channel can add it"),
            Obstacle::DownloadsForbidden => f.write_str(", and `source` forbids a download"),
            Obstacle::Unavailable(why) => write!(f, " ({why})"),
        }
    }
}

impl Unobtainable {
    pub fn hint(&self, request: &Request<'_>) -> String {
        let (component, settings) = (self.component, &request.settings);
        let remedy = match &self.obstacle {
            Obstacle::NotPackaged(listed) if !listed.is_empty() => format!(
                "set {component}_version to one of {}",
                cuda_platform_core::list(listed.iter().map(|version| version.release))
            ),
            Obstacle::NotPackaged(_) if settings.channels.len() < Channel::ALL.len() => {
                format!("allow more channels in {}", settings.provenance(Name::Channels))
            }
            Obstacle::NotPackaged(_) => "allow another version".to_owned(),
            Obstacle::DownloadsForbidden => format!(
                "allow a download with CUDA_PLATFORM_SOURCE=auto ({} forbids it)",
                settings.provenance(Name::Source)
            ),
            Obstacle::Unavailable(Unavailable::Offline(_)) => {
                "run `cargo cuda-platform fetch` while online".to_owned()
            }
            Obstacle::Unavailable(_) => "install pip or micromamba".to_owned(),
        };
        format!("{remedy}, or {}", own_copy(component))
    }
}

/// How a user supplies `component` without us.
pub fn own_copy(component: Component) -> String {
    match component.row().addon.as_ref().and_then(|addon| addon.variables.first()) {
        Some(variable) => format!("set {variable} to a copy of your own"),
        None => format!("set CUDA_PLATFORM_ROOT to a toolkit that has {component}"),
    }
}

/// One way to get a component.
#[derive(Debug)]
pub struct Offer {
    /// That of an add-on, or else of the toolkit that it comes from.
    pub version: Version,
    pub set: PackageSet,
    must_download: bool,
}

/// Finds supplements in the catalog.
pub struct Supplier<'a> {
    catalog: &'a Catalog,
    request: &'a Request<'a>,
    /// The allowed channels in order, each with why nothing can be downloaded from it.
    channels: Vec<(Channel, Option<Unavailable>)>,
}

impl<'a> Supplier<'a> {
    pub fn new(catalog: &'a Catalog, request: &'a Request<'a>) -> Self {
        let installer = Installer::of(request);
        let channels = request.settings.channels.iter();
        let channels = channels.map(|&channel| (channel, installer.unavailable(channel))).collect();
        Self { catalog, request, channels }
    }

    pub fn channels(&self) -> &[(Channel, Option<Unavailable>)] {
        &self.channels
    }

    /// The ways to give `component` to a toolkit of `release`: at most one for each channel, best
    /// first.
    pub fn offers(
        &self,
        component: Component,
        release: Release,
    ) -> Result<Vec<Offer>, Unobtainable> {
        let (settings, installer) = (&self.request.settings, Installer::of(self.request));
        let pin = settings.library_version(component);
        let (mut offers, mut unwanted, mut obstacle) = (Vec::new(), Vec::new(), None);
        for (channel, unavailable) in &self.channels {
            for (version, set) in self.best_first(component, release, *channel) {
                let must_download = installer.missing(&set).is_some();
                if pin.is_some_and(|pin| !pin.matches(version)) {
                    unwanted.push(version);
                } else if must_download && settings.source.forbids_downloads() {
                    obstacle = Some(Obstacle::DownloadsForbidden);
                } else if let Some(why) = unavailable.as_ref().filter(|_| must_download) {
                    obstacle.get_or_insert_with(|| Obstacle::Unavailable(why.clone()));
                } else {
                    offers.push(Offer { version, set, must_download });
                    break;
                }
            }
        }
        if offers.is_empty() {
            unwanted.sort();
            unwanted.dedup_by_key(|version| version.release);
            let obstacle = obstacle.unwrap_or(Obstacle::NotPackaged(unwanted));
            return Err(Unobtainable { component, pin: pin.cloned(), obstacle });
        }
        // The channels have different versions of an add-on, so for those the order of the
        // channels breaks a tie, and not what this machine happens to have.
        match (&component.row().addon, &component.row().library) {
            (None, _) => offers.sort_by_key(|it| (Reverse(it.version.release), it.must_download)),
            (Some(_), Some(_)) => offers
                .sort_by_key(|it| Reverse(Merit::of(component, it.version, release, self.request))),
            (Some(_), None) => {}
        }
        Ok(offers)
    }

    /// The versions of `component` in `channel` that suit a toolkit of `release`.
    fn best_first(
        &self,
        component: Component,
        release: Release,
        channel: Channel,
    ) -> Vec<(Version, PackageSet)> {
        let row = component.row();
        let is_program = row.is_program();
        // Headers with no library of their own only declare calls, which later minors still have.
        let suits = |of: Release| match row.library {
            None if !is_program => of.major == release.major && of <= release,
            _ => of == release,
        };
        let platform =
            if is_program { self.request.tool_platform() } else { self.request.platform };
        let mut sets: Vec<(Version, PackageSet)> = Vec::new();
        for (part, package) in self.catalog.rows(channel, platform) {
            let version = match *part {
                // Before 12, conda-forge has one package of all the libraries, without headers.
                Part::Toolkit(of, _) if channel == Channel::Conda && of.release.major < 12 => {
                    continue;
                }
                Part::Toolkit(of, listed) if listed == component && suits(of.release) => of,
                Part::Addon(version, listed, None) if listed == component => version,
                // NVIDIA's own archives can hold the builds for several majors.
                Part::Addon(..) if channel == Channel::Nvidia => continue,
                Part::Addon(version, listed, Some(major))
                    if (listed, major) == (component, release.major) =>
                {
                    version
                }
                _ => continue,
            };
            match sets.iter_mut().find(|(known, _)| *known == version) {
                Some((_, set)) => set.packages.push(package.clone()),
                None => {
                    let (content, packages) =
                        (Content::Supplement(component), vec![package.clone()]);
                    sets.push((version, PackageSet { content, channel, packages }));
                }
            }
        }
        let merit = |version| Merit::of(component, version, release, self.request);
        sets.retain(|(version, _)| merit(*version).is_some());
        sets.sort_by_cached_key(|(version, _)| Reverse((merit(*version), *version)));
        sets
    }
}
