//! Why a candidate lost.

use std::fmt;

use cuda_platform_core::{Capability, Release};

use crate::host_compiler::Rejections;
use crate::inputs::archs::Untargetable;
use crate::inputs::request::CrateLimit;
use crate::inputs::settings::{Channel, Pin, ToolkitSource};
use crate::managed::installer::Unavailable;
use crate::managed::packages::NotPackaged;
use crate::managed::supplement::Unobtainable;
use crate::toolkit::Defect;

/// It displays as the end of a sentence whose subject is the candidate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    /// It does not match the `version` setting.
    Version(Pin),
    /// The `version` setting names a patch, and its own is not known.
    UnknownPatch(Pin),
    /// A crate of the build does not support it.
    CrateLimit(CrateLimit),
    /// The `source` setting rules it out.
    Source(ToolkitSource),
    /// The driver, of this release, cannot run what it builds.
    NewerThanDriver(Release),
    /// The GPU would get only PTX, which this older driver cannot read.
    NeedsCubin(Capability, Release),
    /// It cannot compile for an architecture that is asked for.
    Untargetable(Untargetable),
    /// It is on the disk, and is broken or lacks something that was asked for.
    Defect(Defect),
    /// The channel does not have all that the build needs of it.
    NotPackaged(Channel, NotPackaged),
    /// It would have to be downloaded, and cannot be.
    Unavailable(Unavailable),
    /// It lacks a component that would usually be installed beside it.
    Unobtainable(Unobtainable),
    /// No host compiler works with its nvcc.
    HostCompiler(Rejections),
    /// The package client failed, with this message.
    Install(String),
    /// Two installs from its channel have failed, so no third is tried.
    ChannelFailedTwice,
    /// Two other toolkits have failed when tried, so no third is.
    TwoToolkitsFailed,
    /// A toolkit that fits is on this machine already.
    LocalFirst,
    /// Another candidate fits better.
    Outranked,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Version(pin) => write!(f, "does not match version {pin}"),
            Self::UnknownPatch(pin) => write!(f, "does not record its patch, so may not be {pin}"),
            Self::CrateLimit(limit) => limit.fmt(f),
            Self::Source(source) => write!(f, "not allowed, as `source` is {source}"),
            Self::NewerThanDriver(driver) => write!(f, "newer than the driver ({driver})"),
            Self::NeedsCubin(gpu, driver) => {
                write!(f, "gives {gpu} only PTX, which a {driver} driver cannot read")
            }
            Self::Untargetable(what) => what.fmt(f),
            Self::Defect(defect) => defect.fmt(f),
            Self::NotPackaged(channel, what) => write!(f, "{channel} {what}"),
            Self::Unavailable(why) => why.fmt(f),
            Self::Unobtainable(what) => what.fmt(f),
            Self::HostCompiler(rejections) => rejections.fmt(f),
            Self::Install(why) => f.write_str(why),
            Self::ChannelFailedTwice => f.write_str("not tried, as this channel failed twice"),
            Self::TwoToolkitsFailed => {
                f.write_str("not tried, as two managed toolkits did not work here")
            }
            Self::LocalFirst => f.write_str("fits, but a local toolkit comes first"),
            Self::Outranked => f.write_str("fits, but is not the first choice"),
        }
    }
}
