//! What one channel would install for one release.

use cuda_platform_core::{Component, Release, Version};

use super::catalog::{Catalog, Package, Part};
use super::packages::NotPackaged;
use super::supplement::Supplier;
use crate::inputs::request::Request;
use crate::inputs::settings::Channel;
use crate::toolkit::Merit;

#[derive(Debug, Default)]
pub struct Listing<'a> {
    pub packages: Vec<Package>,
    /// Those of them that are not a separable component's.
    pub core: Vec<&'a Package>,
    /// The components that are left to [supplements](super::supplement).
    pub lacking: Vec<Component>,
    /// The version of each add-on library, from whichever channel.
    pub addons: Vec<(Component, Version)>,
}

/// One channel's rows of the catalog, for the platforms of one request.
pub struct ChannelRows<'a> {
    request: &'a Request<'a>,
    supplier: &'a Supplier<'a>,
    channel: Channel,
    target: Vec<&'a (Part, Package)>,
    host: Vec<&'a (Part, Package)>,
}

impl<'a> ChannelRows<'a> {
    pub fn new(
        catalog: &'a Catalog,
        channel: Channel,
        supplier: &'a Supplier<'a>,
        request: &'a Request<'a>,
    ) -> Self {
        let target = catalog.rows(channel, request.platform).collect();
        let host = request.host.iter().flat_map(|host| catalog.rows(channel, *host)).collect();
        Self { request, supplier, channel, target, host }
    }

    /// What gives the request all that it needs from the toolkit `version`. A separable component
    /// is left out if the channel lacks it, or if `can_get` refuses one of its packages.
    pub fn listing(
        &self,
        version: Version,
        can_get: impl Fn(&Package) -> bool,
    ) -> Result<Listing<'a>, NotPackaged> {
        let release = version.release;
        // Before 12, conda-forge has only `cudatoolkit`, which is libraries alone.
        if self.channel == Channel::Conda && release.major < 12 && self.request.needs_headers() {
            return Err(NotPackaged::Headers);
        }
        let mut components = self.request.components(release);
        // Where a cross build's packages have the same file, the host's program must win.
        components.sort_by_key(|component| !component.row().is_program());

        let mut listing = Listing::default();
        for component in components {
            let row = component.row();
            let mut part = Part::Toolkit(version, row.package);
            if row.addon.is_some() && !row.is_separable {
                let (own_version, is_here) = self.addon(component, release)?;
                listing.addons.push((component, own_version));
                if !is_here {
                    listing.lacking.push(component);
                    continue;
                }
                part = Part::Addon(own_version, component, Some(release.major));
            }
            let rows = if row.is_program() { &self.host } else { &self.target };
            let found = Vec::from_iter(rows.iter().filter(|row| row.0 == part).map(|row| &row.1));
            if row.is_separable && (found.is_empty() || !found.iter().all(|one| can_get(one))) {
                listing.lacking.push(component);
                continue;
            }
            found.first().ok_or(NotPackaged::Component(component, None))?;
            listing.core.extend(found.iter().filter(|_| !row.is_separable));
            for package in found {
                if listing.packages.iter().all(|known| known.sha256 != package.sha256) {
                    listing.packages.push(package.clone());
                }
            }
        }
        Ok(listing)
    }

    /// The best version of an add-on library for the CUDA major, the settings and the GPUs, and
    /// whether it is this channel's. Another channel's is taken only for the sake of old GPUs.
    fn addon(
        &self,
        component: Component,
        release: Release,
    ) -> Result<(Version, bool), NotPackaged> {
        let pin = self.request.settings.library_version(component);
        let versions = self.target.iter().filter_map(|row| match row.0 {
            Part::Addon(version, library, built_for) => {
                ((library, built_for) == (component, Some(release.major))).then_some(version)
            }
            _ => None,
        });
        let allowed: Vec<Version> =
            versions.filter(|version| pin.is_none_or(|pin| pin.matches(*version))).collect();
        let newest =
            *allowed.iter().max().ok_or(NotPackaged::Component(component, pin.cloned()))?;
        let rated =
            |version| Some((Merit::of(component, version, release, self.request)?, version));
        if rated(newest).is_some_and(|(merit, _)| merit.is_complete) {
            return Ok((newest, true));
        }
        let own = allowed.into_iter().filter_map(rated).max();
        let offers = self.supplier.offers(component, release).unwrap_or_default();
        match (own, offers.first().and_then(|offer| rated(offer.version))) {
            (own, Some((merit, other))) if Some(merit) > own.map(|(merit, _)| merit) => {
                Ok((other, false))
            }
            (Some((_, own)), _) => Ok((own, true)),
            (None, _) => Err(NotPackaged::AddonForGpus(component, pin.cloned())),
        }
    }
}
