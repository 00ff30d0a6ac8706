//! The packages that can be installed, each pinned by its hash.
//!
//! `cargo xtask catalog` writes the files in `catalog/`, and a user's own file has the same form: a
//! heading such as `[pip linux-x86_64]`, then rows of seven fields. `docs/deployment.md` describes
//! the fields.

use std::path::Path;

use cuda_platform_core::platform::Platform;
use cuda_platform_core::{Component, Release, Version, digest};

use crate::inputs::request::Request;
use crate::inputs::settings::{Channel, file_text};
use crate::{Error, ErrorKind, Result};

/// One download.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Package {
    /// Where it is from.
    pub channel: Channel,
    /// What it runs on.
    pub platform: Platform,
    /// Its name in the channel.
    pub name: String,
    /// Its version, as the channel spells it.
    pub version: String,
    /// conda's build string, or the archive's path under the mirror.
    pub file: String,
    /// The bytes to download.
    pub size: u64,
    /// Comma-separated where several wheels fit the platform.
    pub sha256: String,
}

impl Package {
    /// The name of its directory in the store, which no other package has.
    pub fn folder_name(&self) -> String {
        let hash = if self.sha256.contains(',') {
            &digest::of_parts([&self.sha256])
        } else {
            &self.sha256
        };
        format!("{}-{}-{}", self.name, self.version, &hash[..16])
    }
}

/// The toolkit component, add-on library or tool that a package belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// A component of the toolkit of this version.
    Toolkit(Version, Component),
    /// An add-on library of this version, built for this CUDA major or for any.
    Addon(Version, Component, Option<u32>),
    /// The library that bindgen needs.
    Libclang,
    /// The managed host compiler, with its assembler and C library.
    Gcc,
}

/// The rows for the platforms of one build.
#[derive(Debug, Default)]
pub struct Catalog(Vec<(Part, Package)>);

fn built_in(platform: Platform) -> &'static [&'static str] {
    macro_rules! files {
        ($platform:literal: $($channel:literal),*) => {
            &[$(include_str!(concat!("../../catalog/", $channel, "-", $platform, ".tsv"))),*]
        };
    }
    match platform {
        Platform::LinuxX86_64 => files!("linux-x86_64": "pip", "conda", "nvidia"),
        Platform::LinuxSbsa => files!("linux-sbsa": "pip", "conda", "nvidia"),
        Platform::LinuxTegra => files!("linux-tegra": "nvidia"),
        Platform::WindowsX86_64 => files!("windows-x86_64": "pip", "conda", "nvidia"),
        Platform::LinuxPpc64le | Platform::WindowsArm64 => &[],
    }
}

impl Catalog {
    /// The rows for the target and the host of `request`.
    pub fn of(request: &Request<'_>) -> Result<Self> {
        let platforms = [request.platform, request.tool_platform()];
        Self::load(&platforms, request.settings.catalog.as_deref())
    }

    /// Our rows for `platforms`, with the rows in `user_file` in place of ours for the same part.
    pub fn load(platforms: &[Platform], user_file: Option<&Path>) -> Result<Self> {
        let mut rows = Vec::new();
        for platform in Platform::ALL {
            let serves_jetson =
                platform == Platform::LinuxSbsa && platforms.contains(&Platform::LinuxTegra);
            if platforms.contains(&platform) || serves_jetson {
                for text in built_in(platform) {
                    rows.extend(parse(text, Path::new("the built-in catalog"), |_| Ok(()))?);
                }
            }
        }
        if let Some(path) = user_file {
            let bytes = std::fs::read(path).map_err(|error| {
                Error::new(
                    ErrorKind::Setting,
                    format!("cannot read the catalog {}: {error}", path.display()),
                )
                .hint("set `catalog` to a file of catalog rows, or unset it")
                .caused_by(error)
            })?;
            let added = parse(&file_text(&bytes, path)?, path, validate)?;
            let key =
                |(part, package): &(Part, Package)| (*part, package.channel, package.platform);
            rows.retain(|row| added.iter().all(|new| key(new) != key(row)));
            rows.extend(added);
        }
        Ok(Self(rows))
    }

    /// The rows of `channel` that run on `platform`.
    pub fn rows(
        &self,
        channel: Channel,
        platform: Platform,
    ) -> impl Iterator<Item = &(Part, Package)> {
        self.0.iter().filter(move |(part, package)| {
            // From CUDA 13 on, Jetson uses the packages for Arm servers.
            let shared = || match part {
                Part::Toolkit(version, _) => version.release >= Release::new(13, 0),
                Part::Addon(_, _, major) => major.is_none_or(|major| major >= 13),
                Part::Libclang | Part::Gcc => true,
            };
            let for_jetson =
                (platform, package.platform) == (Platform::LinuxTegra, Platform::LinuxSbsa);
            package.channel == channel && (package.platform == platform || for_jetson && shared())
        })
    }

    /// The toolkits that `channel` has for `platform`, newest first.
    pub fn toolkits(&self, channel: Channel, platform: Platform) -> Vec<Version> {
        let version = |(part, _): &(Part, Package)| match part {
            Part::Toolkit(version, Component::Runtime) => Some(*version),
            _ => None,
        };
        let mut versions: Vec<Version> = self.rows(channel, platform).filter_map(version).collect();
        versions.sort_by_key(|version| std::cmp::Reverse(*version));
        versions.dedup();
        versions
    }
}

fn parse(
    text: &str,
    path: &Path,
    check: impl Fn(&Package) -> Result<(), String>,
) -> Result<Vec<(Part, Package)>> {
    let mut section = None;
    let mut rows = Vec::new();
    for (index, line) in text.lines().enumerate() {
        let line = line.trim();
        let parsed = if line.is_empty() || line.starts_with('#') {
            Ok(())
        } else if let Some(heading) = line.strip_prefix('[') {
            parse_heading(heading).map(|heading| section = Some(heading))
        } else {
            parse_row(line, section).and_then(|row| check(&row.1).map(|()| rows.push(row)))
        };
        parsed.map_err(|why| {
            Error::new(ErrorKind::Setting, format!("{}:{}: {why}", path.display(), index + 1)).hint(
                "under a heading such as `[nvidia linux-x86_64]`, a row is: release component \
                 package version file size sha256",
            )
        })?;
    }
    Ok(rows)
}

fn parse_heading(heading: &str) -> Result<(Channel, Platform), String> {
    let (channel, platform) = heading.trim_end_matches(']').split_once(' ').unwrap_or_default();
    let channel = Channel::ALL.into_iter().find(|known| known.to_string() == channel);
    let platform = Platform::ALL.into_iter().find(|known| known.to_string() == platform.trim());
    channel.zip(platform).ok_or_else(|| {
        format!("a heading names a channel and one of {}", cuda_platform_core::list(Platform::ALL))
    })
}

fn parse_row(line: &str, section: Option<(Channel, Platform)>) -> Result<(Part, Package), String> {
    let (channel, platform) = section.ok_or("a row comes before any heading")?;
    // Searching for one character is many times faster in the unoptimised code of a build script.
    let mut fields: Vec<&str> = line.split('\t').collect();
    if fields.len() != 7 {
        fields = line.split_ascii_whitespace().collect();
    }
    let [release, component, name, version, file, size, sha256] = fields[..] else {
        return Err(format!("the row has {} fields, not 7", fields.len()));
    };
    let text = |error: cuda_platform_core::ParseError| error.to_string();
    let part = if component == "libclang" {
        Part::Libclang
    } else if component == "gcc" {
        Part::Gcc
    } else {
        match component.parse::<Component>().map_err(text)? {
            library if library.row().addon.is_some() => {
                // An add-on may need other packages, which have versions of their own.
                let (release, version) = release.split_once('@').unwrap_or((release, version));
                let major = match (library.row().wheel, release) {
                    (None, "-") => None,
                    (None, _) => {
                        return Err(format!("the release of {library} is `-`, as it serves all"));
                    }
                    (Some(_), major) => Some(major.parse().map_err(|_| {
                        format!("the release of {library} is a CUDA major, such as 13")
                    })?),
                };
                Part::Addon(version.parse().map_err(text)?, library, major)
            }
            component => Part::Toolkit(release.parse().map_err(text)?, component),
        }
    };
    let size = size.parse().map_err(|_| "the size is not a number of bytes")?;
    let [name, version, file, sha256] = [name, version, file, sha256].map(str::to_owned);
    Ok((part, Package { channel, platform, name, version, file, size, sha256 }))
}

/// These fields become a client's arguments, URLs and folder names, so each must be a plain word.
fn validate(package: &Package) -> Result<(), String> {
    let is_word = |text: &str| {
        text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "._+-".contains(c))
    };
    let file_is_plain = match package.channel {
        Channel::Pip => package.file == "-",
        Channel::Conda => is_word(&package.file),
        Channel::Nvidia => package.file.split('/').all(is_word),
    };
    let is_hash = |hash: &str| {
        hash.len() == 64 && hash.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    };
    if !is_word(&package.name) || !is_word(&package.version) {
        Err("a package's name and version may hold only letters, digits and `._+-`".to_owned())
    } else if !file_is_plain {
        Err("the file is `-` for pip, a build string for conda, and a path without `..` for nvidia"
            .to_owned())
    } else if !package.sha256.split(',').all(is_hash) {
        Err("the sha256 is not 64 lower-case hexadecimal digits".to_owned())
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_rows_pass_the_checks_on_a_users() {
        let catalog = Catalog::load(&Platform::ALL, None).unwrap();
        for (_, package) in &catalog.0 {
            assert_eq!(validate(package), Ok(()), "{package:?}");
        }
        for platform in [Platform::LinuxX86_64, Platform::WindowsX86_64] {
            let releases =
                catalog.toolkits(Channel::Pip, platform).into_iter().map(|version| version.release);
            let expected = "13.5, 13.4, 13.3, 13.2, 13.1, 13.0, 12.9, 12.8, 12.6, 12.5, 12.4, \
                            12.3, 12.2, 12.1, 12.0, 11.8";
            assert_eq!(cuda_platform_core::list(releases), expected);
        }
    }

    #[test]
    fn jetson_shares_packages_with_arm_servers_from_13_on() {
        let catalog = Catalog::load(&[Platform::LinuxTegra], None).unwrap();
        for (part, package) in catalog.rows(Channel::Nvidia, Platform::LinuxTegra) {
            if let Part::Toolkit(version, _) = part {
                assert_eq!(
                    package.file.contains("linux-sbsa"),
                    version.release.major >= 13,
                    "{package:?}"
                );
            }
        }
        assert!(catalog.toolkits(Channel::Nvidia, Platform::LinuxTegra).len() > 5);
    }

    #[test]
    fn a_users_row_cannot_carry_an_option_or_a_path() {
        let hash = "0".repeat(64);
        for (row, expected) in [
            (
                format!("[pip linux-x86_64]\n14.0.0 runtime --index-url 1 - 1 {hash}"),
                "only letters",
            ),
            (
                format!("[nvidia linux-x86_64]\n14.0.0 runtime a 1 cuda/../../x.tar 1 {hash}"),
                "without `..`",
            ),
            ("[pip linux-x86_64]\n14.0.0 runtime a 1 - 1 abc".to_owned(), "64 lower-case"),
            ("14.0.0 runtime".to_owned(), "rows.tsv:1: a row comes before any heading"),
        ] {
            let error = parse(&row, Path::new("rows.tsv"), validate).unwrap_err();
            assert!(error.to_string().contains(expected), "{error}");
        }
    }
}
