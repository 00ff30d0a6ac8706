//! `explain`: the decision that a build would make, with nothing downloaded.

mod json;
mod text;

use std::path::PathBuf;

use cuda_platform_build::internal::{
    Bundle, Libclang, Plan, Request, Source, Supply, conclude, obtain_libclang, plan_libclang,
};
use cuda_platform_build::{Error, Origin, Result, Version};

use crate::inputs::{self, Build};
use crate::ui;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Also show the settings that are at their defaults
    #[arg(short, long)]
    verbose: bool,
    #[command(flatten)]
    build: inputs::Options,
}

/// All that either form shows.
struct Report<'a> {
    build: &'a Build,
    request: &'a Request<'a>,
    plan: Plan,
    /// The libclang that bindgen would use, if it is needed and is here.
    libclang: Option<PathBuf>,
    /// What the build would download, without the packages that the store has.
    downloads: Vec<Bundle>,
    notes: Vec<String>,
    /// Why the build would fail.
    failure: Option<Error>,
}

pub fn run(args: &Args) -> Result<()> {
    let build = Build::one(&args.build)?;
    let request = build.request()?;
    let report = Report::new(&build, &request)?;
    if args.json {
        ui::json(&json::of(&report))?;
    } else {
        text::of(&report, args.verbose).print()?;
        report.notes.iter().for_each(ui::warning);
    }
    match report.failure {
        Some(error) if report.plan.winner().is_none() && !args.json => Err(ui::headline(&error)),
        failure => failure.map_or(Ok(()), Err),
    }
}

impl<'a> Report<'a> {
    fn new(build: &'a Build, request: &'a Request<'a>) -> Result<Self> {
        let plan = request.plan()?;
        let notes = plan.notes(request);
        let mut report = Self {
            build,
            request,
            plan,
            libclang: None,
            downloads: Vec::new(),
            notes,
            failure: None,
        };
        let winner = report.plan.winner().map(|(winner, _)| winner.supply.clone());
        match &winner {
            Some(Supply::Managed { bundle, .. }) if report.plan.toolkit.is_none() => {
                report.downloads.extend(report.missing(bundle));
            }
            _ => report.failure = conclude(request, &report.plan).err(),
        }
        if winner.is_none() {
            report.notes.extend(request.probe().problems.iter().map(ToString::to_string));
        } else if request.features.bindings && report.failure.is_none() {
            report.failure = report.find_libclang().err();
        }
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
        let request = self.request;
        let bundles = match plan_libclang(request)? {
            Libclang::Present(file) => {
                self.libclang = Some(file);
                return Ok(());
            }
            Libclang::ToInstall(bundles) => bundles,
        };
        let can_be_had = |bundle: &&Bundle| {
            request.settings.source != Source::Local
                && (request.client(bundle.channel).is_ok() || self.missing(bundle).is_none())
        };
        match bundles.iter().find(can_be_had) {
            Some(bundle) => self.downloads.extend(self.missing(bundle)),
            // Nothing can be downloaded, so this gives the build's own error.
            None => self.libclang = Some(obtain_libclang(request, &|_| {})?),
        }
        Ok(())
    }

    /// The part of `bundle` that the store lacks, if any.
    fn missing(&self, bundle: &Bundle) -> Option<Bundle> {
        let mut missing = bundle.clone();
        if let Ok(store) = self.request.store() {
            missing.packages.retain(|package| {
                store
                    .download_size(&Bundle { packages: vec![package.clone()], ..bundle.clone() })
                    .is_some()
            });
        }
        (!missing.packages.is_empty()).then_some(missing)
    }

    fn version(&self) -> Option<Version> {
        self.plan.winner()?.0.candidate.version
    }

    fn archs(&self) -> Vec<String> {
        let targets = self.plan.winner().into_iter().flat_map(|(_, fit)| &fit.targets);
        targets.map(|target| target.code.to_string()).collect()
    }
}

fn origin(supply: &Supply) -> Origin {
    match supply {
        Supply::Local(_) => Origin::Local,
        Supply::Managed { .. } => Origin::Managed,
    }
}

fn bytes(bundle: &Bundle) -> u64 {
    bundle.packages.iter().map(|package| package.size).sum()
}
