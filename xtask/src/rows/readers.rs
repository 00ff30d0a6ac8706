//! What each crate's own script or table says that it accepts.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use cuda_platform_core::files::walk;
use cuda_platform_core::{Component, Release};
use semver::Version;

pub struct Reader {
    pub name: &'static str,
    /// Given the crate's folder and version.
    pub read: fn(&Path, &Version) -> Result<Vec<Statement>>,
}

pub const READERS: [Reader; 7] = [
    Reader { name: "cuda-bindings", read: |dir, _| minimum(&dir.join("build.rs")) },
    Reader { name: "cudarc", read: cudarc },
    Reader {
        name: "cutile-compiler",
        read: |dir, _| minimum(&dir.join("src/cuda_tile_runtime_utils.rs")),
    },
    Reader { name: "cuvs-sys", read: cuvs },
    Reader { name: "mistralrs-quant", read: mistralrs },
    Reader { name: "ort-sys", read: ort },
    Reader { name: "sppark", read: sppark },
];

/// With these comma-separated features, a crate accepts these versions of an add-on or of the toolkit.
pub struct Statement {
    pub features: String,
    pub addon: Option<Component>,
    pub accepts: Accepts,
}

impl Statement {
    pub fn new(features: &str, accepts: Accepts) -> Self {
        Self { features: features.to_owned(), addon: None, accepts }
    }
}

pub enum Accepts {
    Listed(BTreeSet<Release>),
    From(Release),
    Majors(BTreeSet<u32>),
}

impl Accepts {
    pub fn has(&self, release: Release) -> bool {
        match self {
            Self::Listed(releases) => releases.contains(&release),
            Self::From(oldest) => release >= *oldest,
            Self::Majors(majors) => majors.contains(&release.major),
        }
    }
}

/// What is between `start` and `end` in each place that `text` has both.
fn between<'a>(text: &'a str, start: &'a str, end: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(start).skip(1).filter_map(move |rest| Some(rest.split_once(end)?.0))
}

/// Each pair such as `(12, 4)` that follows `start`.
fn pairs(text: &str, start: &str) -> BTreeSet<Release> {
    between(text, start, ")").filter_map(|pair| pair.replace(", ", ".").parse().ok()).collect()
}

/// The releases in the constant table `SUPPORTED_<of>_VERSIONS`.
fn supported(script: &str, of: &str) -> Option<Accepts> {
    let start = format!("const SUPPORTED_{}_VERSIONS", of.to_ascii_uppercase());
    between(script, &start, "];").next().map(|table| Accepts::Listed(pairs(table, "((")))
}

fn cudarc(dir: &Path, version: &Version) -> Result<Vec<Statement>> {
    let script = fs::read_to_string(dir.join("build.rs"))?;
    let toolkits = supported(&script, "cuda").unwrap_or(Accepts::Listed(pairs(&script, "=> (")));
    let mut all = vec![Statement::new("cuda-version-from-build-system", toolkits)];
    for addon in [Component::Cudnn, Component::Cutensor, Component::Nccl] {
        let features = format!("{addon}-version-from-build-system");
        let accepts = supported(&script, &addon.to_string());
        all.extend(accepts.map(|accepts| Statement { features, addon: Some(addon), accepts }));
    }
    // The bindings for CUDA 12 of some versions look up a function that 13 dropped, and panic without it.
    let bindings = fs::read_to_string(dir.join("src/nvrtc/sys/mod.rs"))?;
    if bindings.contains("b\"nvrtcGetNVVM\\0\"") || *version < Version::new(0, 15, 0) {
        all.push(Statement::new("nvrtc,cuda-12040", Accepts::Majors([12].into())));
    }
    Ok(all)
}

fn mistralrs(dir: &Path, _: &Version) -> Result<Vec<Statement>> {
    let script = fs::read_to_string(dir.join("build.rs"))?;
    Ok(vec![Statement::new("cuda", Accepts::Listed(pairs(&script, "=> (")))])
}

/// The constant `MIN_CUDA_VERSION`, which NVIDIA's crates have from 0.3 on.
fn minimum(file: &Path) -> Result<Vec<Statement>> {
    let code = fs::read_to_string(file)?;
    let statement = |encoded: &str| {
        Ok(Statement::new("", Accepts::From(Release::from_encoded(encoded.parse()?))))
    };
    between(&code, "const MIN_CUDA_VERSION: u32 = ", ";").map(statement).collect()
}

/// A version that looks for an installed cuVS asks CMake for its own.
fn cuvs(dir: &Path, version: &Version) -> Result<Vec<Statement>> {
    let Ok(code) = fs::read_to_string(dir.join("cmake.rs")) else { return Ok(Vec::new()) };
    ensure!(code.contains("same major/minor"), "it no longer asks for its own version");
    let own = Release::new(version.major.try_into()?, version.minor.try_into()?);
    let statement = Statement::new("", Accepts::Listed([own].into()));
    Ok(vec![Statement { addon: Some(Component::Cuvs), ..statement }])
}

/// The majors in its table of downloads.
fn ort(dir: &Path, _: &Version) -> Result<Vec<Statement>> {
    let table = walk(dir)?.into_iter().find(|file| file.file_stem().is_some_and(|it| it == "dist"));
    let table = fs::read_to_string(dir.join(table.context("it has no table of downloads")?))?;
    let for_linux = table.lines().filter(|line| line.contains("x86_64-unknown-linux-gnu"));
    let words = for_linux.flat_map(|line| line.split(['\t', ',']));
    let majors =
        words.filter_map(|it| it.strip_prefix("cu")?.trim_start_matches("da").parse().ok());
    let majors = BTreeSet::from_iter(majors);
    Ok(["cuda", "tensorrt"].map(|it| Statement::new(it, Accepts::Majors(majors.clone()))).into())
}

fn sppark(dir: &Path, _: &Version) -> Result<Vec<Statement>> {
    let script = fs::read_to_string(dir.join("build.rs"))?;
    let statement = |oldest: &str| Ok(Statement::new("cuda", Accepts::From(oldest.parse()?)));
    between(&script, "if v < ", " {").map(statement).collect()
}
