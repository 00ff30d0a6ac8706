//! The code that each source is built as, and the check that it will load.

use cuda_platform_core::{Arch, Capability, Code, list};
use cuda_platform_select::{ArchSupport, Archs, Selection, Target};

use super::format::Format;
use super::sources::SourceFile;
use crate::kernels::describe::{Description, bad_input};
use crate::{Error, ErrorKind, Result, Toolkit};

/// The build's targets, narrowed by the crate's `archs`, `exclude_archs` and `min_arch` calls.
pub struct ArchLimits<'a> {
    selection: &'a Selection,
    targets: Vec<Target>,
    /// The GPUs that the kernels must load on.
    gpus: Vec<Capability>,
    minimums: Vec<(&'a str, Capability)>,
    excluded: Vec<Capability>,
}

fn arch_support(toolkit: &Toolkit) -> ArchSupport<'_> {
    ArchSupport {
        release: toolkit.release(),
        capabilities: toolkit.capabilities(),
        platform: toolkit.layout().platform,
    }
}

fn parse(method: &str, text: &str) -> Result<Archs> {
    text.parse().map_err(|why| {
        bad_input(format!("`{method}` cannot use its argument: {why}"), "write it like \"80, 90a\"")
    })
}

impl<'a> ArchLimits<'a> {
    pub fn new(selection: &'a Selection, description: &'a Description) -> Result<Self> {
        let (mut targets, mut gpus) = (selection.targets.clone(), selection.target_gpus.clone());
        let archs = description.archs.as_ref().map(|text| parse("archs", text)).transpose()?;
        if let (Some(archs), Some(toolkit)) = (archs, &selection.toolkit) {
            targets = archs.resolve(arch_support(toolkit), &gpus).map_err(|why| {
                let message =
                    format!("CUDA {} {why}, which the build script asks for", toolkit.version());
                Error::new(ErrorKind::Unsupported, message)
                    .hint("set CUDA_PLATFORM_VERSION to a release that can")
            })?;
            gpus.retain(|gpu| targets.iter().any(|target| target.code.runs_on(*gpu)));
        }
        let mut excluded = Vec::new();
        for text in &description.excluded_archs {
            let archs = parse("exclude_archs", text)?;
            if !archs.is_explicit() {
                return Err(bad_input(
                    format!("`exclude_archs` cannot use {text:?}"),
                    "name architectures or families",
                ));
            }
            excluded.extend(archs.named());
            targets.retain(|target| !excluded.contains(&target.code.arch().capability));
            gpus.retain(|gpu| !excluded.contains(gpu));
        }
        let minimum = |(pattern, text): &'a (String, String)| match text.trim().parse() {
            Ok(Arch { capability, suffix: None }) => Ok((pattern.as_str(), capability)),
            _ => Err(bad_input(
                format!("`min_arch` cannot use {text:?}"),
                "write it like \"80\"; for a suffix use `archs`",
            )),
        };
        let minimums = description.minimums.iter().map(minimum).collect::<Result<_>>()?;
        Ok(Self { selection, targets, gpus, minimums, excluded })
    }

    /// The patterns of `min_arch` that match none of `sources`.
    pub fn unmatched_patterns(&self, sources: &[SourceFile]) -> impl Iterator<Item = &str> {
        self.minimums
            .iter()
            .map(|entry| entry.0)
            .filter(|pattern| !sources.iter().any(|source| source.matches(pattern)))
    }

    fn minimum(&self, source: &SourceFile) -> Option<Capability> {
        self.minimums.iter().filter(|entry| source.matches(entry.0)).map(|entry| entry.1).max()
    }

    /// Whether `min_arch` and `exclude_archs` leave `source` to be built for `gpu`.
    pub fn allows(&self, source: &SourceFile, gpu: Capability) -> bool {
        self.minimum(source) <= Some(gpu) && !self.excluded.contains(&gpu)
    }

    /// The oldest of the toolkit's architectures that the limits allow `source`.
    pub fn oldest_allowed(&self, source: &SourceFile) -> Option<Arch> {
        let known = self.selection.toolkit.as_ref()?.capabilities();
        let allowed = known.iter().filter(|gpu| self.allows(source, **gpu));
        allowed.min().map(|capability| (*capability).into())
    }

    /// What `source` is built as, in order.
    pub fn targets(&self, source: &SourceFile, format: Format) -> Result<Vec<Target>> {
        let Some(toolkit) = &self.selection.toolkit else { return Ok(Vec::new()) };
        let all = match self.minimum(source) {
            Some(minimum) => {
                from_minimum(&self.targets, minimum, &self.gpus, arch_support(toolkit))
            }
            None => self.targets.clone(),
        };
        match format {
            Format::Fatbin => Ok(all),
            Format::Ptx => Ok(Vec::from_iter(
                all.iter().map(|target| target.via).min().map(|via| Code::Ptx(via).into()),
            )),
            Format::Cubin
                if !all.is_empty() && !all.iter().any(|target| target.code.is_cubin()) =>
            {
                let message = format!(
                    "`cubin()` has nothing to build: the architectures are only {}",
                    list(all)
                );
                Err(Error::new(ErrorKind::Unsupported, message).hint(
                    "use `fatbin()`, or add machine code such as sm_90 to CUDA_PLATFORM_ARCHS",
                ))
            }
            Format::Cubin => Ok(all.into_iter().filter(|target| target.code.is_cubin()).collect()),
        }
    }

    /// Fails if `source`, built as `targets`, would not load somewhere that the build is for.
    pub fn check(&self, source: &SourceFile, targets: &[Target], format: Format) -> Result<()> {
        let Some(toolkit) = self.selection.toolkit.as_ref().filter(|_| !targets.is_empty()) else {
            return Ok(());
        };
        let (release, driver) = (toolkit.release(), self.selection.target_driver);
        let codes = || targets.iter().map(|target| target.code);
        let minimum = self.minimum(source);
        let mut gpus =
            self.gpus.iter().copied().filter(|gpu| minimum.is_none_or(|minimum| minimum <= *gpu));
        let unserved = gpus.find(|gpu| !codes().any(|code| code.loads(*gpu, release, driver)));
        let needs_ptx = match unserved {
            Some(gpu) => codes().any(|code| code.runs_on(gpu)),
            None => !codes().any(Code::is_cubin),
        };
        let on = unserved.map_or(String::new(), |gpu| format!(" on {gpu}"));
        let add = unserved.map_or("machine code for each GPU".to_owned(), |gpu| gpu.to_string());
        let (why, hint) = match driver {
            Some(driver) if needs_ptx && driver < release => {
                let fix = if format == Format::Ptx {
                    "call `fatbin()` in place of `ptx()`".to_owned()
                } else {
                    format!("add {add} to CUDA_PLATFORM_ARCHS")
                };
                (
                    format!("driver {driver} cannot read the PTX of CUDA {release}"),
                    format!(
                        "{fix}, set CUDA_PLATFORM_VERSION=\"<={driver}\", or update the driver"
                    ),
                )
            }
            _ if unserved.is_some() => (
                "none of that code runs there".to_owned(),
                format!(
                    "add {add} to CUDA_PLATFORM_ARCHS, or call `fatbin()`, which holds every \
                     architecture"
                ),
            ),
            _ => return Ok(()),
        };
        let message = format!("kernels built as {} would not load{on}: {why}", list(codes()));
        Err(Error::new(ErrorKind::Unsupported, message).hint(hint))
    }
}

/// The targets from `minimum` on. Where older code was to serve GPUs that meet the minimum, as
/// `sm_80` serves 8.9, code for the minimum itself takes its place.
fn from_minimum(
    targets: &[Target],
    minimum: Capability,
    gpus: &[Capability],
    toolkit: ArchSupport<'_>,
) -> Vec<Target> {
    let (mut kept, dropped): (Vec<Target>, Vec<Target>) =
        targets.iter().partition(|target| minimum <= target.code.arch().capability);
    for target in kept.iter_mut().filter(|target| target.via.capability < minimum) {
        target.via = target.code.arch();
    }
    for old in
        dropped.iter().filter(|old| old.code.runs_on(minimum) && toolkit.targets(minimum.into()))
    {
        let new = if old.code.is_cubin() {
            Code::Cubin(minimum.into())
        } else {
            Code::Ptx(minimum.into())
        };
        let lacks = |gpu: &Capability| {
            new.runs_on(*gpu) && !kept.iter().any(|target| target.code.runs_on(*gpu))
        };
        if if gpus.is_empty() {
            !kept.is_empty() && lacks(&minimum)
        } else {
            gpus.iter().any(lacks)
        } {
            kept.push(new.into());
        }
    }
    kept.sort();
    kept
}

#[cfg(test)]
mod tests {
    use cuda_platform_core::Release;
    use cuda_platform_core::platform::Platform;

    use super::*;

    #[test]
    fn a_minimum_keeps_serving_the_gpus_that_meet_it() {
        let release = Release::new(13, 0);
        let toolkit = ArchSupport {
            release,
            capabilities: &Capability::targeted_by(release),
            platform: Platform::LinuxX86_64,
        };
        for (archs, minimum, gpus, expected) in [
            ("portable", 89, &[][..], "sm_89, sm_90, sm_100, sm_120, compute_120"),
            ("portable", 90, &[], "sm_90, sm_100, sm_120, compute_120"),
            ("75", 80, &[75], ""),
            ("75", 80, &[], ""),
            ("compute_75", 80, &[90], "compute_80"),
            ("86(75)", 80, &[86], "sm_86"),
        ] {
            let gpus: Vec<Capability> = gpus.iter().copied().map(Capability::from_sm).collect();
            let targets = archs.parse::<Archs>().unwrap().resolve(toolkit, &gpus).unwrap();
            assert_eq!(
                list(from_minimum(&targets, Capability::from_sm(minimum), &gpus, toolkit)),
                expected,
                "{archs}"
            );
        }
    }
}
