//! The choice of a toolkit, as a pure function of what is wanted and what there is.

use std::cmp::Reverse;

use cuda_platform_core::platform::Platform;
use cuda_platform_core::{Capability, Release, Version};

use super::Reason;
use crate::inputs::archs::{Abilities, Archs, Target, Unreachable};
use crate::inputs::settings::{Compatibility, Pin, Source};

/// The first major whose drivers run programs of its later minors.
const MINOR_COMPATIBLE_FROM: u32 = 11;

/// What the settings and the machine ask of a toolkit.
#[derive(Clone, Debug)]
pub struct Wants {
    pub version: Option<Pin>,
    pub source: Source,
    pub archs: Archs,
    pub compatibility: Compatibility,
    /// The `driver` setting, else the machine's driver.
    pub driver: Option<Release>,
    /// `version` is pinned and `driver` is not set, so the machine's driver cannot refuse a
    /// toolkit.
    pub lenient: bool,
    /// The machine's GPUs; none in a cross build.
    pub gpus: Vec<Capability>,
    pub platform: Platform,
}

/// A toolkit that might be chosen.
#[derive(Clone, Debug)]
pub struct Candidate {
    /// `None` for a folder that turned out not to be a toolkit.
    pub version: Option<Version>,
    pub is_local: bool,
    /// Whether it can be had without a download.
    pub is_present: bool,
    pub capabilities: Vec<Capability>,
    /// Why it cannot be used, as far as looking at it or trying it has shown.
    pub defect: Option<Reason>,
}

impl Candidate {
    /// Only asked of candidates that have a version.
    pub fn release(&self) -> Release {
        self.version.map_or(Release::new(0, 0), |version| version.release)
    }
}

/// How a toolkit stands to the driver, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// The driver is at least as new, or there is none to go by.
    Supported,
    /// A newer minor of the driver's major: its cubins load and its PTX does not.
    NewerMinor,
    /// Too new for this machine, but pinned.
    ForAnotherMachine,
}

/// What choosing a candidate comes to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fit {
    pub standing: Standing,
    pub targets: Vec<Target>,
}

/// Gives a verdict on each of `candidates`, of which at most one is `Ok`.
///
/// Local candidates must come in the order of the search, and managed ones in that of the channels.
pub fn select(wants: &Wants, candidates: &[Candidate]) -> Vec<Result<Fit, Reason>> {
    let mut verdicts: Vec<Result<Fit, Reason>> =
        candidates.iter().map(|candidate| fit(wants, candidate)).collect();

    // Each GPU, the newest first, removes the toolkits that serve it worse than others do.
    for gpu in wants.gpus_newest_first() {
        let service = |index: usize| {
            verdicts[index].as_ref().ok().map(|fit| service(wants, &candidates[index], fit, gpu))
        };
        let services: Vec<Option<Service>> = (0..candidates.len()).map(service).collect();
        let best = services.iter().flatten().max().copied();
        for (index, service) in services.into_iter().enumerate() {
            if service.is_some() && service < best {
                verdicts[index] = Err(cannot_target(gpu, &candidates[index]));
            }
        }
    }

    let standing = |index: usize| verdicts[index].as_ref().ok().map(|fit| fit.standing);
    let ranked = (0..candidates.len())
        .filter_map(|index| Some((rank(wants, &candidates[index], standing(index)?), index)));
    if let Some((_, winner)) = ranked.min() {
        let best = standing(winner);
        for (index, verdict) in
            verdicts.iter_mut().enumerate().filter(|(index, _)| *index != winner)
        {
            if let Ok(fit) = verdict {
                let passed_over =
                    Some(fit.standing) > best && wants.compatibility == Compatibility::Strict;
                *verdict = Err(match wants.driver {
                    Some(driver) if passed_over => Reason::NewerThanDriver(driver),
                    _ if candidates[winner].is_local && !candidates[index].is_local => {
                        Reason::LocalFirst
                    }
                    _ => Reason::Outranked,
                });
            }
        }
    }
    verdicts
}

impl Wants {
    /// The machine's GPUs that the choice must serve: none where `archs` names others.
    fn gpus_newest_first(&self) -> Vec<Capability> {
        let mut gpus = if self.archs.is_explicit() { Vec::new() } else { self.gpus.clone() };
        // Numbers are not in order of age. A GPU that we do not know is newer than all that we do.
        gpus.sort_by_key(|gpu| {
            Reverse((gpu.lifetime().map_or(Release::new(u32::MAX, 0), |(first, _)| first), *gpu))
        });
        gpus.dedup();
        gpus
    }

    /// The driver that code must load under; a pinned build need not load on this machine.
    fn binding_driver(&self) -> Option<Release> {
        self.driver.filter(|_| !self.lenient)
    }
}

fn cannot_target(gpu: Capability, candidate: &Candidate) -> Reason {
    Reason::Unreachable(Unreachable::Arch(gpu.into(), candidate.release()))
}

/// Judges one candidate by itself.
fn fit(wants: &Wants, candidate: &Candidate) -> Result<Fit, Reason> {
    let defect = || candidate.defect.clone().map_or(Ok(()), Err);
    let Some(version) = candidate.version else {
        return Err(defect().err().unwrap_or(Reason::Outranked));
    };
    if let Some(pin) = wants.version.as_ref().filter(|pin| !pin.matches(version)) {
        let may_match = version.patch.is_none()
            && (0..100).any(|patch| pin.matches(Version { patch: Some(patch), ..version }));
        return Err(if may_match {
            Reason::UnknownPatch(pin.clone())
        } else {
            Reason::Version(pin.clone())
        });
    }
    if wants.source == if candidate.is_local { Source::Managed } else { Source::Local } {
        return Err(Reason::Source(wants.source));
    }
    let release = version.release;
    let standing = match wants.driver {
        Some(driver) if release <= driver => Standing::Supported,
        Some(driver) if release.major == driver.major && driver.major >= MINOR_COMPATIBLE_FROM => {
            Standing::NewerMinor
        }
        Some(_) if wants.lenient => Standing::ForAnotherMachine,
        Some(driver) => return Err(Reason::NewerThanDriver(driver)),
        None => Standing::Supported,
    };
    let toolkit =
        Abilities { release, capabilities: &candidate.capabilities, platform: wants.platform };
    let fit = Fit {
        standing,
        targets: wants.archs.resolve(toolkit, &wants.gpus).map_err(Reason::Unreachable)?,
    };

    let gpus = wants.gpus_newest_first();
    if let Some(newest) = gpus
        .first()
        .filter(|_| gpus.iter().all(|gpu| service(wants, candidate, &fit, *gpu) == Service::None))
    {
        return Err(cannot_target(*newest, candidate));
    }
    if let (Standing::NewerMinor, Some(driver)) = (standing, wants.binding_driver()) {
        let listed = fit
            .targets
            .iter()
            .map(|target| target.code.arch().capability)
            .filter(|_| wants.archs.is_explicit());
        let has_cubin = |gpu: &Capability| {
            fit.targets.iter().any(|target| target.code.is_cubin() && target.code.runs_on(*gpu))
        };
        // A list's PTX is for GPUs to come, unless it is all that the list has.
        let no_cubins = !fit.targets.iter().any(|target| target.code.is_cubin());
        let bare = listed.filter(|_| no_cubins).chain(gpus).find(|gpu| !has_cubin(gpu));
        if let Some(gpu) = bare {
            return Err(Reason::NeedsCubin(gpu, driver));
        }
    }
    defect().map(|()| fit)
}

/// How well a toolkit serves one GPU, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Service {
    None,
    /// With an older architecture's code.
    Compatible,
    Exact,
}

fn service(wants: &Wants, candidate: &Candidate, fit: &Fit, gpu: Capability) -> Service {
    let release = candidate.release();
    let loads =
        fit.targets.iter().any(|target| target.code.loads(gpu, release, wants.binding_driver()));
    match (loads, candidate.capabilities.contains(&gpu)) {
        (_, true) => Service::Exact,
        (true, false) => Service::Compatible,
        (false, false) => Service::None,
    }
}

/// Lower is better. Ties go to the earlier candidate.
fn rank(wants: &Wants, candidate: &Candidate, standing: Standing) -> impl Ord + use<> {
    let strict = wants.compatibility == Compatibility::Strict;
    let tier =
        if standing == Standing::NewerMinor && !strict { Standing::Supported } else { standing };
    let release = candidate.release();
    // With nothing to go by, the oldest minor of a major runs on the most drivers.
    let unguided = wants.driver.is_none() && wants.version.is_none();
    let minor = if unguided { i64::from(release.minor) } else { -i64::from(release.minor) };
    let managed =
        (!candidate.is_local).then_some((Reverse(release.major), minor, !candidate.is_present));
    (tier, managed)
}
