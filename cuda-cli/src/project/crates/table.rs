//! The rows that say what a crate needs: ours, and those in the user's settings file.

use std::collections::BTreeMap;
use std::path::Path;
use std::str::FromStr;
use std::{fmt, fs};

use cuda_platform_build::{Component, Error, ErrorKind, Result};
use cuda_platform_core::parse_switch;
use cuda_platform_select::{Context, Pin, file_text, value_words};
use semver::VersionReq;
use serde::{Deserialize, Deserializer, Serialize, de};
use toml::de::{DeTable, DeValue};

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
    #[serde(deserialize_with = "pin")]
    pub cuda: Option<Pin>,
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
}

fn pin<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Pin>, D::Error> {
    let text = String::deserialize(from)?;
    (!text.trim().is_empty()).then(|| text.parse().map_err(de::Error::custom)).transpose()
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

fn by_name<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<String, CrateRow>, D::Error> {
    let mut rows = BTreeMap::new();
    for (name, row) in BTreeMap::<String, CrateRow>::deserialize(from)? {
        if rows.insert(normalised(&name), row).is_some() {
            return Err(de::Error::custom(format!("the crate {name:?} has two rows")));
        }
    }
    Ok(rows)
}

/// Turns each number, switch and list under `table` into its text, which is how settings are read.
fn make_text(table: &mut DeTable<'_>) {
    for (_, value) in table.iter_mut() {
        let value = value.get_mut();
        if let DeValue::Table(inner) = value {
            make_text(inner);
        } else if let Some(text) = value_words(value).map(|words| words.join(", "))
            && !value.is_str()
        {
            *value = DeValue::String(text.into());
        }
    }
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
        let by_version = (self.versions.iter())
            .filter_map(|(versions, row)| versions.matches(&package.version).then_some(row));
        let inner = by_feature.chain(by_version).flat_map(|row| row.applying_to(package));
        [self].into_iter().chain(inner).collect()
    }
}

/// The rows, by the crate's name.
#[derive(Debug, Default, Deserialize)]
pub struct Table {
    #[serde(default, deserialize_with = "by_name")]
    crates: BTreeMap<String, CrateRow>,
}

impl Table {
    /// Our rows, with those in `settings_file` in place of ours for the same crate.
    pub fn load(settings_file: Option<&Path>) -> Result<Self> {
        let mut table = Self::parse(include_str!("table.toml"), "the built-in table".as_ref())?;
        if let Some(path) = settings_file {
            let text = file_text(&fs::read(path).cannot("read", path)?, path)?;
            table.crates.extend(Self::parse(&text, path)?.crates);
        }
        Ok(table)
    }

    pub fn parse(text: &str, path: &Path) -> Result<Self> {
        let table = DeTable::parse(text).and_then(|mut table| {
            make_text(table.get_mut());
            Self::deserialize(toml::Deserializer::from(table))
        });
        table.map_err(|cause| {
            let line = crate::user_files::toml::line_at(text, cause.span());
            Error::new(
                ErrorKind::Setting,
                format!("{}:{line}: {}", path.display(), cause.message()),
            )
            .hint(
                "write a row like this: `[crates.NAME]`, then `needs = [\"cublas\"]` and \
                     `cuda = \"<=13.2\"`",
            )
        })
    }

    /// The names of the crates whose rows say more than that they need libclang.
    pub fn cuda_crates(&self) -> impl Iterator<Item = &str> {
        let rows = self.crates.iter().filter(|(_, row)| row.needs != [Need::Libclang]);
        rows.map(|(name, _)| name.as_str())
    }

    pub fn row(&self, name: &str) -> Option<&CrateRow> {
        self.crates.get(&normalised(name))
    }
}

/// The registry takes names that differ only in case, or in `-` and `_`, for the same.
fn normalised(name: &str) -> String {
    name.to_ascii_lowercase().replace('_', "-")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::cargo::Graph;

    fn read(text: &str) -> Result<String> {
        Table::parse(text, "file".as_ref()).map(|table| format!("{table:?}"))
    }

    #[test]
    fn a_row_as_people_type_it_gives_the_clean_result() {
        let clean = "[crates.a-b]\nneeds = ['cublas', 'libclang']\ncuda = '12.10'\n\
                     single_arch = true\nenv.N = '3'\nfeatures.x = {}";
        let loose = "\u{feff}[crates.A_b]\r\nneeds = 'cuBLAS; LibClang'\ncuda = 12.10\n\
                     single-arch = 'Yes'\nenv.N = 3\nfeatures.x.cuda = ''";
        assert_eq!(read(loose).unwrap(), read(clean).unwrap());
        assert!(read(clean).unwrap().contains("[Component(Cublas), Libclang]"));
        for (text, expected) in [
            ("[crates.a-b]\n[crates.a_b]", "has two rows"),
            ("[crates.a]\n\nneeds = ['cublass']", "file:3: `cublass` is not one of"),
        ] {
            let error = read(text).unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }

    #[test]
    fn any_row_gives_plain_variables_or_an_error_with_its_line() {
        let keys = ["", "features.a.", "features.'!b|c*'.", "versions.'>=1'.", "versions.x."];
        let values = [
            "needs = ['cublas', 'libclang']",
            "needs = ['é']",
            "cuda = '<=13.0'",
            "cuda = 13",
            "env.A_1 = '$(b) \"c'",
            "env.'A=1; b' = ''",
            "env.'' = ''",
            "env.B = \"\\u0000\"",
            "single_arch = true",
            "unknown = 1",
            "[",
        ];
        let graph = Graph::parse("0;a,cd;my_crate v1.2.0");
        let (mut rng, mut variables) = (fastrand::Rng::with_seed(14), 0);
        for _ in 0..2000 {
            let mut text = "[crates.My-Crate]\n".to_owned();
            for _ in 0..rng.usize(..3) {
                let [outer, inner] = [(); 2].map(|()| rng.choice(keys).unwrap());
                text += &format!("{outer}{inner}{}\n", rng.choice(values).unwrap());
            }
            match Table::parse(&text, "f".as_ref()) {
                Ok(table) => {
                    let package = graph.packages().next().unwrap();
                    let rows = table.row(&package.name).unwrap().applying_to(package);
                    let names = Vec::from_iter(rows.iter().flat_map(|row| row.env.keys()));
                    assert!(names.iter().all(|name| *name == "A_1"), "{text}");
                    variables += names.len();
                }
                Err(error) => {
                    let error = error.to_string();
                    let line: usize = error.split(':').nth(1).unwrap().parse().unwrap();
                    assert!((2..=4).contains(&line) && error.contains("\nhint: "), "{error}");
                }
            }
        }
        assert!(variables > 10, "{variables}");
    }
}
