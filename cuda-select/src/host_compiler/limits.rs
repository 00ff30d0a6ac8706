//! The host compilers that a toolkit accepts.

use std::ops::Range;

use cuda_platform_core::Release;

use super::flags::NO_VERSION_CHECK;
use super::{Family, HostCompiler, Rejection};

/// `None` stands for no known limit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    /// The newest major release of gcc that nvcc accepts.
    pub gcc: Option<u32>,
    /// The newest major release of clang that nvcc accepts.
    pub clang: Option<u32>,
    /// Values of `_MSC_VER`.
    pub msvc: Option<Range<u32>>,
    /// The first glibc whose math functions clash with the toolkit's.
    pub clashing_glibc: Option<Release>,
}

/// From each release on: the newest gcc, the newest clang, and the range of `_MSC_VER`.
const TABLE: &[(Release, u32, u32, Range<u32>)] = &[
    (Release::new(10, 0), 8, 8, 1700..1930),
    (Release::new(11, 0), 9, 9, 1700..1930),
    (Release::new(11, 1), 10, 10, 1700..1930),
    (Release::new(11, 2), 10, 11, 1910..1930),
    (Release::new(11, 4), 11, 12, 1910..1930),
    (Release::new(11, 6), 11, 12, 1910..1940),
    (Release::new(11, 7), 11, 13, 1910..1940),
    (Release::new(11, 8), 11, 14, 1910..1940),
    (Release::new(12, 0), 12, 14, 1910..1940),
    (Release::new(12, 1), 12, 15, 1910..1940),
    (Release::new(12, 2), 12, 16, 1910..1940),
    (Release::new(12, 4), 13, 17, 1910..1950),
    (Release::new(12, 6), 13, 18, 1910..1950),
    (Release::new(12, 8), 14, 19, 1910..1950),
    (Release::new(13, 0), 15, 20, 1920..1950),
    (Release::new(13, 1), 15, 21, 1920..1950),
    (Release::new(13, 2), 15, 21, 1920..1960),
    (Release::new(13, 4), 16, 22, 1920..1960),
];

/// The newest release that the table is known to hold for.
const TABLE_END: Release = Release::new(13, 5);

impl Limits {
    /// The limits of a release that is not installed, so that one which would fail is not
    /// downloaded.
    pub fn expected_of(release: Release) -> Self {
        let row = TABLE.iter().rfind(|row| row.0 <= release);
        let Some((_, gcc, clang, msvc)) = row.filter(|_| release <= TABLE_END) else {
            return Self::default();
        };
        let clashing_glibc = match (release.major, release.minor) {
            (..13, _) => Some(Release::new(2, 41)),
            (13, 0 | 1) => Some(Release::new(2, 42)),
            _ => None,
        };
        Self { gcc: Some(*gcc), clang: Some(*clang), msvc: Some(msvc.clone()), clashing_glibc }
    }

    /// Reads `crt/host_config.h`, where each limit is an `#if` followed by an `#error`.
    ///
    /// It says nothing of glibc, and distributions patch that clash, so the test compile decides
    /// it.
    pub fn parse(header: &str) -> Self {
        let mut limits = Self::default();
        let mut condition = "";
        for line in header.lines().map(str::trim_start).filter(|line| line.starts_with('#')) {
            let after = |operator: &str| {
                let rest = condition.split_once(operator)?.1.trim_start();
                rest.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u32>().ok()
            };
            if line.starts_with("#if") || line.starts_with("#elif") {
                condition = line;
            } else if line.contains("unsupported GNU version") {
                limits.gcc = after("__GNUC__ >");
            } else if line.contains("-- unsupported clang version") {
                limits.clang = after("__clang_major__ >=")
                    .and_then(|first_refused| first_refused.checked_sub(1));
            } else if line.starts_with("#error")
                && line.contains("unsupported Microsoft Visual Studio")
            {
                limits.msvc =
                    after("_MSC_VER <").zip(after("_MSC_VER >=")).map(|(from, to)| from..to);
            }
        }
        limits
    }

    /// Why the toolkit refuses `compiler`, if it does.
    pub fn rejection(&self, compiler: &HostCompiler) -> Option<Rejection> {
        if compiler.toolchain_flags.iter().any(|flag| flag == NO_VERSION_CHECK) {
            return None;
        }
        let (family, Release { major, minor }) = (compiler.family, compiler.version.release);
        let at_most = |newest: Option<u32>| {
            let newest = newest.filter(|newest| major > *newest)?;
            Some(Rejection::TooNew { family, newest, found: major })
        };
        let by_version = match family {
            Family::Gcc => at_most(self.gcc),
            Family::Clang => at_most(self.clang),
            Family::Msvc => {
                let found = major.saturating_mul(100).saturating_add(minor);
                let accepted = self.msvc.clone().filter(|range| !range.contains(&found));
                accepted.map(|accepted| Rejection::MsvcOutOfRange { accepted, found })
            }
        };
        let clash =
            compiler.glibc.filter(|glibc| self.clashing_glibc.is_some_and(|first| *glibc >= first));
        by_version.or(clash.map(Rejection::GlibcClash))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_limit_is_read_from_the_line_that_guards_its_own_error() {
        let header = "#if __GNUC__ > 15\n\n\
                      #error -- unsupported GNU version!\n\
                      #endif\n\
                      #if (__clang_major__ >= 20) || (__clang_major__ < 3)\n\
                      #error -- unsupported HOS clang version!\n\
                      #endif\n\
                      #if (__clang_major__ >= 23) || (__clang_major__ < 3)\n\
                      #error -- unsupported clang version!\n\
                      #endif\n\
                      #if _MSC_VER < 1920 || _MSC_VER >= 1960\n\
                      #error -- unsupported Microsoft Visual Studio version!\n";
        let expected =
            Limits { gcc: Some(15), clang: Some(22), msvc: Some(1920..1960), clashing_glibc: None };
        assert_eq!(Limits::parse(header), expected);
    }

    #[test]
    fn a_release_that_would_fail_is_known_before_it_is_downloaded() {
        let refusal = |release: &str, version: &str, glibc: &str| {
            let (version, glibc) = (version.parse().unwrap(), glibc.parse().ok());
            let gcc = HostCompiler {
                path: "g++".into(),
                family: Family::Gcc,
                version,
                glibc,
                env: vec![],
                identity: String::new(),
                toolchain_flags: vec![],
                code_flags: vec![],
                managed_dir: None,
            };
            Limits::expected_of(release.parse().unwrap()).rejection(&gcc).map(|why| why.to_string())
        };
        assert_eq!(refusal("12.9", "15.1", "2.36").unwrap(), "needs gcc 14 or older, not 15");
        assert!(refusal("13.1", "15.1", "2.42").unwrap().contains("glibc 2.42"));
        assert_eq!(refusal("13.2", "15.1", "2.42"), None);
        assert_eq!(refusal("14.0", "17.0", "2.50"), None);
    }
}
