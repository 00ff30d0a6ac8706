//! Which packages make up a component, as data, and the rule that turns that into rows.

use std::collections::BTreeSet;

use anyhow::Result;

use super::table::{Component, Package, Release, Row};
use super::target::Platform;
use super::version::{Label, Minor};

/// A package that a component needs in some range of releases.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    component: Component,
    package: &'static str,
    since: Minor,
    before: Minor,
    linux_only: bool,
    optional: bool,
}

/// A package that `component` needs in every release and on every platform.
pub const fn part(component: Component, package: &'static str) -> Part {
    Part {
        component,
        package,
        since: Minor(0, 0),
        before: Minor(u32::MAX, 0),
        linux_only: false,
        optional: false,
    }
}

impl Part {
    pub const fn since(mut self, major: u32, minor: u32) -> Self {
        self.since = Minor(major, minor);
        self
    }

    pub const fn before(mut self, major: u32, minor: u32) -> Self {
        self.before = Minor(major, minor);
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

    fn applies(&self, minor: Minor, platform: Platform) -> bool {
        (self.since..self.before).contains(&minor) && (platform.is_linux() || !self.linux_only)
    }
}

/// What a channel has of one release on one platform.
#[derive(Debug, Default)]
pub struct Toolkit {
    pub rows: Vec<Row>,
    /// The packages that the recipe names and the channel lacks.
    pub missing: BTreeSet<&'static str>,
}

impl Toolkit {
    /// Looks up each part with `find` and keeps the components that are whole. Without the
    /// runtime nothing else is of use, so then there are no rows.
    pub fn assemble(
        recipe: &[Part],
        label: Label,
        platform: Platform,
        mut find: impl FnMut(&str) -> Result<Option<Package>>,
    ) -> Result<Self> {
        let mut toolkit = Self::default();
        let mut broken = BTreeSet::new();
        for part in recipe.iter().filter(|part| part.applies(label.minor, platform)) {
            if let Some(package) = find(part.package)? {
                toolkit.rows.push(Row {
                    platform,
                    release: Release::Toolkit(label),
                    component: part.component,
                    package,
                });
            } else if !part.optional {
                broken.insert(part.component);
                toolkit.missing.insert(part.package);
            }
        }
        toolkit.rows.retain(|row| {
            !broken.contains(&row.component) && !broken.contains(&Component::Runtime)
        });
        Ok(toolkit)
    }

    /// Orders the patches of one minor: a compiler matters most, then the number of components.
    pub fn rank(&self) -> (bool, usize) {
        let components: BTreeSet<_> = self.rows.iter().map(|row| row.component).collect();
        (components.contains(&Component::Nvcc), components.len())
    }

    /// Returns the rows, and reports the gaps so that a renamed package does not go unnoticed.
    pub fn finish(self, label: Label, platform: Platform) -> Vec<Row> {
        if self.rows.is_empty() {
            eprintln!("note: {label} on {platform} has no complete runtime");
        } else if !self.missing.is_empty() {
            let missing = Vec::from_iter(self.missing).join(", ");
            eprintln!("note: {label} on {platform} lacks {missing}");
        }
        self.rows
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

    fn listed(minor: Minor, platform: Platform, absent: &str) -> Vec<String> {
        let find = |name: &str| Ok((name != absent).then(|| Package::example(name)));
        let toolkit = Toolkit::assemble(RECIPE, Label { minor, patch: 0 }, platform, find).unwrap();
        toolkit.rows.into_iter().map(|row| row.package.name).collect()
    }

    #[test]
    fn follows_renames_and_platforms() {
        assert_eq!(listed(Minor(13, 2), Platform::LinuxSbsa, ""), ["old", "stub", "nvcc", "nvvm"]);
        assert_eq!(listed(Minor(13, 3), Platform::WindowsX86_64, ""), ["new", "nvcc", "nvvm"]);
    }

    #[test]
    fn drops_a_component_that_lacks_a_package() {
        assert_eq!(listed(Minor(13, 3), Platform::LinuxSbsa, "nvvm"), ["new", "stub"]);
    }

    #[test]
    fn keeps_a_component_that_lacks_an_optional_package() {
        assert_eq!(listed(Minor(14, 0), Platform::WindowsX86_64, "extra"), ["new", "nvcc", "nvvm"]);
    }

    #[test]
    fn drops_a_release_that_lacks_its_runtime() {
        assert!(listed(Minor(13, 3), Platform::LinuxSbsa, "stub").is_empty());
    }
}
