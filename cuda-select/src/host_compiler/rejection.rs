//! Why a toolkit has no host compiler.

use std::fmt;
use std::ops::Range;
use std::path::PathBuf;

use cuda_platform_core::Release;

use super::{Family, NoManagedGcc};
use crate::{Error, ErrorKind};

/// Why no compiler suits a toolkit: what is wrong with the first, and with those tried after it
/// where that says more than their versions do. It displays as a [`Rejection`] does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rejections {
    pub first: Rejection,
    later: Vec<Rejection>,
}

impl Rejections {
    pub(super) fn new(first: Rejection) -> Self {
        Self { first, later: Vec::new() }
    }

    pub(super) fn add(&mut self, rejection: Rejection) {
        let is_news = match &rejection {
            Rejection::Managed(why) => *why != NoManagedGcc::Platform,
            Rejection::Machine { .. } => true,
            other => other.is_from_test() && !self.failed_a_test(),
        };
        self.later.extend((is_news && rejection != self.first).then_some(rejection));
    }

    fn all(&self) -> impl Iterator<Item = &Rejection> {
        [&self.first].into_iter().chain(&self.later)
    }

    /// Whether a compiler that the toolkit accepts by its version could not compile with it.
    pub fn failed_a_test(&self) -> bool {
        self.all().any(Rejection::is_from_test)
    }

    /// Not if the fault is plainly nvcc's, or the machine's.
    pub(super) fn another_compiler_may_help(&self) -> bool {
        let is_nvccs = |it: &Rejection| {
            matches!(it, Rejection::TestCompileWritesNothing | Rejection::CannotTest(_))
        };
        !self.all().any(is_nvccs) && self.of_machine().is_none()
    }

    /// The fault of the machine that stopped a test compile, if one did.
    pub fn of_machine(&self) -> Option<Error> {
        self.all().find_map(|rejection| match rejection {
            Rejection::Machine { why, hint } => Some(Error::new(ErrorKind::Io, why).hint(*hint)),
            _ => None,
        })
    }

    /// Why the managed compiler could not step in, if it was asked to.
    pub fn of_managed(&self) -> Option<&NoManagedGcc> {
        self.all().find_map(|rejection| match rejection {
            Rejection::Managed(why) => Some(why),
            _ => None,
        })
    }
}

impl fmt::Display for Rejections {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.all().map(Rejection::to_string)).join("; "))
    }
}

/// It displays as the end of a sentence whose subject is the toolkit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rejection {
    NotFound(PathBuf),
    /// The `cc` crate knows of no compiler for the target.
    NoneForTarget {
        target: String,
        why: String,
    },
    DoesNotRun {
        path: PathBuf,
        why: String,
    },
    UnknownFamily(PathBuf),
    TooNew {
        family: Family,
        newest: u32,
        found: u32,
    },
    /// Both are values of `_MSC_VER`.
    MsvcOutOfRange {
        accepted: Range<u32>,
        found: u32,
    },
    GlibcClash(Release),
    /// nvcc ran on the test file, and reported this error.
    TestCompileFails {
        compiler: String,
        why: String,
    },
    TestCompileWritesNothing,
    /// The test compile could not be started.
    CannotTest(String),
    /// No toolkit and no compiler would have passed it.
    Machine {
        why: String,
        hint: &'static str,
    },
    Managed(NoManagedGcc),
}

impl Rejection {
    fn is_from_test(&self) -> bool {
        matches!(
            self,
            Self::GlibcClash(_)
                | Self::TestCompileFails { .. }
                | Self::TestCompileWritesNothing
                | Self::CannotTest(_)
        )
    }
}

impl From<NoManagedGcc> for Rejection {
    fn from(why: NoManagedGcc) -> Self {
        Self::Managed(why)
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotFound(name) => {
                write!(f, "needs a C++ compiler, and `{}` was not found", name.display())
            }
            Self::NoneForTarget { target, why } => {
                write!(f, "needs a C++ compiler for {target}: {why}")
            }
            Self::DoesNotRun { path, why } => write!(f, "{} does not work: {why}", path.display()),
            Self::UnknownFamily(path) => write!(f, "{} is not gcc, clang or MSVC", path.display()),
            Self::TooNew { family, newest, found } => {
                write!(f, "needs {family} {newest} or older, not {found}")
            }
            Self::MsvcOutOfRange { accepted, found } => {
                let (oldest, newest) = (accepted.start, accepted.end.saturating_sub(1));
                write!(f, "needs MSVC {oldest} to {newest}, not {found}")
            }
            Self::GlibcClash(glibc) => {
                write!(f, "its math headers clash with those of glibc {glibc}")
            }
            Self::TestCompileFails { compiler, why } => {
                write!(f, "a test compile with {compiler} fails: {why}")
            }
            Self::TestCompileWritesNothing => {
                f.write_str("its nvcc ends without an error but writes nothing")
            }
            Self::CannotTest(why) | Self::Machine { why, .. } => f.write_str(why),
            Self::Managed(why) => why.fmt(f),
        }
    }
}
