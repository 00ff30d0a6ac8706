//! Learns from the `cuda-toolkit` meta wheel which component versions make up each release.
//!
//! A component's own version does not tell: cuBLAS 13.1.0.3 belongs to toolkit 13.0.2.

use std::collections::BTreeMap;

use anyhow::Result;
use cuda_platform_core::Version;
use cuda_platform_core::platform::Platform;
use cuda_platform_select::{Catalog, Channel};

use super::recipe::Assembly;
use super::table::Row;
use super::uv::Uv;
use super::version::PackageVersion;

const NAME: &str = "cuda-toolkit";

/// The version of each wheel in one release.
#[derive(Debug)]
pub struct Pins {
    pub label: Version,
    versions: BTreeMap<String, PackageVersion>,
}

impl Pins {
    pub fn parse(label: Version, metadata: &str) -> Self {
        let requirements = metadata.lines().filter_map(|line| line.strip_prefix("Requires-Dist:"));
        Self { label, versions: requirements.filter_map(pin).collect() }
    }

    /// Returns the full name, which ends in `-cu<major>` before CUDA 13, and the version.
    pub fn get(&self, wheel: &str) -> Option<(&String, &PackageVersion)> {
        let suffixed = format!("{wheel}-cu{}", self.label.release.major);
        self.versions.get_key_value(wheel).or(self.versions.get_key_value(&suffixed))
    }
}

/// Reads a requirement's name and version. For a range this is the lower bound, which is the
/// version that shipped with the release.
fn pin(requirement: &str) -> Option<(String, PackageVersion)> {
    let requirement = requirement.split(';').next()?;
    let (name, bounds) = requirement.split_at(requirement.find(['<', '=', '>'])?);
    let version = bounds
        .split(',')
        .map(str::trim)
        .find_map(|bound| bound.strip_prefix("==").or(bound.strip_prefix(">=")))?;
    Some((name.trim().to_owned(), version.trim_end_matches(".*").parse().ok()?))
}

/// Returns every release, newest first. uv cannot list versions, so this walks down them.
pub fn releases(uv: &mut Uv) -> Result<Vec<Pins>> {
    let mut releases = Vec::new();
    let mut requirement = NAME.to_owned();
    while let Some(found) = uv.newest(&requirement)? {
        let metadata = uv.metadata(NAME, &found.version)?;
        releases.push(Pins::parse(found.version.toolkit(), &metadata));
        requirement = format!("{NAME}<{}", found.version);
    }
    Ok(releases)
}

/// Leaves out the other patches of each release that `channel` lists now. Users have pinned the
/// listed ones, and have them in stores that must go on serving offline.
pub fn keep_listed_patches(releases: &mut Vec<Pins>, channel: Channel) -> Result<()> {
    let listed =
        Catalog::load(&[Platform::LinuxX86_64], None)?.toolkits(channel, Platform::LinuxX86_64);
    let stands_for =
        |pins: &Pins, it: &Version| it.release == pins.label.release && *it != pins.label;
    releases.retain(|pins| !listed.iter().any(|it| stands_for(pins, it)));
    Ok(())
}

/// Lists one patch version of each release: the most complete one, and among those the newest.
/// Linux x86_64 decides for all platforms, so that a cross build's host and target get the same.
pub fn best_patches(
    newest_first: &[Pins],
    platforms: &[Platform],
    mut assemble: impl FnMut(&Pins, Platform) -> Result<Assembly>,
) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for patches in newest_first.chunk_by(|a, b| a.label.release == b.label.release) {
        let mut best = None;
        let mut best_rank = Assembly::default().rank();
        for pins in patches {
            let toolkit = assemble(pins, Platform::LinuxX86_64)?;
            if toolkit.rank() > best_rank {
                (best, best_rank) = (Some(pins), toolkit.rank());
            }
            if toolkit.missing.is_empty() {
                break;
            }
        }
        match (best, patches) {
            (Some(pins), _) => {
                for &platform in platforms {
                    rows.extend(assemble(pins, platform)?.finish(pins.label, platform));
                }
            }
            (None, [newest, ..]) => {
                eprintln!("note: no patch up to {} has a complete runtime", newest.label);
            }
            (None, []) => {}
        }
    }
    Ok(rows)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::recipe::part;
    use crate::catalog::table::Package;
    use cuda_platform_core::Component;

    fn pins(label: &str, metadata: &str) -> Pins {
        Pins::parse(label.parse::<PackageVersion>().unwrap().toolkit(), metadata)
    }

    #[test]
    fn reads_pins_ranges_and_suffixed_names() {
        let pins = pins(
            "12.9.2.0",
            "Name: cuda-toolkit\n\
             Requires-Dist: nvidia-cublas-cu12==12.9.2.10.*; extra == 'cublas'\n\
             Requires-Dist: nvidia-nvjitlink<13,>=12.9.86; extra == 'all'\n\
             Requires-Dist: unpinned; extra == 'all'\n",
        );
        let get = |wheel| pins.get(wheel).map(|(name, version)| format!("{name} {version}"));
        assert_eq!(get("nvidia-cublas").unwrap(), "nvidia-cublas-cu12 12.9.2.10");
        assert_eq!(get("nvidia-nvjitlink").unwrap(), "nvidia-nvjitlink 12.9.86");
        assert_eq!(get("unpinned"), None);
    }

    #[test]
    fn falls_back_to_the_newest_patch_with_a_compiler() {
        let recipe = [part(Component::Runtime, "runtime"), part(Component::Nvcc, "nvcc")];
        let releases = ["13.5.1", "13.5.0", "13.4.3", "13.4.2"].map(|label| pins(label, ""));
        let rows = best_patches(&releases, &[Platform::LinuxSbsa], |pins, platform| {
            Assembly::assemble(&recipe, pins.label, platform, |name| {
                let yanked = name == "nvcc" && pins.label.patch == Some(1);
                Ok((!yanked).then(|| Package::example(name)))
            })
        });
        let labels: Vec<_> = rows.unwrap().iter().map(|row| row.purpose.to_string()).collect();
        assert_eq!(labels, ["13.5.0\truntime", "13.5.0\tnvcc", "13.4.3\truntime", "13.4.3\tnvcc"]);
    }
}
