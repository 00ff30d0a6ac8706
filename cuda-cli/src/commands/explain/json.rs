//! The report for programs. `docs/cli.md` lists its fields.

use std::path::Path;

use cuda_platform_build::Error;
use cuda_platform_select::{Candidate, Location, PackageSet};
use serde_json::{Value, json};

use super::report::Report;

/// Goes up when a field is removed or changes its meaning.
const FORMAT: u32 = 1;

pub(super) fn of(report: &Report<'_>) -> Value {
    let Report { request, plan, .. } = report;
    let winner = plan.winner().map(|(winner, _)| winner);
    let none = report.plan.why_none(request).map(|_| "none".to_owned());
    let version = report.version();
    let driver = request.probe.driver.as_ref();
    let components = version.map(|version| request.components(version.release)).unwrap_or_default();
    let packages = report.downloads.iter().flat_map(|set| &set.packages);
    json!({
        "format": FORMAT,
        "tag": version.map(|version| version.release.to_string()).or(none.clone()),
        "origin": winner.map(|winner| winner.origin().to_string()).or(none),
        "version": text(version),
        "channel": text(winner.and_then(Candidate::channel)),
        "root": plan.toolkit().map(|toolkit| path(toolkit.root())),
        "why_none": report.plan.why_none(request),
        "target": request.target_triple,
        "features": report.build.features,
        "components": each(components, |component| json!(component.to_string())),
        "crates": each(&report.build.crates, |needs| json!({
            "package": needs.package,
            "needs": needs.needs,
            "cuda": each(needs.limits.iter().filter(|limit| limit.gpu.is_none()), |limit| json!(limit.versions.to_string())),
            "single_arch": needs.single_arch,
        })),
        "archs": report.archs(),
        "driver": driver.map(|driver| json!({
            "version": driver.version.to_string(),
            "path": path(&driver.path),
        })),
        "gpus": each(driver.iter().flat_map(|driver| &driver.gpus), |gpu| json!({
            "name": gpu.name,
            "arch": gpu.capability.to_string(),
        })),
        "host_compiler": plan.host_compiler().map(|compiler| json!({
            "family": compiler.family.to_string(),
            "version": compiler.version.to_string(),
            "path": path(&compiler.path),
            "managed": compiler.managed_dir.is_some(),
        })),
        "libclang": report.libclang.as_deref().map(path),
        "settings": each(request.settings.shown(), |setting| json!({
            "name": setting.name,
            "value": setting.value,
            "source": setting.source,
        })),
        "candidates": each(&plan.candidates, candidate),
        "download_bytes": report.downloads.iter().map(PackageSet::size).sum::<u64>(),
        "downloads": each(packages, |package| json!({
            "name": package.name,
            "version": package.version,
            "channel": package.channel.to_string(),
            "bytes": package.size,
        })),
        "notes": report.notes,
        "error": text(report.failure.as_ref()),
    })
}

/// The report for inputs that cannot be read. It has the same fields, with nothing in them.
pub(super) fn of_failure(error: &Error) -> Value {
    let mut report = json!({ "format": FORMAT, "download_bytes": 0, "error": error.to_string() });
    let values = "tag origin version channel root why_none target driver host_compiler libclang";
    let lists = "features components crates archs gpus settings candidates downloads notes";
    values.split(' ').for_each(|field| report[field] = Value::Null);
    lists.split(' ').for_each(|field| report[field] = json!([]));
    report
}

fn candidate(candidate: &Candidate) -> Value {
    let (root, found_by) = match &candidate.location {
        Location::Local { root, found_by } => (Some(path(root)), Some(found_by)),
        Location::Managed { .. } => (None, None),
    };
    json!({
        "tag": text(candidate.release()),
        "origin": candidate.origin().to_string(),
        "version": text(candidate.version),
        "channel": text(candidate.channel()),
        "root": root,
        "found_by": text(found_by),
        "present": candidate.is_present(),
        "chosen": candidate.verdict.is_ok(),
        "reason": text(candidate.verdict.as_ref().err()),
    })
}

fn each<T>(items: impl IntoIterator<Item = T>, value: impl Fn(T) -> Value) -> Value {
    items.into_iter().map(value).collect()
}

fn text(value: Option<impl ToString>) -> Option<String> {
    value.map(|value| value.to_string())
}

fn path(path: &Path) -> String {
    path.display().to_string()
}
