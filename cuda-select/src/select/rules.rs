//! The choice of a toolkit, as a pure function of what is required and what there is.

use std::cmp::Reverse;

use cuda_platform_core::platform::Platform;
use cuda_platform_core::{Capability, Release, Version};

use super::{Candidate, Reason};
use crate::inputs::archs::{ArchSupport, Archs, Target, Untargetable};
use crate::inputs::request::{CrateLimit, Request};
use crate::inputs::settings::{Compatibility, Pin, ToolkitSource};

/// The part of a request that the rules look at.
#[derive(Clone, Debug)]
pub struct Requirements {
    pub version: Option<Pin>,
    pub limits: Vec<CrateLimit>,
    pub source: ToolkitSource,
    pub archs: Archs,
    pub compatibility: Compatibility,
    /// The `driver` setting, else the machine's driver.
    pub driver: Option<Release>,
    /// `version` is pinned and `driver` is not set, so the machine's driver cannot rule out a
    /// toolkit.
    pub lenient: bool,
    /// The machine's GPUs; none in a cross build.
    pub gpus: Vec<Capability>,
    pub platform: Platform,
}

impl Requirements {
    pub fn of(request: &Request<'_>) -> Self {
        let settings = &request.settings;
        Self {
            version: settings.version.clone(),
            limits: request.limits.clone(),
            source: settings.source,
            archs: settings.archs.clone(),
            compatibility: settings.compatibility,
            driver: request.target_driver(),
            lenient: settings.version.is_some() && settings.driver.is_none(),
            gpus: request.machine_gpus(),
            platform: request.platform,
        }
    }

    /// The machine's GPUs that the choice must serve: none where `archs` names others.
    fn gpus_newest_first(&self) -> Vec<Capability> {
        let mut gpus = if self.archs.is_explicit() { Vec::new() } else { self.gpus.clone() };
        // Capabilities are not numbered in order of age, so they go by their first release. A GPU
        // that we do not know is newer than all that we do.
        gpus.sort_by_key(|gpu| {
            Reverse((gpu.lifetime().map_or(Release::new(u32::MAX, 0), |(first, _)| first), *gpu))
        });
        gpus.dedup();
        gpus
    }

    /// The driver that the code must load on. A pinned build need not load on this machine.
    fn binding_driver(&self) -> Option<Release> {
        self.driver.filter(|_| !self.lenient)
    }
}

/// How well the driver supports a toolkit, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DriverFit {
    /// The driver is at least as new, or there is no driver.
    Supported,
    /// The toolkit is a newer minor of the driver's major: its cubins load and its PTX does not.
    NewerMinor,
    /// The toolkit is too new for this machine, but pinned.
    ForAnotherMachine,
}

/// What the build gets if a candidate is chosen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fit {
    /// The toolkit's release.
    pub release: Release,
    /// How it stands to the driver.
    pub driver: DriverFit,
    /// The code that kernels would be built as.
    pub targets: Vec<Target>,
}

impl Fit {
    /// Whether any of the code runs on `gpu`.
    pub fn runs_on(&self, gpu: Capability) -> bool {
        self.targets.iter().any(|target| target.code.runs_on(gpu))
    }

    /// The Jetsons that get code and on which the toolkit's libraries for `platform` do not run.
    pub fn unserved_boards(&self, platform: Platform) -> impl Iterator<Item = Capability> {
        let cubins = self.targets.iter().filter(|target| target.code.is_cubin());
        let gpus = cubins.map(|target| target.code.arch().capability);
        gpus.filter(move |gpu| !platform.serves(*gpu, self.release))
    }

    /// Whether any of the targets is machine code.
    pub fn has_cubins(&self) -> bool {
        self.targets.iter().any(|target| target.code.is_cubin())
    }

    /// Whether one of the targets is machine code that runs on `gpu`.
    pub fn has_cubin_for(&self, gpu: Capability) -> bool {
        self.targets.iter().any(|target| target.code.is_cubin() && target.code.runs_on(gpu))
    }
}

/// Gives a verdict on each of `candidates`, of which at most one is `Ok`.
///
/// Local candidates must come in the order of the search, and managed ones in that of the channels.
pub fn judge(required: &Requirements, candidates: &[Candidate]) -> Vec<Result<Fit, Reason>> {
    let mut verdicts: Vec<Result<Fit, Reason>> =
        candidates.iter().map(|candidate| fit(required, candidate)).collect();

    // Each GPU, the newest first, rules out the toolkits that serve it worse than others do.
    for gpu in required.gpus_newest_first() {
        let best = (candidates.iter().zip(&verdicts))
            .filter_map(|(candidate, fit)| {
                Some(support(required, candidate, fit.as_ref().ok()?, gpu))
            })
            .max();
        for (candidate, verdict) in candidates.iter().zip(&mut verdicts) {
            if let Ok(fit) = verdict
                && Some(support(required, candidate, fit, gpu)) < best
            {
                *verdict = Err(cannot_target(gpu, fit.release));
            }
        }
    }

    let ranked = candidates.iter().zip(&verdicts).enumerate().filter_map(|(index, (one, fit))| {
        let fit = fit.as_ref().ok()?;
        Some((rank(required, one, fit), index, fit.driver))
    });
    let Some((_, winner, best)) = ranked.min() else { return verdicts };
    for (index, verdict) in verdicts.iter_mut().enumerate().filter(|(index, _)| *index != winner) {
        let Ok(fit) = verdict else { continue };
        let lost_on_driver = fit.driver > best && required.compatibility == Compatibility::Strict;
        *verdict = Err(match required.driver {
            Some(driver) if lost_on_driver => Reason::NewerThanDriver(driver),
            _ if candidates[winner].is_local() && !candidates[index].is_local() => {
                Reason::LocalFirst
            }
            _ => Reason::Outranked,
        });
    }
    verdicts
}

fn cannot_target(gpu: Capability, release: Release) -> Reason {
    Reason::Untargetable(Untargetable::Arch(gpu.into(), release))
}

/// Judges one candidate by itself.
fn fit(required: &Requirements, candidate: &Candidate) -> Result<Fit, Reason> {
    let Some(version) = candidate.version else {
        return Err(candidate.defect.clone().unwrap_or(Reason::Outranked));
    };
    if let Some(pin) = required.version.as_ref().filter(|pin| !pin.matches(version)) {
        let may_match = version.patch.is_none()
            && (0..100).any(|patch| pin.matches(Version { patch: Some(patch), ..version }));
        return Err(if may_match { Reason::UnknownPatch } else { Reason::Version }(pin.clone()));
    }
    let is_forbidden = if candidate.is_local() {
        required.source == ToolkitSource::Managed
    } else {
        required.source.forbids_downloads()
    };
    if is_forbidden {
        return Err(Reason::Source(required.source));
    }
    let mut broken = required.limits.iter().filter(|limit| !limit.versions.matches(version));
    if let Some(limit) = broken.clone().find(|limit| limit.gpu.is_none()) {
        return Err(Reason::CrateLimit(limit.clone()));
    }
    let release = version.release;
    let driver = match required.driver {
        None => DriverFit::Supported,
        Some(driver) if release <= driver => DriverFit::Supported,
        Some(driver) if release.runs_on_driver(driver) => DriverFit::NewerMinor,
        Some(_) if required.lenient => DriverFit::ForAnotherMachine,
        Some(driver) => return Err(Reason::NewerThanDriver(driver)),
    };
    let toolkit =
        ArchSupport { release, capabilities: &candidate.capabilities, platform: required.platform };
    let targets = required.archs.resolve(toolkit, &required.gpus).map_err(Reason::Untargetable)?;
    let is_built = |gpu| targets.iter().any(|target| target.code.arch().capability == gpu);
    if let Some(limit) = broken.find(|limit| limit.gpu.is_some_and(is_built)) {
        return Err(Reason::CrateLimit(limit.clone()));
    }
    let fit = Fit { release, driver, targets };

    let gpus = required.gpus_newest_first();
    // Lists for Arm servers often name a Jetson in passing, and there it earns only a warning.
    if required.platform == Platform::LinuxTegra {
        let mut boards = gpus.iter().copied().chain(required.archs.named());
        if let Some(board) = boards.find(|gpu| !required.platform.serves(*gpu, release)) {
            return Err(Reason::Untargetable(Untargetable::Board(board)));
        }
    }
    if let Some(newest) = gpus.first()
        && gpus.iter().all(|gpu| support(required, candidate, &fit, *gpu) == GpuSupport::None)
    {
        return Err(cannot_target(*newest, release));
    }
    if let (DriverFit::NewerMinor, Some(driver)) = (fit.driver, required.binding_driver()) {
        // The PTX in an explicit list is for future GPUs, unless the list has nothing else.
        let listed = (fit.targets.iter())
            .map(|target| target.code.arch().capability)
            .filter(|_| required.archs.is_explicit() && !fit.has_cubins());
        if let Some(gpu) = listed.chain(gpus).find(|gpu| !fit.has_cubin_for(*gpu)) {
            return Err(Reason::NeedsCubin(gpu, driver));
        }
    }
    candidate.defect.clone().map_or(Ok(fit), Err)
}

/// How well a toolkit serves one GPU, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum GpuSupport {
    None,
    /// With an older architecture's code.
    Compatible,
    Exact,
}

fn support(
    required: &Requirements,
    candidate: &Candidate,
    fit: &Fit,
    gpu: Capability,
) -> GpuSupport {
    let loads = |target: &Target| target.code.loads(gpu, fit.release, required.binding_driver());
    if candidate.capabilities.contains(&gpu) {
        GpuSupport::Exact
    } else if fit.targets.iter().any(loads) {
        GpuSupport::Compatible
    } else {
        GpuSupport::None
    }
}

/// Lower is better. Ties go to the earlier candidate.
fn rank(required: &Requirements, candidate: &Candidate, fit: &Fit) -> impl Ord + use<> {
    let tier = match (fit.driver, required.compatibility) {
        (DriverFit::NewerMinor, Compatibility::Minor) => DriverFit::Supported,
        (driver, _) => driver,
    };
    let Release { major, minor } = fit.release;
    // With no driver and no pin to go by, the oldest minor of a major runs on the most drivers.
    let prefers_oldest = required.driver.is_none() && required.version.is_none();
    let minor = if prefers_oldest { i64::from(minor) } else { -i64::from(minor) };
    // For the same reason Orin gets CUDA 12, which all but its newest JetPack need.
    let is_for_orin = required.platform == Platform::LinuxTegra
        && required.archs.named().contains(&Capability::ORIN);
    let is_risky = prefers_oldest
        && (is_for_orin && major >= 13 || fit.unserved_boards(required.platform).next().is_some());
    let managed =
        (!candidate.is_local()).then_some((is_risky, Reverse(major), minor, !candidate.has_core));
    (tier, managed)
}
