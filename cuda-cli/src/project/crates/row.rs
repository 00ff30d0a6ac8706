//! A row, which says what one crate needs.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use cuda_platform_build::Component;
use cuda_platform_core::{Arch, Capability, parse_switch};
use cuda_platform_select::{Channel, Pin};
use semver::{Version, VersionReq};
use serde::{Deserialize, Deserializer, Serialize, de};

use super::external::External;
use crate::project::cargo::Package;

/// Something that must be installed, as `--with` and a row's `needs` name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Need {
    Component(Component),
    Libclang,
}

impl FromStr for Need {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name.trim().to_ascii_lowercase().as_str() {
            "libclang" => Ok(Self::Libclang),
            "kernels" => Ok(Self::Component(Component::Nvcc)),
            name => name.parse().map(Self::Component).map_err(|why| format!("{why}, or libclang")),
        }
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Component(component) => component.fmt(f),
            Self::Libclang => f.write_str("libclang"),
        }
    }
}

impl TryFrom<String> for Need {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

impl From<Need> for String {
    fn from(need: Need) -> Self {
        need.to_string()
    }
}

/// What a crate needs. The rows inside it apply only with some features or versions of the crate.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CrateRow {
    #[serde(deserialize_with = "needs")]
    pub needs: Vec<Need>,
    /// The toolkits that the crate accepts.
    #[serde(deserialize_with = "parsed")]
    pub cuda: Option<Pin>,
    /// The toolkits that it accepts in a build for each of these GPUs.
    #[serde(alias = "cuda-for", deserialize_with = "by_gpu")]
    pub cuda_for: Vec<(Capability, Pin)>,
    /// The crate's newest version that the limits were compared with.
    #[serde(deserialize_with = "parsed")]
    pub checked: Option<Version>,
    /// The versions that it accepts of cuDNN and the other add-ons.
    #[serde(deserialize_with = "addons")]
    pub addons: BTreeMap<Component, Pin>,
    /// The channels whose toolkits have what it needs; any if it is empty.
    #[serde(deserialize_with = "channels")]
    pub channels: Vec<Channel>,
    /// What it needs and we cannot supply, by name.
    pub external: BTreeMap<String, External>,
    #[serde(deserialize_with = "variables")]
    pub env: BTreeMap<String, String>,
    /// Whether the crate, and each that depends on it directly, compiles for one architecture.
    #[serde(alias = "single-arch", deserialize_with = "switch")]
    pub single_arch: bool,
    /// Whether its build script, or the one that calls it, needs `nvcc` on `PATH`. Without this, the
    /// script's source decides.
    #[serde(alias = "bare-nvcc", deserialize_with = "optional_switch")]
    pub bare_nvcc: Option<bool>,
    /// The variables in which it looks for the toolkit's folder when the program runs.
    #[serde(alias = "root-variables", deserialize_with = "words")]
    pub root_variables: Vec<String>,
    /// What the user should know, as the end of a sentence whose subject is the crate.
    pub note: Option<String>,
    /// By a feature's name. `name*` stands for any that starts so, `a|b` for either, and `!name`
    /// for its absence.
    features: BTreeMap<String, CrateRow>,
    #[serde(deserialize_with = "by_requirement")]
    versions: Vec<(VersionReq, CrateRow)>,
    os: BTreeMap<Os, CrateRow>,
}

/// The system that a build is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Os {
    Linux,
    Windows,
}

impl Os {
    pub fn of(target: &str) -> Self {
        if target.contains("windows") { Self::Windows } else { Self::Linux }
    }
}

fn addons<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<Component, Pin>, D::Error> {
    let limit = |(name, versions): (String, String)| {
        let component = name.parse::<Component>().ok().filter(|it| it.row().addon.is_some());
        let component =
            component.ok_or_else(|| format!("`{name}` is no add-on, as cudnn and nccl are"))?;
        Ok((component, versions.parse()?))
    };
    filled(from)?.map(limit).collect::<Result<_, String>>().map_err(de::Error::custom)
}

/// The entries of a table of texts. An empty value is unset, as a setting's is.
fn filled<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<impl Iterator<Item = (String, String)>, D::Error> {
    let given = BTreeMap::<String, String>::deserialize(from)?;
    Ok(given.into_iter().filter(|(_, value)| !value.trim().is_empty()))
}

fn by_gpu<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<(Capability, Pin)>, D::Error> {
    let limit = |(gpu, versions): (String, String)| {
        let arch = gpu.parse::<Arch>().map_err(de::Error::custom)?;
        Ok((arch.capability, versions.parse().map_err(de::Error::custom)?))
    };
    filled(from)?.map(limit).collect()
}

fn channels<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Channel>, D::Error> {
    let find = |name: &String| {
        let found = Channel::ALL.into_iter().find(|it| name.eq_ignore_ascii_case(&it.to_string()));
        found.ok_or_else(|| de::Error::custom(format!("`{name}` is not pip, conda or nvidia")))
    };
    words(from)?.iter().map(find).collect()
}

fn parsed<'de, D, T>(from: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: FromStr<Err: fmt::Display>,
{
    let text = String::deserialize(from)?;
    (!text.trim().is_empty()).then(|| text.trim().parse().map_err(de::Error::custom)).transpose()
}

fn words<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let text = String::deserialize(from)?;
    Ok(text.split([',', ';', ' ', '\t']).filter(|word| !word.is_empty()).map(Into::into).collect())
}

fn needs<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Need>, D::Error> {
    words(from)?.iter().map(|name| name.parse().map_err(de::Error::custom)).collect()
}

fn switch<'de, D: Deserializer<'de>>(from: D) -> Result<bool, D::Error> {
    let text = String::deserialize(from)?;
    parse_switch(&text).ok_or_else(|| de::Error::custom(format!("{text:?} is neither yes nor no")))
}

fn optional_switch<'de, D: Deserializer<'de>>(from: D) -> Result<Option<bool>, D::Error> {
    switch(from).map(Some)
}

/// A name goes into `env`'s output without quotes, and no process can be given a NUL.
fn variables<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<String, String>, D::Error> {
    let variables = BTreeMap::<String, String>::deserialize(from)?;
    for (name, value) in &variables {
        let is_name = name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_name || value.contains('\0') {
            return Err(de::Error::custom(format!("{name:?} = {value:?} cannot be a variable")));
        }
    }
    Ok(variables)
}

fn by_requirement<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<Vec<(VersionReq, CrateRow)>, D::Error> {
    let rows = BTreeMap::<String, CrateRow>::deserialize(from)?.into_iter();
    rows.map(|(text, row)| Ok((text.parse().map_err(de::Error::custom)?, row))).collect()
}

impl CrateRow {
    /// This row, and those inside it that apply to `package`.
    pub fn applying_to(&self, package: &Package) -> Vec<&Self> {
        let has = |name: &str| match name.strip_suffix('*') {
            Some(prefix) => package.features.iter().any(|feature| feature.starts_with(prefix)),
            None => package.features.contains(name),
        };
        let is_on = |pattern: &str| pattern.split('|').any(has);
        let by_feature = self.features.iter().filter_map(|(pattern, row)| {
            pattern.strip_prefix('!').map_or(is_on(pattern), |absent| !is_on(absent)).then_some(row)
        });
        // Cargo's rule would leave a preview without its limits. It counts as the version that it
        // leads to, unless the requirement tells previews apart.
        let is_in = |versions: &VersionReq| {
            let names_previews = versions.comparators.iter().any(|it| !it.pre.is_empty());
            let Version { major, minor, patch, .. } = package.version;
            versions.matches(&package.version)
                || !names_previews && versions.matches(&Version::new(major, minor, patch))
        };
        let by_version = self.versions.iter().filter_map(|(it, row)| is_in(it).then_some(row));
        let inner = by_feature.chain(by_version).chain(self.os.values());
        [self].into_iter().chain(inner.flat_map(|row| row.applying_to(package))).collect()
    }

    /// Drops the rows inside it that are for another system than `os`.
    pub fn narrow_to(&mut self, os: Os) {
        self.os.retain(|own, _| *own == os);
        let inner = self.features.values_mut().chain(self.os.values_mut());
        inner.chain(self.versions.iter_mut().map(|(_, row)| row)).for_each(|row| row.narrow_to(os));
    }

    /// This row, and every row inside it.
    pub fn all(&self) -> Vec<&Self> {
        let inner = self.features.values().chain(self.os.values());
        let inner = inner.chain(self.versions.iter().map(|(_, row)| row));
        [self].into_iter().chain(inner.flat_map(Self::all)).collect()
    }
}
