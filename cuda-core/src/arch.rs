//! GPUs, the architectures that code is built for, and which runs on which.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use crate::version::number;
use crate::{ParseError, Release};

/// A GPU's compute capability. It displays as `sm_86`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Capability {
    /// 8 in 8.6.
    pub major: u32,
    /// 6 in 8.6.
    pub minor: u32,
}

/// Each known capability, with the first release that targets it and the first that no longer does.
const LIFETIMES: &[(u32, Release, Option<Release>)] = {
    const fn row(sm: u32, major: u32, minor: u32, dropped: u32) -> (u32, Release, Option<Release>) {
        let dropped = if dropped == 0 { None } else { Some(Release::new(dropped, 0)) };
        (sm, Release::new(major, minor), dropped)
    }
    &[
        row(30, 4, 2, 11),
        row(32, 6, 0, 11),
        row(35, 5, 0, 12),
        row(37, 6, 5, 12),
        row(50, 6, 0, 13),
        row(52, 7, 0, 13),
        row(53, 7, 5, 13),
        row(60, 8, 0, 13),
        row(61, 8, 0, 13),
        row(62, 8, 0, 13),
        row(70, 9, 0, 13),
        row(72, 9, 2, 13),
        row(75, 10, 0, 0),
        row(80, 11, 0, 0),
        row(86, 11, 1, 0),
        row(87, 11, 4, 0),
        row(88, 13, 0, 0),
        row(89, 11, 8, 0),
        row(90, 11, 8, 0),
        row(100, 12, 8, 0),
        row(101, 12, 8, 13),
        row(103, 12, 9, 0),
        row(107, 13, 4, 0),
        row(110, 13, 0, 0),
        row(120, 12, 8, 0),
        row(121, 12, 9, 0),
    ]
};

impl Capability {
    /// The capability `major.minor`.
    pub const fn new(major: u32, minor: u32) -> Self {
        Self { major, minor }
    }

    /// The capability that nvcc writes as one number: 86 is 8.6 and 100 is 10.0.
    pub const fn from_sm(sm: u32) -> Self {
        Self::new(sm / 10, sm % 10)
    }

    /// Whether this is the GPU of a Jetson or DRIVE board.
    #[doc(hidden)]
    pub fn is_tegra(self) -> bool {
        [32, 53, 62, 72, 87, 88, 101, 110].map(Self::from_sm).contains(&self)
    }

    /// Jetson Orin.
    #[doc(hidden)]
    pub const ORIN: Self = Self::new(8, 7);

    /// The first release that targets this, and the one that dropped it; `None` for a GPU that is
    /// newer than our table.
    #[doc(hidden)]
    pub fn lifetime(self) -> Option<(Release, Option<Release>)> {
        let row = LIFETIMES.iter().find(|row| Self::from_sm(row.0) == self)?;
        Some((row.1, row.2))
    }

    /// The capabilities that `release` can compile for according to our table, sorted. Where nvcc
    /// is installed, its own list is used instead.
    #[doc(hidden)]
    pub fn targeted_by(release: Release) -> Vec<Self> {
        LIFETIMES
            .iter()
            .filter(|(_, first, dropped)| *first <= release && dropped.is_none_or(|d| release < d))
            .map(|row| Self::from_sm(row.0))
            .collect()
    }
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}", Arch::from(*self))
    }
}

/// The letter after an architecture's number. It enables more instructions, and the code then runs
/// on fewer GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Suffix {
    /// `f`: runs on the same major, from this minor on.
    Family,
    /// `a`: runs on exactly this capability.
    Specific,
}

/// What a compiler targets: a capability and an optional suffix. It displays as `90a`.
///
/// ```
/// # use cuda_platform_core::{Arch, Capability, Suffix};
/// let arch: Arch = "9.0a".parse()?;
/// assert_eq!((arch.capability, arch.suffix), (Capability::new(9, 0), Some(Suffix::Specific)));
/// # Ok::<(), cuda_platform_core::ParseError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Arch {
    /// The capability: 9.0 in `90a`.
    pub capability: Capability,
    /// The suffix, if any: `a` in `90a`.
    pub suffix: Option<Suffix>,
}

impl From<Capability> for Arch {
    fn from(capability: Capability) -> Self {
        Self { capability, suffix: None }
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match self.suffix {
            None => "",
            Some(Suffix::Family) => "f",
            Some(Suffix::Specific) => "a",
        };
        write!(f, "{}{}{suffix}", self.capability.major, self.capability.minor)
    }
}

impl FromStr for Arch {
    type Err = ParseError;

    /// Accepts `86`, `8.6` and `sm_86` in any letter case, each with an optional `a` or `f`.
    fn from_str(text: &str) -> Result<Self, ParseError> {
        let lower = text.to_ascii_lowercase();
        let bare = lower.strip_prefix("sm_").unwrap_or(&lower);
        let (digits, suffix) = match (bare.strip_suffix('a'), bare.strip_suffix('f')) {
            (Some(digits), _) => (digits, Some(Suffix::Specific)),
            (_, Some(digits)) => (digits, Some(Suffix::Family)),
            _ => (bare, None),
        };
        let capability = match digits.split_once('.') {
            Some((major, minor)) => {
                number(major).zip(number(minor)).map(|(a, b)| Capability::new(a, b))
            }
            None => number(digits).map(Capability::from_sm),
        };
        capability
            .filter(|c| (2..100).contains(&c.major) && c.minor < 10)
            .map(|capability| Self { capability, suffix })
            .ok_or_else(|| ParseError::new(text, "an architecture such as 86, 8.6, sm_86 or 90a"))
    }
}

/// One kind of compiled code. It displays as nvcc names it: `sm_86` or `compute_86`.
///
/// ```
/// # use cuda_platform_core::{Capability, Code};
/// let hopper = Capability::new(9, 0);
/// assert!("compute_80".parse::<Code>()?.runs_on(hopper));
/// assert!(!"sm_80".parse::<Code>()?.runs_on(hopper));
/// # Ok::<(), cuda_platform_core::ParseError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Code {
    /// Machine code, which loads at once.
    Cubin(Arch),
    /// PTX, which the driver compiles on loading if it is at least as new as the toolkit.
    Ptx(Arch),
}

impl Code {
    /// The architecture that the code was built for.
    pub const fn arch(self) -> Arch {
        match self {
            Self::Cubin(arch) | Self::Ptx(arch) => arch,
        }
    }

    /// Whether this is machine code.
    pub const fn is_cubin(self) -> bool {
        matches!(self, Self::Cubin(_))
    }

    /// Whether `gpu` can run the code, given a driver that can read it.
    pub fn runs_on(self, gpu: Capability) -> bool {
        let Arch { capability: built, suffix } = self.arch();
        // A Tegra part is a family of its own, whatever its number.
        let same_family = built.major == gpu.major
            && built.minor <= gpu.minor
            && !built.is_tegra()
            && !gpu.is_tegra();
        match (self, suffix) {
            _ if built == gpu => true,
            (_, Some(Suffix::Specific)) => false,
            (Self::Ptx(_), None) => built < gpu,
            (Self::Ptx(_), Some(Suffix::Family)) | (Self::Cubin(_), _) => same_family,
        }
    }

    /// The best code for `gpu` from a compiler that supports the sorted `targets`: a cubin for that
    /// GPU, else a cubin for an older one of its family, else PTX.
    #[doc(hidden)]
    pub fn best_for(gpu: Capability, targets: &[Capability]) -> Option<Self> {
        let usable =
            || targets.iter().rev().filter(|c| **c == gpu || !c.is_tegra()).map(|c| Arch::from(*c));
        usable().map(Self::Cubin).chain(usable().map(Self::Ptx)).find(|code| code.runs_on(gpu))
    }

    /// Whether code that `toolkit` built loads on `gpu` under `driver`.
    #[doc(hidden)]
    pub fn loads(self, gpu: Capability, toolkit: Release, driver: Option<Release>) -> bool {
        self.runs_on(gpu) && (self.is_cubin() || driver.is_none_or(|driver| toolkit <= driver))
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cubin(arch) => write!(f, "sm_{arch}"),
            Self::Ptx(arch) => write!(f, "compute_{arch}"),
        }
    }
}

impl FromStr for Code {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        match text.split_once('_') {
            Some(("sm", arch)) => arch.parse().map(Self::Cubin),
            Some(("compute", arch)) => arch.parse().map(Self::Ptx),
            _ => Err(ParseError::new(text, "a name such as sm_86 or compute_86")),
        }
    }
}

/// One GPU. It displays as `Tesla V100, sm_70`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Gpu {
    /// The name that the driver gives.
    pub name: Cow<'static, str>,
    /// Its compute capability.
    pub capability: Capability,
}

impl Gpu {
    #[doc(hidden)]
    pub const fn new(name: Cow<'static, str>, capability: Capability) -> Self {
        Self { name, capability }
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}", self.name, self.capability)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_reaches_the_gpus_that_nvidia_promises() {
        let gpus = [80, 86, 87, 90, 100, 101, 103, 120];
        for (code, expected) in [
            ("sm_80", &[80, 86][..]),
            ("sm_87", &[87]),
            ("compute_90", &[90, 100, 101, 103, 120]),
            ("compute_90a", &[90]),
            ("sm_100f", &[100, 103]),
            ("compute_100f", &[100, 103]),
            ("compute_101f", &[101]),
            ("sm_101f", &[101]),
            ("sm_100a", &[100]),
        ] {
            let parsed: Code = code.parse().unwrap();
            let reached: Vec<u32> =
                gpus.into_iter().filter(|&sm| parsed.runs_on(Capability::from_sm(sm))).collect();
            assert_eq!(reached, expected, "{code}");
            assert_eq!(parsed.to_string(), code);
        }
    }

    #[test]
    fn cuda_13_drops_volta() {
        let volta = Capability::new(7, 0);
        assert!(Capability::targeted_by(Release::new(12, 9)).contains(&volta));
        assert!(!Capability::targeted_by(Release::new(13, 0)).contains(&volta));
    }
}
