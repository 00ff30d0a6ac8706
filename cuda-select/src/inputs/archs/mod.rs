//! The architectures that a user asks for, and the code that they stand for with one toolkit.

mod expand;
mod parse;

use std::fmt;
use std::str::FromStr;

use cuda_platform_core::{Arch, Capability, Code};
use serde::{Deserialize, Serialize};

pub use expand::{ArchSupport, Untargetable};

/// A list of architectures, as the `archs` setting gives it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Archs(Vec<Item>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Item {
    Native,
    Portable,
    All,
    AllMajor,
    Family { name: &'static str, members: &'static [u32], ptx: bool },
    One(Target),
}

/// One piece of code to build. It displays as text that [`Archs`] parses back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Target {
    /// The machine code or PTX that is kept.
    pub code: Code,
    /// The virtual architecture that the source is compiled for: 80 in `86(80)`.
    pub via: Arch,
}

impl Target {
    /// The argument that makes nvcc build it.
    pub fn gencode(&self) -> String {
        format!("-gencode=arch=compute_{},code={}", self.via, self.code)
    }
}

impl From<Code> for Target {
    fn from(code: Code) -> Self {
        Self { code, via: code.arch() }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.via == self.code.arch() {
            self.code.fmt(f)
        } else {
            write!(f, "{}({})", self.code.arch(), self.via)
        }
    }
}

impl FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse::<Archs>()?.0[..] {
            [Item::One(target)] => Ok(target),
            _ => Err(format!("`{text}` is not one target")),
        }
    }
}

impl Archs {
    /// The default: the machine's GPUs, or the portable set where it has none.
    pub fn native() -> Self {
        Self(vec![Item::Native])
    }

    /// Whether the list depends on the machine's GPUs.
    pub fn is_native(&self) -> bool {
        self.0.contains(&Item::Native)
    }

    /// Whether the list names GPUs itself, so that the machine's are not the ones to serve.
    pub fn is_explicit(&self) -> bool {
        self.0.iter().all(|item| matches!(item, Item::One(_) | Item::Family { .. }))
    }

    /// Every capability that the list names, directly or by family.
    pub fn named(&self) -> Vec<Capability> {
        let of = |item: &Item| match item {
            Item::One(target) => vec![target.code.arch().capability],
            Item::Family { members, .. } => {
                members.iter().copied().map(Capability::from_sm).collect()
            }
            _ => Vec::new(),
        };
        self.0.iter().flat_map(of).collect()
    }

    /// Adds PTX for each architecture. The crates that read `CUDA_COMPUTE_CAP` build PTX, so there
    /// `8.6` means the same as `86`.
    pub fn with_ptx(mut self) -> Self {
        for item in self.0.clone() {
            if let Item::One(target) = item {
                self.0.push(Item::One(Code::Ptx(target.via).into()));
            }
        }
        self
    }
}
