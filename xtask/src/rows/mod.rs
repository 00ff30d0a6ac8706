//! `cargo xtask rows`: fails where a limit in the table of crates is not what a crate itself says.

mod published;
mod readers;

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use cargo_cuda_platform::rows::Rows;
use cuda_platform_core::platform::Platform;
use cuda_platform_core::{Component, Release, Version, list};
use cuda_platform_select::{Catalog, Channel, Part};

use self::readers::{READERS, Statement};

pub fn run() -> Result<()> {
    let (rows, catalog) = (Rows::built_in()?, Catalog::load(&[Platform::LinuxX86_64], None)?);
    let mut faults = Vec::new();
    for (name, checked) in rows.limited() {
        let reader = READERS.iter().find(|reader| reader.name == name);
        let read = reader.with_context(|| format!("{name} has a limit, and no reader"))?.read;
        let (versions, mut silent) = (published::recent_versions(name)?, Vec::new());
        for version in &versions {
            let package = format!("{name} v{version}");
            let statements = read(&published::unpacked(name, version)?, version)
                .with_context(|| format!("cannot read {package}"))?;
            silent.extend(statements.is_empty().then_some(version));
            for statement in &statements {
                let allows = |it| rows.allow(&package, &statement.features, statement.addon, it);
                let offered = offered(&catalog, statement.addon);
                let fault = disagreement(statement, &offered, allows);
                faults.extend(fault.map(|it| format!("{package} [{}]: {it}", statement.features)));
            }
        }
        let newest = versions.last().with_context(|| format!("{name} has no recent version"))?;
        if silent.last() == Some(&newest) {
            faults.push(format!("{name} v{newest}: its reader finds no limit"));
        }
        if checked != Some(newest) {
            faults.push(format!("{name}: set `checked` to {newest}"));
        }
        println!("{name}: {} versions, of which {} state no limit", versions.len(), silent.len());
    }
    ensure!(faults.is_empty(), "rows disagree with their crates:\n{}", faults.join("\n"));
    Ok(())
}

/// The versions that a sync could install of `addon`, or else of the compiler.
fn offered(catalog: &Catalog, addon: Option<Component>) -> BTreeSet<Version> {
    let rows = Channel::ALL.into_iter().flat_map(|it| catalog.rows(it, Platform::LinuxX86_64));
    let version = |(part, _): &(Part, _)| match *part {
        Part::Toolkit(version, Component::Nvcc) if addon.is_none() => Some(version),
        Part::Addon(version, of, _) if addon == Some(of) => Some(version),
        _ => None,
    };
    rows.filter_map(version).collect()
}

fn disagreement(
    statement: &Statement,
    offered: &BTreeSet<Version>,
    allows: impl Fn(Version) -> bool,
) -> Option<String> {
    let of_row = BTreeSet::from_iter(offered.iter().filter(|it| allows(**it)).map(|it| it.release));
    let releases = offered.iter().map(|version| version.release);
    let of_crate = BTreeSet::from_iter(releases.filter(|it| statement.accepts.has(*it)));
    // A row is a range, and a crate's list of an add-on's versions has gaps.
    let agrees = of_row == of_crate
        || statement.addon.is_some()
            && of_row.is_subset(&of_crate)
            && of_row.last() == of_crate.last();
    let names = |releases: &BTreeSet<Release>| list(releases);
    (!agrees).then(|| format!("the row allows {}; the crate {}", names(&of_row), names(&of_crate)))
}

#[cfg(test)]
mod tests {
    use super::readers::Accepts;
    use super::*;

    #[test]
    fn a_row_may_be_neither_wider_nor_narrower_than_its_crate() {
        let offered = BTreeSet::from([0, 1, 2].map(|minor| Version::new(13, minor, 0)));
        let statement = Statement::new("", Accepts::From(Release::new(13, 1)));
        let from = |minor| disagreement(&statement, &offered, |it| it.release.minor >= minor);
        assert_eq!(from(1), None);
        assert_eq!(from(0).unwrap(), "the row allows 13.0, 13.1, 13.2; the crate 13.1, 13.2");
        assert_eq!(from(2).unwrap(), "the row allows 13.2; the crate 13.1, 13.2");
    }
}
