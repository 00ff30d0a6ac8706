//! The limits in our table of crates, for `cargo xtask rows` to compare with the crates.

use cuda_platform_build::{Component, Result, Version};

use crate::project::cargo::{Graph, Metadata};
use crate::project::crates::{CrateNeeds, Os, Table};

/// Our rows, for Linux.
#[derive(Debug)]
pub struct Rows(Table);

impl Rows {
    pub fn built_in() -> Result<Self> {
        Table::load(None, &Graph::default(), &Metadata::default(), Os::Linux).map(Self)
    }

    /// Each crate that has a limit, with the newest version that its row claims to cover.
    pub fn limited(&self) -> impl Iterator<Item = (&str, Option<&semver::Version>)> {
        self.0.limiting().map(|(name, row)| (name.as_str(), row.checked.as_ref()))
    }

    /// Whether `package`, as `cudarc v0.19.10`, with the comma-separated `features` may get this
    /// `version` of the `addon`, or else of the toolkit.
    pub fn allow(
        &self,
        package: &str,
        features: &str,
        addon: Option<Component>,
        version: Version,
    ) -> bool {
        let graph = Graph::parse(&format!("0;{features};{package}"));
        CrateNeeds::all(&graph, &self.0).iter().all(|needs| match addon {
            Some(addon) => {
                needs.addons.iter().all(|(of, pin)| *of != addon || pin.matches(version))
            }
            None => needs.limits.iter().all(|it| it.gpu.is_some() || it.versions.matches(version)),
        })
    }
}
