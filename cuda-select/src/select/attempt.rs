//! Trying the winner, until one works.
//!
//! Whether a channel delivers and a host compiler works shows only on trying. So a failure is
//! recorded against the winner, and the rules decide again.

use super::rules::{self, DriverFit, Fit, Requirements};
use super::{Candidate, Location, Reason, report, supplement};
use crate::host_compiler::{Chosen, Compilers, HostCompiler, Rejections};
use crate::inputs::log;
use crate::inputs::request::Request;
use crate::inputs::settings::Channel;
use crate::managed::installer::{Download, Installer};
use crate::managed::packages::PackageSet;
use crate::managed::store::{Progress, Store};
use crate::toolkit::{Toolkit, name_for_nvcc};
use crate::{Error, ErrorKind, Result};

/// After this many failures of one kind, the cause is the network or the machine and not the
/// release, and going through the whole catalog would only waste the user's time and bandwidth.
const MAX_FAILURES: usize = 2;

/// The decision, with the reason that each candidate lost.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// Local candidates in the order of the search, then managed ones, newest first. There are none
    /// in a build without CUDA.
    pub candidates: Vec<Candidate>,
    /// Without a winner, the compiler that was tried first.
    first_compiler: Option<HostCompiler>,
    /// The winner's compiler, with what the user should know about it.
    pub(super) chosen_compiler: Option<Chosen>,
}

/// How an attempt can fail.
pub(super) enum Failure {
    /// The next candidate may do better.
    Candidate(Reason),
    /// No candidate would, as with a full disk.
    Fatal(Error),
}

impl From<Rejections> for Failure {
    fn from(rejections: Rejections) -> Self {
        rejections
            .of_machine()
            .map_or(Self::Candidate(Reason::HostCompiler(rejections)), Self::Fatal)
    }
}

impl Plan {
    /// The decision as far as it can be made without a download.
    pub fn preview(request: &Request<'_>) -> Result<Self> {
        Self::decide(request, None)
    }

    /// Decides, and installs what the decision needs.
    pub fn carry_out(request: &Request<'_>, progress: &dyn Fn(Progress<'_>)) -> Result<Self> {
        Self::decide(request, Some(progress))
    }

    /// The candidate that was chosen, if there is one, and how it fits.
    pub fn winner(&self) -> Option<(&Candidate, &Fit)> {
        self.candidates.iter().find_map(|winner| Some((winner, winner.verdict.as_ref().ok()?)))
    }

    /// The winner's toolkit, unless it is yet to be installed.
    pub fn toolkit(&self) -> Option<&Toolkit> {
        let (winner, _) = self.winner()?;
        winner.toolkit.as_ref().filter(|_| winner.awaited.is_empty())
    }

    /// The winner's compiler; without a winner, the one that was tried first.
    pub fn host_compiler(&self) -> Option<&HostCompiler> {
        self.chosen_compiler.as_ref().map(|it| &it.compiler).or(self.first_compiler.as_ref())
    }

    /// The packages of the winner's compiler, if that is the managed one and is yet to be installed.
    pub fn compiler_to_install(&self) -> Option<&PackageSet> {
        self.chosen_compiler.as_ref()?.to_install.as_ref()
    }

    fn decide(request: &Request<'_>, download: Download<'_>) -> Result<Self> {
        if request.why_none().is_some() {
            return Ok(Self::default());
        }
        let settings = &request.settings;
        let requirements = Requirements::of(request);
        let mut plan = Self { candidates: Candidate::all_local(request), ..Self::default() };
        let compilers = Compilers::if_needed(request);
        // Reading the catalog takes time, so a build skips it while a local toolkit is sure to win.
        let lists_everything = download.is_none() || settings.log;
        let mut has_catalog = settings.root.is_some();
        loop {
            let verdicts = rules::judge(&requirements, &plan.candidates);
            for (candidate, verdict) in plan.candidates.iter_mut().zip(verdicts) {
                candidate.verdict = verdict;
            }
            if !has_catalog && (lists_everything || !plan.local_is_unbeatable(&requirements)) {
                plan.candidates.extend(Candidate::all_managed(request)?);
                has_catalog = true;
                continue;
            }
            let Some(winner) = plan.candidates.iter_mut().find(|one| one.verdict.is_ok()) else {
                break;
            };
            log(settings, format_args!("trying {winner}"));
            match attempt(winner, request, compilers.as_ref(), download) {
                Ok(compiler) => {
                    plan.chosen_compiler = compiler;
                    break;
                }
                Err(Failure::Fatal(error)) => return Err(error),
                Err(Failure::Candidate(reason)) => {
                    (winner.defect, winner.failed) = (Some(reason), true);
                    plan.give_up_on_hopeless();
                }
            }
        }
        if plan.chosen_compiler.is_none() {
            plan.first_compiler = compilers.and_then(|compilers| compilers.first().ok());
        }
        if settings.log {
            report::table(&plan.rows())
                .iter()
                .for_each(|line| log(settings, format_args!("{line}")));
        }
        Ok(plan)
    }

    /// Whether the winner so far is supported by the driver and targets every GPU.
    fn local_is_unbeatable(&self, requirements: &Requirements) -> bool {
        self.winner().is_some_and(|(winner, fit)| {
            fit.driver == DriverFit::Supported
                && requirements.gpus.iter().all(|gpu| winner.capabilities.contains(gpu))
        })
    }

    /// Rules out the downloads that would fail as earlier ones have.
    fn give_up_on_hopeless(&mut self) {
        let failures: Vec<(Channel, Reason)> = (self.candidates.iter())
            .filter(|candidate| candidate.failed)
            .filter_map(|candidate| candidate.channel().zip(candidate.defect.clone()))
            .collect();
        let failed_once_installed = self.candidates.iter().filter(|candidate| {
            candidate.failed
                && !candidate.is_local()
                && match &candidate.defect {
                    Some(Reason::Defect(_)) => true,
                    Some(Reason::HostCompiler(why)) => {
                        candidate.toolkit.is_some() && why.failed_a_test()
                    }
                    _ => false,
                }
        });
        let machine_is_hopeless = failed_once_installed.count() >= MAX_FAILURES;
        for candidate in self.candidates.iter_mut().filter(|candidate| !candidate.is_present()) {
            let failed_downloads = failures.iter().filter(|(channel, reason)| {
                candidate.channel() == Some(*channel) && matches!(reason, Reason::Install(_))
            });
            if failed_downloads.count() >= MAX_FAILURES {
                candidate.defect.get_or_insert(Reason::ChannelFailedTwice);
            } else if machine_is_hopeless {
                candidate.defect.get_or_insert(Reason::TwoToolkitsFailed);
            }
        }
    }
}

/// Gets the candidate's toolkit, and gives a host compiler for it if the request needs one.
fn attempt(
    candidate: &mut Candidate,
    request: &Request<'_>,
    compilers: Option<&Compilers<'_>>,
    download: Download<'_>,
) -> Result<Option<Chosen>, Failure> {
    if let (Location::Managed { set, .. }, Some(version)) = (&candidate.location, candidate.version)
    {
        let installer = Installer::of(request);
        if let Some(home) = request.settings.home.as_ref().filter(|_| compilers.is_some()) {
            name_for_nvcc(Store::in_home(home).dir()).map_err(Failure::Fatal)?;
            installer.check_programs_run().map_err(Failure::Fatal)?;
        }
        let dir = match installer.find(set) {
            Some(dir) => dir,
            None => {
                // A release that would refuse every compiler is not worth downloading.
                let expected =
                    compilers.map(|all| all.expected_for(version.release)).transpose()?;
                let Some(progress) = download else {
                    return supplement::complete(candidate, request, None).map(|()| expected);
                };
                installer.install(set, progress).map_err(|error| match error.kind() {
                    ErrorKind::Install => Failure::Candidate(Reason::Install(error.summary())),
                    _ => Failure::Fatal(error),
                })?
            }
        };
        let dir = name_for_nvcc(&dir).unwrap_or(dir);
        let inspected = set.inspect(&dir, version, request);
        candidate.toolkit =
            Some(inspected.map_err(|defect| Failure::Candidate(Reason::Defect(defect)))?);
    }
    supplement::complete(candidate, request, download)?;
    let tested = compilers.zip(candidate.toolkit.as_ref());
    Ok(tested.map(|(all, toolkit)| all.tested_with(toolkit, download)).transpose()?)
}
