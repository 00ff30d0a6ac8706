//! The catalog's releases, as candidates.

use cuda_platform_core::{Capability, Component, Version};

use crate::inputs::request::Request;
use crate::managed::catalog::{Catalog, Channel, Package, Part};
use crate::managed::store::Bundle;
use crate::select::{Candidate, Prospect, Reason, Supply};
use crate::{Result, toolkit};

/// One candidate for each release of each channel, newest first.
pub fn prospects(request: &Request<'_>) -> Result<Vec<Prospect>> {
    let catalog = Catalog::load(
        &[request.platform, request.tool_platform()],
        request.settings.catalog.as_deref(),
    )?;
    let store = request.store().ok();
    let mut prospects = Vec::new();
    for &channel in &request.settings.channels {
        let unavailable = request.client(channel).err();
        let target_rows: Vec<_> = catalog.rows(channel, request.platform).collect();
        let host_rows: Vec<_> =
            request.host.iter().flat_map(|host| catalog.rows(channel, *host)).collect();
        for version in catalog.toolkits(channel, request.platform) {
            let packages = packages(request, channel, version, &target_rows, &host_rows);
            let lacking = packages.as_ref().err().cloned().map(Reason::Incomplete);
            let bundle = Bundle {
                label: version.to_string(),
                channel,
                packages: packages.unwrap_or_default(),
            };
            let download = match &store {
                Some(store) => store.download_size(&bundle),
                None => Some(bundle.packages.iter().map(|package| package.size).sum()),
            };
            let candidate = Candidate {
                version: Some(version),
                is_local: false,
                is_present: lacking.is_none() && download.is_none(),
                capabilities: Capability::targeted_by(version.release),
                defect: lacking.or(download.and(unavailable.clone())),
            };
            prospects.push(Prospect::new(Supply::Managed { version, bundle, download }, candidate));
        }
    }
    prospects.sort_by_key(|prospect| {
        std::cmp::Reverse(prospect.candidate.version.map(|version| version.release))
    });
    Ok(prospects)
}

/// The packages that give `request` what it needs from the toolkit `version`, or what is lacking.
fn packages(
    request: &Request<'_>,
    channel: Channel,
    version: Version,
    target_rows: &[&(Part, Package)],
    host_rows: &[&(Part, Package)],
) -> Result<Vec<Package>, String> {
    // Before 12, conda-forge has only `cudatoolkit`, which is libraries alone.
    if channel == Channel::Conda && version.release.major < 12 && request.needs_headers() {
        return Err(format!("{channel} has no headers for it"));
    }
    let is_program =
        |component: &Component| matches!(component, Component::Nvcc | Component::Tools);
    let mut components = request.components(version.release);
    // Where a cross build's packages have the same file, the host's program must win.
    components.sort_by_key(|component| !is_program(component));

    let mut packages: Vec<Package> = Vec::new();
    for component in components {
        let rows = if is_program(&component) { host_rows } else { target_rows };
        let part = match component.row().standalone {
            Some(_) => standalone(request, channel, component, version.release.major, rows)?,
            None => Part::Toolkit(version, component.row().package),
        };
        let mut found = rows.iter().filter(|row| row.0 == part).map(|row| &row.1).peekable();
        found.peek().ok_or_else(|| format!("{channel} has no {component} for it"))?;
        for package in found {
            if packages.iter().all(|known| known.sha256 != package.sha256) {
                packages.push(package.clone());
            }
        }
    }
    Ok(packages)
}

/// The newest version of a standalone library that suits the CUDA major, the settings and the GPUs.
fn standalone(
    request: &Request<'_>,
    channel: Channel,
    component: Component,
    major: u32,
    rows: &[&(Part, Package)],
) -> Result<Part, String> {
    let pin = request.settings.library_version(component);
    let gpus = request.target_gpus();
    let versions = rows.iter().filter_map(|row| match row.0 {
        Part::Standalone(version, library, built_for)
            if (library, built_for) == (component, major) =>
        {
            Some(version)
        }
        _ => None,
    });
    let allowed: Vec<Version> =
        versions.filter(|version| pin.is_none_or(|pin| pin.matches(*version))).collect();
    let newest =
        allowed.iter().filter(|version| toolkit::supports_gpus(component, **version, &gpus)).max();
    newest.map(|version| Part::Standalone(*version, component, major)).ok_or_else(|| {
        let which = pin.map(|pin| format!(" {pin}")).unwrap_or_default();
        format!(
            "{channel} has no {component}{which} for {}",
            if allowed.is_empty() { "it" } else { "it that runs on the GPUs" }
        )
    })
}
