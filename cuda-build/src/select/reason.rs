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
    Version(Pin),
    UnknownPatch(Pin),
    CrateLimit(CrateLimit),
    Source(ToolkitSource),
    NewerThanDriver(Release),
    /// The GPU would get only PTX, which this older driver cannot read.
    NeedsCubin(Capability, Release),
    Untargetable(Untargetable),
    /// It is on the disk, and is broken or lacks something that was asked for.
    Defect(Defect),
    NotPackaged(Channel, NotPackaged),
    Unavailable(Unavailable),
    /// It lacks a component that would usually be installed beside it.
    Unobtainable(Unobtainable),
    HostCompiler(Rejections),
    /// The package client failed, with this message.
    Install(String),
    ChannelFailedTwice,
    TwoToolkitsFailed,
    LocalFirst,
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
