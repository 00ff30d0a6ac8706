//! The types of the settings' values. A parser's error says what is wrong with the text.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use cuda_platform_core::driver::Timeout;
use cuda_platform_core::{ParseError, Release, Version};
use semver::{Op, VersionReq};

use super::name::nearest;

/// The value of `host_compiler`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HostCompilerChoice {
    /// The gcc from the store.
    Managed,
    /// A program, a folder that holds one, or a launcher and a program.
    Program(PathBuf),
}

impl From<PathBuf> for HostCompilerChoice {
    fn from(name: PathBuf) -> Self {
        match name.as_os_str().eq_ignore_ascii_case("managed") {
            true => Self::Managed,
            false => Self::Program(name),
        }
    }
}

impl fmt::Display for HostCompilerChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Managed => f.write_str("managed"),
            Self::Program(name) => name.display().fmt(f),
        }
    }
}

/// The versions that a user allows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pin(VersionReq);

impl FromStr for Pin {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let quoted = text.escape_debug();
        let bare = text.trim().replace(['v', 'V'], "");
        let is_plain = |part: &str| part.trim().starts_with(|c: char| c.is_ascii_digit());
        if bare.contains(',') && bare.split(',').any(is_plain) {
            return Err(format!(
                "`{quoted}` could be a range or a list; give each part an operator such as `>=`"
            ));
        }
        // semver would take a bare `12.4` to allow 12.9 as well.
        let requirement = if is_plain(&bare) { format!("={bare}") } else { bare };
        requirement
            .parse()
            .map(Self)
            .map_err(|_| format!("`{quoted}` is not a version or a requirement"))
    }
}

impl fmt::Display for Pin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = self.0.to_string();
        f.write_str(if text.contains(',') { &text } else { text.trim_start_matches('=') })
    }
}

impl Pin {
    /// Whether `version` is allowed. One whose patch is unknown must be allowed with any patch.
    pub fn matches(&self, version: Version) -> bool {
        let Release { major, minor } = version.release;
        let allows = |patch: u32| {
            self.0.matches(&semver::Version::new(major.into(), minor.into(), patch.into()))
        };
        version.patch.map_or_else(|| allows(0) && allows(u32::MAX), allows)
    }

    /// What both this and `other` allow.
    pub fn and(&self, other: &Self) -> Self {
        Self(self.0.comparators.iter().chain(&other.0.comparators).cloned().collect())
    }

    /// The major that it names first.
    pub fn major(&self) -> Option<u32> {
        self.0.comparators.first()?.major.try_into().ok()
    }

    /// Whether only one release is allowed, so that the driver has no say in the choice.
    pub fn is_one_release(&self) -> bool {
        self.0.comparators.iter().any(|part| {
            matches!(part.op, Op::Exact | Op::Tilde | Op::Wildcard) && part.minor.is_some()
        })
    }
}

/// Where a toolkit may come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ToolkitSource {
    /// This machine, or else a download.
    Auto,
    /// Only this machine.
    Local,
    /// Only the store.
    Managed,
    /// Nowhere: the build has no CUDA.
    None,
    /// As `Local`, but where no toolkit fits the build goes on without CUDA.
    IfInstalled,
}

impl ToolkitSource {
    /// Every source.
    pub const ALL: [Self; 5] =
        [Self::Auto, Self::Local, Self::Managed, Self::None, Self::IfInstalled];

    /// Whether only a toolkit that is on this machine may be used.
    pub fn forbids_downloads(self) -> bool {
        matches!(self, Self::Local | Self::IfInstalled)
    }
}

impl fmt::Display for ToolkitSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["auto", "local", "managed", "none", "if-installed"][*self as usize])
    }
}

/// A way to get packages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Channel {
    /// NVIDIA's wheels.
    Pip,
    /// conda-forge's packages.
    Conda,
    /// NVIDIA's archives, or a mirror of them.
    Nvidia,
}

impl Channel {
    /// Every channel.
    pub const ALL: [Self; 3] = [Self::Pip, Self::Conda, Self::Nvidia];
}

impl fmt::Display for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["pip", "conda", "nvidia"][*self as usize])
    }
}

/// Whether a newer minor of the driver's major is a first choice or a last resort.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compatibility {
    /// A last resort.
    Strict,
    /// A first choice.
    Minor,
}

impl Compatibility {
    /// Both values.
    pub const ALL: [Self; 2] = [Self::Strict, Self::Minor];
}

impl fmt::Display for Compatibility {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["strict", "minor"][*self as usize])
    }
}

/// Where the `nvidia` channel's archives are. Neither `Display` nor `Debug` shows credentials.
#[derive(Clone, PartialEq, Eq)]
pub enum Mirror {
    /// A server.
    Url {
        /// Without credentials or a final slash.
        base: String,
        /// `user:password`, as it stood in the URL.
        user: Option<String>,
        /// A token, as it stood after `?`.
        query: Option<String>,
    },
    /// A folder with the server's layout.
    Folder(PathBuf),
}

impl Mirror {
    pub(super) fn new(
        text: &str,
        as_path: impl Fn() -> Result<PathBuf, String>,
    ) -> Result<Self, String> {
        let Some((scheme, rest)) = text.split_once("://") else {
            // The text is not quoted back: it may be a URL with a slip, and a password.
            let folder = as_path().ok().filter(|folder| !text.contains('@') || folder.is_dir());
            return folder
                .map(Self::Folder)
                .ok_or_else(|| "it is neither a URL nor an absolute path".to_owned());
        };
        let scheme = scheme.to_ascii_lowercase();
        if !["http", "https", "file"].contains(&scheme.as_str()) {
            return Err("its scheme is not http, https or file".to_owned());
        }
        if rest.contains(char::is_control) {
            return Err("it has a control character".to_owned());
        }
        let (user, rest) = if scheme == "file" { (None, rest) } else { split_credentials(rest) };
        let user = user.map(str::to_owned);
        let (rest, query) = rest
            .split_once('?')
            .map_or((rest, None), |(rest, query)| (rest, Some(query.to_owned())));
        Ok(Self::Url { base: format!("{scheme}://{}", rest.trim_end_matches('/')), user, query })
    }
}

/// Splits a URL without its scheme into its credentials and the rest. An `@` may also stand in a
/// path or a query, and people leave `@`, `/` and `?` in passwords unescaped.
fn split_credentials(url: &str) -> (Option<&str>, &str) {
    fn authority(text: &str) -> &str {
        text.split(['/', '?']).next().unwrap_or_default()
    }
    let is_host = |text: &str| {
        let is_port = |port: &str| port.parse::<u16>().is_ok();
        let name = text.rsplit_once(':').filter(|(_, port)| is_port(port)).map_or(text, |it| it.0);
        !name.contains('@') && (name.starts_with('[') || !name.contains(':'))
    };
    if is_host(authority(url)) {
        return (None, url);
    }
    // A single word between two `@` is more likely a part of the password than a host.
    let starts_host = |at: &usize| {
        let host = authority(&url[at + 1..]);
        is_host(host) && (host.contains(['.', ':']) || host == "localhost")
    };
    let at = url.match_indices('@').map(|(at, _)| at).find(starts_host).or_else(|| url.rfind('@'));
    at.map_or((None, url), |at| (Some(&url[..at]), &url[at + 1..]))
}

impl fmt::Display for Mirror {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Url { base, .. } => f.write_str(base),
            Self::Folder(folder) => folder.display().fmt(f),
        }
    }
}

impl fmt::Debug for Mirror {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

pub(super) fn word<T: fmt::Display + Copy>(text: &str, choices: &[T]) -> Result<T, String> {
    let lower = text.to_ascii_lowercase();
    choices.iter().copied().find(|choice| choice.to_string() == lower).ok_or_else(|| {
        let guess = nearest(&lower, choices).map(|near| format!("; did you mean `{near}`?"));
        format!("`{}` is not one of its values{}", text.escape_debug(), guess.unwrap_or_default())
    })
}

pub(super) fn switch(text: &str) -> Result<bool, String> {
    cuda_platform_core::parse_switch(text)
        .ok_or_else(|| format!("`{}` is neither yes nor no", text.escape_debug()))
}

pub(super) fn channels(text: &str) -> Result<Vec<Channel>, String> {
    let mut channels = Vec::new();
    for name in text.split([',', ';', ' ', '\t']).filter(|name| !name.is_empty()) {
        let channel = word(name, &Channel::ALL)?;
        if !channels.contains(&channel) {
            channels.push(channel);
        }
    }
    if channels.is_empty() { Err("the list is empty".to_owned()) } else { Ok(channels) }
}

pub(super) fn driver(text: &str) -> Result<Release, String> {
    let bare = text.trim_start_matches(['v', 'V']);
    let version = bare
        .parse::<Version>()
        .or_else(|error| format!("{bare}.0").parse().map_err(|_| error.to_string()))?;
    match version.release.major {
        1000.. => Err(format!(
            "`{text}` is an encoded version; write {}",
            Release::from_encoded(version.release.major)
        )),
        100.. => Err(format!(
            "`{text}` is the driver's own number, not the CUDA version that it supports"
        )),
        _ => Ok(version.release),
    }
}

/// Bytes, with an optional unit of K, M, G or T, each 1024 times the last.
pub(super) fn size(text: &str) -> Result<u64, String> {
    let upper = text.to_ascii_uppercase();
    let (number, unit) =
        upper.split_at(upper.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(upper.len()));
    let power = ["", "K", "M", "G", "T"]
        .iter()
        .position(|known| *known == unit.trim_end_matches('B').trim_end_matches('I'));
    match (number.trim().parse::<f64>(), power) {
        (Ok(number), Some(power)) if number >= 0.0 => {
            Ok((number * 1024f64.powi(power as i32)) as u64)
        }
        _ => Err(format!("`{}` is not a size", text.escape_debug())),
    }
}

pub(super) fn timeout(text: &str) -> Result<Timeout, String> {
    text.parse().map_err(|error: ParseError| error.to_string())
}
