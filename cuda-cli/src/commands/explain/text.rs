//! The report for people.

use console::style;
use cuda_platform_core::list;
use cuda_platform_select::{Candidate, Location, Name, Provenance};

use super::report::Report;
use crate::project::cargo::BUILD_CRATE;
use crate::terminal::progress;
use crate::terminal::ui::{self, Page};

pub(super) fn of(report: &Report<'_>, verbose: bool) -> Page {
    let mut page = Page::default();
    choice(report, &mut page);
    if report.request.why_none().is_none() {
        page.section("Machine", &machine(report));
    }
    let crates = report.build.crates.iter().map(|needs| row(&needs.package, list(needs.summary())));
    if !report.build.crates.is_empty() {
        page.section("Crates", &crates.collect::<Vec<_>>());
    }
    settings(report, verbose, &mut page);
    if report.request.why_none().is_none() {
        page.section("Candidates", &candidates(report));
    }
    for set in &report.downloads {
        let rows: Vec<_> = (set.packages.iter())
            .map(|package| {
                [
                    package.name.clone(),
                    package.version.clone(),
                    format!("{:>6}", ui::size(package.size)),
                ]
            })
            .collect();
        page.section(
            format!("To download: {}, {}", progress::title(set), ui::size(set.size())),
            &rows,
        );
    }
    page
}

fn row(name: &str, value: impl ToString) -> [String; 2] {
    [name.to_owned(), value.to_string()]
}

fn choice(report: &Report<'_>, page: &mut Page) {
    let Report { build, request, plan, .. } = report;
    let features = build.features.iter().filter(|name| *name != "default");
    let features = list(features.map(|name| name.trim_start_matches('_')));
    let features = row(
        "features",
        match (build.graph.has(BUILD_CRATE), features.is_empty()) {
            (false, _) => format!("{features} (no project here uses {BUILD_CRATE})"),
            (true, true) => "none".to_owned(),
            (true, false) => features,
        },
    );
    let mut rows = vec![row("target", &request.target_triple), features];
    let (Some((winner, _)), Some(version)) = (plan.winner(), report.version()) else {
        rows.extend(report.plan.why_none(request).iter().map(|why| row("reason", why)));
        return page.section(
            if report.plan.why_none(request).is_some() { "No CUDA" } else { "No toolkit fits" },
            &rows,
        );
    };
    rows.push(row("components", list(request.components(version.release))));
    rows.push(row("archs", list(report.archs())));
    rows.extend(plan.toolkit().map(|toolkit| row("folder", toolkit.root().display())));
    let supplements = plan.toolkit().into_iter().flat_map(|toolkit| toolkit.supplements());
    rows.extend(supplements.map(|(component, dir)| row(component.row().name, dir.display())));
    rows.extend(report.libclang.iter().map(|file| row("libclang", file.display())));
    let origin = match &winner.location {
        Location::Local { found_by, .. } => format!("local, found through {found_by}"),
        Location::Managed { set, is_downloaded: true } => {
            format!("managed, from {}", set.channel)
        }
        Location::Managed { set, .. } => {
            format!("managed, from {}, not yet installed", set.channel)
        }
    };
    page.section(format!("CUDA {version} ({origin})"), &rows);
}

fn machine(report: &Report<'_>) -> Vec<[String; 2]> {
    let driver = report.request.probe.driver.as_ref();
    let mut rows = vec![row(
        "driver",
        match driver {
            Some(driver) => format!("{} at {}", driver.version, driver.path.display()),
            None if report.request.is_cross() => "not asked in a cross build".to_owned(),
            None => "none".to_owned(),
        },
    )];
    if let Some(driver) = driver {
        rows.extend(driver.gpus.is_empty().then(|| row("GPU", "none")));
        rows.extend(driver.gpus.chunk_by(PartialEq::eq).map(|same| match same.len() {
            1 => row("GPU", &same[0]),
            count => row("GPU", format!("{} ({count} of them)", same[0])),
        }));
    }
    rows.extend(report.plan.host_compiler().map(|compiler| {
        let place = match (&compiler.managed_dir, report.plan.compiler_to_install()) {
            (Some(_), Some(_)) => "(managed, not yet installed)".to_owned(),
            (Some(_), None) => format!("(managed) at {}", compiler.path.display()),
            (None, _) => format!("at {}", compiler.path.display()),
        };
        row("host compiler", format!("{compiler} {place}"))
    }));
    rows
}

fn settings(report: &Report<'_>, verbose: bool, page: &mut Page) {
    let settings = &report.request.settings;
    let mut rows = Vec::new();
    for name in Name::ALL {
        let source = match settings.provenance(name) {
            Provenance::Default if !verbose => continue,
            Provenance::Default => "(default)".to_owned(),
            from => format!("(from {from})"),
        };
        let value = settings.show(name).value;
        let value = if value.is_empty() { "not set" } else { &value };
        rows.push(row(name.key(), format!("{value} {}", style(source).dim())));
    }
    page.section("Settings", &rows);
    if rows.is_empty() {
        page.line("  all at their defaults");
    }
}

fn candidates(report: &Report<'_>) -> Vec<[String; 2]> {
    let mut rows = Vec::new();
    let has_local = report.plan.candidates.iter().any(Candidate::is_local);
    rows.extend((!has_local).then(|| row("local", "none was found")));
    for candidate in report.plan.rows() {
        let paint = |text: &str| match candidate.is_winner {
            true => style(text).green().bold().to_string(),
            false => text.to_owned(),
        };
        let subjects = [candidate.subject.as_str()].into_iter().chain(std::iter::repeat(""));
        rows.extend(
            subjects
                .zip(&candidate.verdicts)
                .map(|(subject, verdict)| [paint(subject), paint(verdict)]),
        );
    }
    rows
}
