//! Why a candidate lost.

use std::fmt;

use cuda_platform_core::{Capability, Release};

use crate::inputs::archs::Unreachable;
use crate::inputs::settings::{Pin, Provenance, Source};

/// It displays as the end of a sentence whose subject is the candidate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    Version(Pin),
    UnknownPatch(Pin),
    Source(Source),
    NewerThanDriver(Release),
    /// The GPU would get only PTX, which this older driver cannot read.
    NeedsCubin(Capability, Release),
    Unreachable(Unreachable),
    /// It is broken, or lacks something that was asked for.
    Incomplete(String),
    Offline(Provenance),
    NoClient(&'static str),
    HostCompiler(String),
    Install(String),
    /// Earlier failures showed that trying it would be in vain.
    NotTried(&'static str),
    LocalFirst,
    Outranked,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Version(pin) => write!(f, "does not match version {pin}"),
            Self::UnknownPatch(pin) => write!(f, "does not record its patch, so may not be {pin}"),
            Self::Source(source) => write!(f, "not allowed, as `source` is {source}"),
            Self::NewerThanDriver(driver) => write!(f, "newer than the driver ({driver})"),
            Self::NeedsCubin(gpu, driver) => {
                write!(f, "gives {gpu} only PTX, which a {driver} driver cannot read")
            }
            Self::Unreachable(unreachable) => unreachable.fmt(f),
            Self::Incomplete(why) | Self::HostCompiler(why) | Self::Install(why) => {
                f.write_str(why)
            }
            Self::Offline(Provenance::Variable(name)) => {
                write!(f, "not installed, and {name} is set")
            }
            Self::Offline(from) => write!(f, "not installed, and {from} sets `offline`"),
            Self::NoClient(missing) => f.write_str(missing),
            Self::NotTried(because) => write!(f, "not tried, as {because}"),
            Self::LocalFirst => f.write_str("fits, but a local toolkit comes first"),
            Self::Outranked => f.write_str("fits, but is not the first choice"),
        }
    }
}
