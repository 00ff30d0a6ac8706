//! Which packages make up a component, as data, and the rule that turns that into rows.

use std::collections::BTreeSet;

use anyhow::Result;
use cuda_platform_core::platform::Platform;
use cuda_platform_core::{Component, Release, Version};

use super::table::{Package, Purpose, Row};

/// A package that a component needs in some range of releases.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    component: Component,
    package: &'static str,
    since: Release,
    before: Release,
    linux_only: bool,
    optional: bool,
    ranked: bool,
}

/// A package that `component` needs in every release and on every platform.
pub const fn part(component: Component, package: &'static str) -> Part {
    Part {
        component,
        package,
        since: Release::new(0, 0),
        before: Release::new(u32::MAX, 0),
        linux_only: false,
        optional: false,
        ranked: true,
    }
}

impl Part {
    pub const fn since(mut self, major: u32, release: u32) -> Self {
        self.since = Release::new(major, release);
        self
    }

    pub const fn before(mut self, major: u32, release: u32) -> Self {
        self.before = Release::new(major, release);
        self
    }

    pub const fn linux_only(mut self) -> Self {
        self.linux_only = true;
        self
    }

    /// The component is still listed where the channel lacks this package.
    pub const fn optional(mut self) -> Self {
        self.optional = true;
        self
    }

    /// The component has no say in which patch of a release is listed. Users pin the patches that
    /// are listed, so a component that joins the catalog later must not change them.
    pub const fn unranked(mut self) -> Self {
        self.ranked = false;
        self
    }

    /// The package's name, as the recipe spells it.
    pub fn package(&self) -> &'static str {
        self.package
    }

    fn applies(&self, release: Release, platform: Platform) -> bool {
        (self.since..self.before).contains(&release) && !(self.linux_only && platform.is_windows())
    }
}

/// What a channel has of one release on one platform.
#[derive(Debug, Default)]
pub struct Assembly {
    /// The packages of the components that are complete.
    pub packages: Vec<(Component, Package)>,
    /// The packages that the recipe names and the channel lacks.
    pub missing: BTreeSet<&'static str>,
    unranked: BTreeSet<Component>,
}

impl Assembly {
    /// Looks up each part with `find` and keeps the components that have all their packages.
    /// Every other component needs the runtime, so without it nothing is kept.
    pub fn assemble(
        recipe: &[Part],
        label: Version,
        platform: Platform,
        mut find: impl FnMut(&str) -> Result<Option<Package>>,
    ) -> Result<Self> {
        let mut toolkit = Self::default();
        let mut broken = BTreeSet::new();
        for part in recipe.iter().filter(|part| part.applies(label.release, platform)) {
            toolkit.unranked.extend((!part.ranked).then_some(part.component));
            if let Some(package) = find(part.package)? {
                toolkit.packages.push((part.component, package));
            } else if !part.optional {
                broken.insert(part.component);
                toolkit.missing.insert(part.package);
            }
        }
        toolkit.packages.retain(|(component, _)| {
            !broken.contains(component) && !broken.contains(&Component::Runtime)
        });
        Ok(toolkit)
    }

    /// Ranks the patch versions of one release: first by having nvcc, then by their components.
    pub fn rank(&self) -> (bool, usize) {
        let components = self.packages.iter().map(|(component, _)| component);
        let components: BTreeSet<_> = components.filter(|c| !self.unranked.contains(c)).collect();
        (components.contains(&Component::Nvcc), components.len())
    }

    /// Returns the rows, and reports the gaps so that a renamed package does not go unnoticed.
    pub fn finish(self, label: Version, platform: Platform) -> Vec<Row> {
        if self.packages.is_empty() {
            eprintln!("note: {label} on {platform} has no complete runtime");
        } else if !self.missing.is_empty() {
            let missing = Vec::from_iter(self.missing).join(", ");
            eprintln!("note: {label} on {platform} lacks {missing}");
        }
        let row = |(component, package)| Row {
            platform,
            purpose: Purpose::Toolkit(label, component),
            package,
        };
        self.packages.into_iter().map(row).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Component::*;

    const RECIPE: &[Part] = &[
        part(Runtime, "old").before(13, 3),
        part(Runtime, "new").since(13, 3),
        part(Runtime, "stub").linux_only(),
        part(Runtime, "extra").since(14, 0).optional(),
        part(Nvcc, "nvcc"),
        part(Nvcc, "nvvm"),
    ];

    fn listed(release: Release, platform: Platform, absent: &str) -> Vec<String> {
        let find = |name: &str| Ok((name != absent).then(|| Package::example(name)));
        let toolkit = Assembly::assemble(RECIPE, release.into(), platform, find).unwrap();
        toolkit.packages.into_iter().map(|(_, package)| package.name).collect()
    }

    #[test]
    fn follows_renames_and_platforms() {
        assert_eq!(
            listed(Release::new(13, 2), Platform::LinuxSbsa, ""),
            ["old", "stub", "nvcc", "nvvm"]
        );
        assert_eq!(
            listed(Release::new(13, 3), Platform::WindowsX86_64, ""),
            ["new", "nvcc", "nvvm"]
        );
    }

    #[test]
    fn drops_a_component_that_lacks_a_package() {
        assert_eq!(listed(Release::new(13, 3), Platform::LinuxSbsa, "nvvm"), ["new", "stub"]);
    }

    #[test]
    fn keeps_a_component_that_lacks_an_optional_package() {
        assert_eq!(
            listed(Release::new(14, 0), Platform::WindowsX86_64, "extra"),
            ["new", "nvcc", "nvvm"]
        );
    }

    #[test]
    fn drops_a_release_that_lacks_its_runtime() {
        assert!(listed(Release::new(13, 3), Platform::LinuxSbsa, "stub").is_empty());
    }
}
