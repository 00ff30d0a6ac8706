//! Why a toolkit has no host compiler.

use std::fmt;
use std::ops::Range;
use std::path::PathBuf;

use cuda_platform_core::Release;

use super::Family;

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
    /// nvcc ran on the test kernel, and reported this error.
    TestCompileFails {
        compiler: String,
        why: String,
    },
    TestCompileWritesNothing,
    /// The test compile could not be started.
    CannotTest(String),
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
            Self::CannotTest(why) => f.write_str(why),
        }
    }
}
