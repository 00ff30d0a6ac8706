//! What `explain` finds out, before it is put into words or JSON.

use std::path::PathBuf;

use cuda_platform_build::{Error, Result, Version};
use cuda_platform_select::{Installer, Libclang, Location, PackageSet, Plan, Request};

use crate::project::build::Build;
use crate::project::crates::CrateNeeds;
use crate::setup::SingleArch;

/// Everything that the text and the JSON show.
pub struct Report<'a> {
    pub build: &'a Build,
    pub request: &'a Request<'a>,
    pub plan: Plan,
    /// The libclang that bindgen would use, if it is needed and is here.
    pub libclang: Option<PathBuf>,
    /// What the build would download, without the packages that the store has.
    pub downloads: Vec<PackageSet>,
    pub notes: Vec<String>,
    /// Why the build would fail.
    pub failure: Option<Error>,
}

impl<'a> Report<'a> {
    pub fn new(build: &'a Build, request: &'a Request<'a>) -> Result<Self> {
        let plan = Plan::preview(request)?;
        let targets = plan.winner().map(|(_, fit)| &fit.targets[..]).unwrap_or_default();
        let notes = SingleArch::new(build, request, targets).added_to(&plan.notes(request));
        let mut report = Self {
            build,
            request,
            plan,
            libclang: None,
            downloads: Vec::new(),
            notes,
            failure: None,
        };
        let winner = report.plan.winner().map(|(winner, _)| winner.clone());
        match &winner {
            Some(winner) if report.plan.toolkit().is_none() => {
                let own = match &winner.location {
                    Location::Managed { set, .. } => Some(set),
                    Location::Local { .. } => None,
                };
                let sets = own.into_iter().chain(&winner.awaited);
                report.downloads.extend(sets.filter_map(|set| Installer::of(request).missing(set)));
            }
            _ => report.failure = report.plan.selection(request).err(),
        }
        let compiler = report.plan.compiler_to_install();
        report.downloads.extend(compiler.and_then(|set| Installer::of(request).missing(set)));
        if winner.is_none() {
            report.notes.extend(request.probe.problems.iter().map(ToString::to_string));
        } else if request.features.bindings && report.failure.is_none() {
            report.failure = report.find_libclang().err();
        }
        report.notes.extend(build.crates.iter().filter_map(CrateNeeds::unchecked));
        let unsynced = build.unsynced_warning().filter(|_| winner.is_some());
        report.notes.extend(unsynced.map(|why| format!("{why}; run `cargo cuda-platform sync`")));
        if build.cargo_is_offline && !report.downloads.is_empty() {
            report.notes.push(
                "cargo does not tell build scripts that it is offline, so a build would still \
                 download; set CUDA_PLATFORM_OFFLINE=1 to forbid that"
                    .to_owned(),
            );
        }
        Ok(report)
    }

    fn find_libclang(&mut self) -> Result<()> {
        let installer = Installer::of(self.request);
        match Libclang::find(&installer)?.first_obtainable(&installer) {
            Some(set) => self.downloads.extend(installer.missing(set)),
            // Nothing will be downloaded, so this gives the file or else the build's own error.
            None => self.libclang = Some(Libclang::obtain(&installer, &|_| {})?),
        }
        Ok(())
    }

    pub fn version(&self) -> Option<Version> {
        self.plan.winner()?.0.version
    }

    pub fn archs(&self) -> Vec<String> {
        let targets = self.plan.winner().into_iter().flat_map(|(_, fit)| &fit.targets);
        targets.map(|target| target.code.to_string()).collect()
    }
}
