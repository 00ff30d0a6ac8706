//! The build script's part in `cargo cuda-platform kernels`.
//!
//! The command runs cargo with [`Purpose::VARIABLE`] set. Only a set with `prebuilt` reads it, so
//! nothing else is built again. Such a set chooses a toolkit of its own and leaves its images in
//! `OUT_DIR`, from where the command copies them or compares them.

use std::path::{Path, PathBuf};

use cuda_platform_core::{Release, Version, layout};
use cuda_platform_nvcc::Inputs;
use cuda_platform_select::{Context, Env, Name, Plan, Provenance, Request};
use serde::{Deserialize, Serialize};

use super::manifest::{Manifest, SavedImage, SavedSet, SavedSource, digest, plain_text};
use super::origin;
use crate::cargo::outputs;
use crate::kernels::compile::images::CompiledImage;
use crate::kernels::plan::format::Format;
use crate::kernels::plan::set::{CheckedSet, Planned};
use crate::{Error, ErrorKind, Result, Toolkit};

/// The directory in `OUT_DIR`. Its name has the format's version.
const DIR: &str = "cuda-platform-to-save-v1";
/// Older toolkits lack machine code for recent GPUs, so one is used only if there is no other.
const OLDEST_MAJOR: u32 = 12;
/// The first release with machine code for Blackwell. Machine code loads on any driver of its major.
const FIRST_FOR_EVERY_GPU: Release = Release::new(12, 8);
/// The first driver that unpacks what nvcc's compression options make.
const UNPACKS_ALL: Release = Release::new(12, 4);

/// Why the command line runs the build scripts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// To see how the kernels are compiled, so saved images are not used.
    List,
    /// To save images.
    Save,
    /// To compile the saved images again.
    Check,
}

impl Purpose {
    /// The variable that tells a build script.
    pub const VARIABLE: &str = "CUDA_PLATFORM_KERNELS_PURPOSE";

    /// Its value.
    pub fn word(self) -> &'static str {
        ["list", "save", "check"][self as usize]
    }

    pub(crate) fn of(env: &Env) -> Option<Self> {
        let word = env.get(Self::VARIABLE)?;
        [Self::List, Self::Save, Self::Check].into_iter().find(|purpose| word == purpose.word())
    }
}

/// A set whose images are in `OUT_DIR`, ready to be saved.
#[derive(Debug, Serialize, Deserialize)]
pub struct ToSave {
    /// The folder that `prebuilt` names.
    pub dir: PathBuf,
    /// Where the images are now.
    pub out_dir: PathBuf,
    /// Its entry in the manifest.
    pub set: SavedSet,
}

impl ToSave {
    /// Describes the `images` that `toolkit` made of `plan` from `inputs`, as yet without signatures.
    pub(crate) fn new(
        set: &CheckedSet<'_>,
        plan: &[Planned],
        (toolkit, format, dir): (&Toolkit, Format, &Path),
        images: &[CompiledImage],
        inputs: &Inputs,
    ) -> Result<Self> {
        let describe = |image: &CompiledImage| SavedImage {
            file: image.name.clone(),
            codes: image.codes.clone(),
            instance: image.instance.clone(),
            digest: match format {
                Format::Ptx => digest(&plain_text(&image.bytes)),
                Format::Cubin | Format::Fatbin => digest(&image.bytes),
            },
        };
        let sources = plan.iter().enumerate().map(|(index, planned)| SavedSource {
            name: planned.source.name.clone(),
            images: images.iter().filter(|image| image.index == index).map(describe).collect(),
            #[cfg(feature = "typed")]
            signatures: None,
        });
        let release = toolkit.release();
        let has_cubins = images.iter().flat_map(|image| &image.codes).any(|code| code.is_cubin());
        let driver = match Release::new(release.major, 0) {
            _ if !has_cubins => release,
            first if set.flags.names_compression() => first.max(UNPACKS_ALL.min(release)),
            first => first,
        };
        let archs = set.selection.settings.iter().find(|it| it.name == Name::Archs.key());
        let saved = SavedSet {
            format,
            toolkit: toolkit.version(),
            archs: archs.map(|setting| setting.value.clone()).unwrap_or_default(),
            driver,
            options: origin::options(set, plan),
            files: origin::files(set, plan, inputs)?,
            absent: origin::absent(set, inputs),
            sources: sources.collect(),
        };
        Ok(Self { dir: dir.to_owned(), out_dir: set.paths.out_dir.clone(), set: saved })
    }

    /// Adds it to those in `OUT_DIR`. No other set has its first source in its format.
    pub(crate) fn write(&self) -> Result<()> {
        let first = self.set.sources.first().map_or("", |source| &source.name);
        let json = serde_json::to_vec(self).map_err(std::io::Error::from)?;
        outputs::write(&self.out_dir, &format!("{DIR}/{first}.{:?}.json", self.set.format), json)
    }

    /// Those that the last run of a build script left.
    pub fn read_all(out_dir: &Path) -> Result<Vec<Self>> {
        let read = |path: PathBuf| {
            serde_json::from_slice(&std::fs::read(&path).cannot("read", &path)?).map_err(|why| {
                Error::new(ErrorKind::Io, format!("cannot read {}: {why}", path.display()))
                    .hint("use the same release of cargo-cuda-platform as of cuda-platform-build")
            })
        };
        layout::entries(&out_dir.join(DIR)).into_iter().map(read).collect()
    }
}

/// The toolkits to try, that for the oldest driver first, each with the variables that choose it. A
/// check takes what the images in `dir` were saved with, unless the settings say otherwise.
pub(crate) fn attempts(
    request: &Request<'_>,
    format: Format,
    purpose: Purpose,
    dir: &Path,
) -> Result<Vec<(Release, Env)>> {
    let settings = &request.settings;
    let manifest = Manifest::read(dir).ok().filter(|_| purpose == Purpose::Check);
    let saved =
        Vec::from_iter(manifest.iter().flat_map(|it| &it.sets).filter(|it| it.format == format));
    let is_allowed = |it: &Version| settings.version.as_ref().is_none_or(|pin| pin.matches(*it));
    let exact = saved.iter().map(|set| set.toolkit).filter(is_allowed);
    let mut pins = Vec::from_iter(exact.map(|version| (version.release, version.to_string())));
    if pins.is_empty() {
        // Within a release the usual rules choose, so that one which is installed is used.
        let within = |release: Release| match (&settings.version, release.to_string().parse()) {
            (Some(own), Ok(pin)) => own.and(&pin).to_string(),
            _ => release.to_string(),
        };
        let versions = Plan::preview(request)?.candidates.into_iter().filter_map(|it| it.version);
        pins.extend(versions.filter(is_allowed).map(|it| (it.release, within(it.release))));
    }
    pins.sort_by_key(|(release, _)| {
        let lacks_gpus = format != Format::Ptx && *release < FIRST_FOR_EVERY_GPU;
        (release.major < OLDEST_MAJOR, release.major, lacks_gpus, *release)
    });
    pins.dedup();
    let attempt = |(release, pin): (Release, String)| {
        let defaults = [
            (Name::Archs, saved.first().map_or("portable".to_owned(), |set| set.archs.clone())),
            (Name::Driver, release.to_string()),
        ];
        let unset =
            defaults.into_iter().filter(|it| settings.provenance(it.0) == Provenance::Default);
        let chosen = unset.chain([(Name::Version, pin)]);
        // A release build compresses its images, which every driver from CUDA 13 on unpacks.
        let profile = if release.major > OLDEST_MAJOR { "release" } else { "debug" };
        let variables = chosen.map(|(name, value)| (name.variable().into(), value.into()));
        let variables = variables.chain([("PROFILE".into(), profile.into())]);
        (release, std::env::vars_os().chain(variables).collect())
    };
    Ok(pins.into_iter().map(attempt).collect())
}
