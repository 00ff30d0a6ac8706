//! The rows of all crates: ours, the crates' own, and those in the user's settings file.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use cuda_platform_build::{Error, ErrorKind, Result};
use cuda_platform_select::{Context, file_text, value_words};
use serde::{Deserialize, Deserializer, de};
use toml::de::{DeTable, DeValue};

use super::own_row;
use super::row::{CrateRow, Need, Os};
use crate::project::cargo::{Graph, Metadata};

/// The rows, by the crate's name.
#[derive(Debug, Default, Deserialize)]
pub struct Table {
    #[serde(default, deserialize_with = "by_name")]
    crates: BTreeMap<String, CrateRow>,
}

impl Table {
    /// The rows for the crates of `graph` on `os`. One in `settings_file` wins, then the crate's own,
    /// and then ours.
    pub fn load(
        settings_file: Option<&Path>,
        graph: &Graph,
        metadata: &Metadata,
        os: Os,
    ) -> Result<Self> {
        let mut table = Self::built_in()?;
        let mut users = Self::default();
        if let Some(path) = settings_file {
            users = Self::parse(&file_text(&fs::read(path).cannot("read", path)?, path)?, path)?;
        }
        // The user's row is also the way round a mistake in the crate's.
        for package in graph.packages().filter(|package| users.row(&package.name).is_none()) {
            let own = metadata.manifest_of(package).map_or(Ok(None), own_row::read)?;
            table.crates.extend(own.map(|row| (normalised(&package.name), row)));
        }
        table.crates.extend(users.crates);
        table.crates.values_mut().for_each(|row| row.narrow_to(os));
        Ok(table)
    }

    fn built_in() -> Result<Self> {
        Self::parse(include_str!("table.toml"), "the built-in table".as_ref())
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

    /// The rows that limit the version of the toolkit or of an add-on, each after its crate's name.
    pub fn limiting(&self) -> impl Iterator<Item = (&String, &CrateRow)> {
        let limits = |row: &CrateRow| row.cuda.is_some() || !row.addons.is_empty();
        self.crates.iter().filter(move |(_, row)| row.all().into_iter().any(limits))
    }

    pub fn row(&self, name: &str) -> Option<&CrateRow> {
        self.crates.get(&normalised(name))
    }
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

/// The registry takes names that differ only in case, or in `-` and `_`, for the same.
fn normalised(name: &str) -> String {
    name.to_ascii_lowercase().replace('_', "-")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<String> {
        Table::parse(text, "file".as_ref()).map(|table| format!("{table:?}"))
    }

    #[test]
    fn a_row_as_people_type_it_gives_the_clean_result() {
        let clean = "[crates.a-b]\nneeds = ['cublas', 'libclang']\ncuda = '12.10'\n\
                     single_arch = true\nenv.N = '3'\nfeatures.x = {}";
        let loose = "\u{feff}[crates.A_b]\r\nneeds = 'cuBLAS; LibClang'\ncuda = 12.10\n\
                     single-arch = 'Yes'\nenv.N = 3\nfeatures.x.cuda = ''\n\
                     cuda-for.90 = ''\nchecked = ' '";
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
