//! Turns a list of architectures into the code that one toolkit will build.

use std::fmt;

use cuda_platform_core::platform::Platform;
use cuda_platform_core::{Arch, Capability, Code, Release, Suffix};

use super::{Archs, Item, Target};

/// The architectures that a toolkit can target.
#[derive(Clone, Copy, Debug)]
pub struct ArchSupport<'a> {
    /// The toolkit's release.
    pub release: Release,
    /// Sorted.
    pub capabilities: &'a [Capability],
    /// The platform that the code is for.
    pub platform: Platform,
}

/// Something that a toolkit cannot target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Untargetable {
    Arch(Arch, Release),
    Family(&'static str),
    /// `sm_100` and `sm_100f` together, which nvcc refuses.
    Clash(Capability),
    /// nvcc can target this Jetson, but the toolkit's libraries do not run on it.
    Board(Capability),
}

impl fmt::Display for Untargetable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (arch, release) = match self {
            Self::Family(name) => return write!(f, "cannot target {name}"),
            Self::Clash(gpu) => return write!(f, "cannot build both {gpu} and {gpu}f"),
            Self::Board(gpu) => {
                return write!(f, "its libraries do not run on a Jetson with {gpu}");
            }
            Self::Arch(arch, release) => (*arch, *release),
        };
        write!(f, "cannot target sm_{arch}")?;
        match (arch.capability.lifetime(), first_with_suffix(arch)) {
            (_, None) => write!(f, " (there is no such suffix)"),
            (Some((_, Some(dropped))), _) if dropped <= release => {
                write!(f, " (dropped in {dropped})")
            }
            (Some((first, _)), Some(suffix)) if release < first.max(suffix) => {
                write!(f, " (added in {})", first.max(suffix))
            }
            _ => Ok(()),
        }
    }
}

/// The first release that knows the suffix of `arch`; `None` if that capability never has it.
fn first_with_suffix(arch: Arch) -> Option<Release> {
    match arch.suffix {
        None => Some(Release::new(0, 0)),
        Some(Suffix::Family) => (arch.capability.major >= 10).then_some(Release::new(12, 9)),
        Some(_) => (arch.capability.major >= 9).then_some(Release::new(12, 0)),
    }
}

impl ArchSupport<'_> {
    /// Whether the toolkit can compile for `arch`, suffix included.
    pub fn targets(&self, arch: Arch) -> bool {
        self.capabilities.contains(&arch.capability)
            && first_with_suffix(arch).is_some_and(|first| first <= self.release)
    }

    /// The code of this toolkit that serves `gpu` best, if any runs on it.
    pub fn best_for(&self, gpu: Capability) -> Option<Code> {
        Code::best_for(gpu, self.capabilities)
    }

    /// The GPUs that exist for the platform.
    fn on_platform(&self) -> Vec<Capability> {
        let fits = |gpu: &Capability| match self.platform {
            Platform::LinuxTegra => gpu.is_tegra(),
            Platform::LinuxSbsa => true,
            _ => !gpu.is_tegra(),
        };
        let served = |gpu: &Capability| self.platform.serves(*gpu, self.release);
        self.capabilities.iter().copied().filter(fits).filter(served).collect()
    }

    /// The fewest capabilities whose cubins run on every GPU of the platform, from the major `from`
    /// on.
    fn one_per_family(&self, from: u32) -> Vec<Capability> {
        let mut kept: Vec<Capability> = Vec::new();
        for gpu in self.on_platform().into_iter().filter(|gpu| gpu.major >= from) {
            if !kept.iter().any(|kept| Code::Cubin((*kept).into()).runs_on(gpu)) {
                kept.push(gpu);
            }
        }
        kept
    }
}

/// A cubin for each capability, and PTX of the last for future GPUs.
fn cubins_and_ptx(capabilities: &[Capability]) -> Vec<Code> {
    let cubins = capabilities.iter().map(|c| Code::Cubin((*c).into()));
    cubins.chain(capabilities.last().map(|c| Code::Ptx((*c).into()))).collect()
}

impl Archs {
    /// The code to build, in order. `native` leaves out any of `gpus` that the toolkit cannot
    /// reach.
    pub fn resolve(
        &self,
        toolkit: ArchSupport<'_>,
        gpus: &[Capability],
    ) -> Result<Vec<Target>, Untargetable> {
        // Before Pascal there are no half-precision operations and no `atomicAdd` on doubles, so
        // much everyday code would not compile.
        const PORTABLE_FROM: u32 = 6;
        let mut targets = Vec::new();
        for item in &self.0 {
            let codes = match *item {
                Item::Native if !gpus.is_empty() => {
                    let mut codes: Vec<Code> =
                        gpus.iter().filter_map(|gpu| toolkit.best_for(*gpu)).collect();
                    codes.extend(codes.iter().map(|code| code.arch()).max().map(Code::Ptx));
                    codes
                }
                Item::Native | Item::Portable => {
                    cubins_and_ptx(&toolkit.one_per_family(PORTABLE_FROM))
                }
                Item::AllMajor => cubins_and_ptx(&toolkit.one_per_family(0)),
                Item::All => cubins_and_ptx(&toolkit.on_platform()),
                Item::Family { name, members, ptx } => {
                    let members = members.iter().copied().map(Capability::from_sm);
                    let known: Vec<Capability> =
                        members.filter(|c| toolkit.capabilities.contains(c)).collect();
                    if known.is_empty() {
                        return Err(Untargetable::Family(name));
                    }
                    cubins_and_ptx(&known)
                        .into_iter()
                        .filter(|code| ptx || code.is_cubin())
                        .collect()
                }
                Item::One(target) => {
                    if let Some(arch) = [target.code.arch(), target.via]
                        .into_iter()
                        .find(|arch| !toolkit.targets(*arch))
                    {
                        return Err(Untargetable::Arch(arch, toolkit.release));
                    }
                    targets.push(target);
                    continue;
                }
            };
            targets.extend(codes.into_iter().map(Target::from));
        }
        targets.sort();
        // Of `86` and `86(80)`, the one with the newer virtual architecture is kept.
        targets.reverse();
        targets.dedup_by_key(|target| target.code);
        targets.reverse();
        let has = |arch: Arch| targets.iter().any(|target| target.code == Code::Cubin(arch));
        let clash = toolkit.capabilities.iter().find(|&&capability| {
            has(capability.into()) && has(Arch { capability, suffix: Some(Suffix::Family) })
        });
        clash.map_or(Ok(()), |gpu| Err(Untargetable::Clash(*gpu)))?;
        Ok(targets)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolved(text: &str, release: &str, platform: Platform, gpus: &[u32]) -> String {
        let release = release.parse().unwrap();
        let toolkit =
            ArchSupport { release, capabilities: &Capability::targeted_by(release), platform };
        let gpus: Vec<Capability> = gpus.iter().copied().map(Capability::from_sm).collect();
        match text.parse::<Archs>().map(|archs| archs.resolve(toolkit, &gpus)) {
            Ok(Ok(targets)) => cuda_platform_core::list(targets),
            Ok(Err(unreachable)) => unreachable.to_string(),
            Err(message) => message,
        }
    }

    #[test]
    fn each_spelling_keeps_its_meaning() {
        for (text, expected) in [
            ("86", "sm_86, compute_86"),
            ("8.6", "sm_86"),
            ("SM_86", "sm_86"),
            ("compute_86", "compute_86"),
            ("8.6+PTX", "sm_86, compute_86"),
            ("86-real;90-virtual", "sm_86, compute_90"),
            ("86(80) (75)", "86(80), compute_75"),
            (
                "90a;100f;12.0;8.6+PTX;120-real",
                "sm_86, sm_90a, sm_100f, sm_120, compute_86, compute_90a, compute_100f",
            ),
            ("Ampere, ada", "sm_80, sm_86, sm_89, compute_86, compute_89"),
            ("portable", "sm_75, sm_80, sm_90, sm_100, sm_120, compute_120"),
            ("70", "cannot target sm_70 (dropped in 13.0)"),
            ("107", "cannot target sm_107 (added in 13.4)"),
            ("80a", "cannot target sm_80a (there is no such suffix)"),
            ("volta", "cannot target volta"),
            ("100 100f", "cannot build both sm_100 and sm_100f"),
            ("101(100f)", "`101(100f)` is not an architecture"),
            ("103(101f)", "`103(101f)` is not an architecture"),
            ("80(86)", "`80(86)` is not an architecture"),
            ("8.10", "`8.10` is not an architecture"),
            (" ,", "the list is empty"),
        ] {
            assert_eq!(resolved(text, "13.0", Platform::LinuxX86_64, &[]), expected, "{text}");
        }
    }

    #[test]
    fn native_serves_each_gpu_as_well_as_the_toolkit_can() {
        let native = |release, gpus| resolved("auto", release, Platform::LinuxX86_64, gpus);
        assert_eq!(native("13.0", &[89, 75]), "sm_75, sm_89, compute_89");
        assert_eq!(native("13.0", &[107]), "sm_103, compute_103");
        assert_eq!(native("12.4", &[120]), "compute_90");
    }

    #[test]
    fn jetson_gets_cubins_of_its_own() {
        assert_eq!(
            resolved("portable", "12.6", Platform::LinuxTegra, &[]),
            "sm_62, sm_72, sm_87, compute_87"
        );
    }
}
