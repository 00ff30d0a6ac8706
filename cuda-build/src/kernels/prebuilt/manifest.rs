//! `images.json`, which lists the images in its folder and all that they were made from.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use cuda_platform_core::{Code, Release, Version};
use serde::{Deserialize, Serialize};

use crate::kernels::plan::format::Format;
use crate::kernels::versioned;
use crate::{Error, ErrorKind, Result};

/// The manifest's name in its folder.
pub const FILE: &str = "images.json";
const VERSION: u32 = 1;
const SAVE_HINT: &str = "the crate's author renews them with `cargo cuda-platform kernels --save`";

/// The contents of the file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    version: u32,
    /// Of the rest of the text. A damaged signature would otherwise give a wrong method.
    checksum: String,
    /// One for each call of `fatbin`, `ptx` or `cubin` that names the folder.
    pub sets: Vec<SavedSet>,
}

/// The images of one set of kernels.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedSet {
    pub(crate) format: Format,
    /// The toolkit that compiled them.
    pub toolkit: Version,
    /// The `archs` setting that they were compiled with.
    pub archs: String,
    /// The oldest driver that loads their machine code.
    pub driver: Release,
    /// What the build script asked for, one line for each thing.
    pub options: Vec<String>,
    /// The digest of each source and header, by its path from the crate's folder.
    pub files: BTreeMap<String, String>,
    /// The paths at which a new file would be read in place of another header, or as an optional one.
    pub absent: BTreeSet<String>,
    /// In the order of the set.
    pub sources: Vec<SavedSource>,
}

/// One source of a [`SavedSet`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedSource {
    /// The file's stem, or the name of an inline source.
    pub name: String,
    /// None where the crate's limits left no architecture.
    pub images: Vec<SavedImage>,
    /// Present if the set is typed.
    #[cfg(feature = "typed")]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signatures: Option<crate::kernels::typed::model::Signatures>,
}

/// One file beside the manifest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedImage {
    /// Its name.
    pub file: String,
    /// The code in it.
    pub codes: Vec<Code>,
    /// The symbol of the instance that it is for, unless it is the source's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instance: Option<String>,
    /// Of its bytes.
    pub digest: String,
}

impl Manifest {
    /// Reads and checks the one in `dir`.
    pub fn read(dir: &Path) -> Result<Self> {
        let path = dir.join(FILE);
        let bytes = fs::read(&path).map_err(|cause| cause.to_string());
        bytes.and_then(|bytes| Self::parse(&String::from_utf8_lossy(&bytes))).map_err(|why| {
            let message = format!("cannot read {}: {why}", path.display());
            Error::new(ErrorKind::Input, message).hint(SAVE_HINT)
        })
    }

    fn parse(text: &str) -> Result<Self, String> {
        let manifest: Self = versioned::parse(text, VERSION)?;
        if manifest.checksum != checksum(&text.replacen(&manifest.checksum, "", 1)) {
            return Err("it has been changed since it was saved".to_owned());
        }
        let is_plain = |name: &str| Path::new(name).file_name().is_some_and(|last| last == name);
        if let Some(image) = manifest.images().find(|image| !is_plain(&image.file)) {
            return Err(format!("it names {:?}, which is not in its folder", image.file));
        }
        #[cfg(feature = "typed")]
        (manifest.sets.iter().flat_map(|set| &set.sources).flat_map(|source| &source.signatures))
            .try_for_each(crate::kernels::typed::saved::check)?;
        Ok(manifest)
    }

    /// The text of a manifest of `sets`.
    pub fn text_of(sets: Vec<SavedSet>) -> String {
        let text = |it: &Self| serde_json::to_string_pretty(it).unwrap_or_default() + "\n";
        let mut manifest = Self { version: VERSION, checksum: String::new(), sets };
        manifest.checksum = checksum(&text(&manifest));
        text(&manifest)
    }

    /// Those of all its sets.
    pub fn images(&self) -> impl Iterator<Item = &SavedImage> {
        self.sets.iter().flat_map(SavedSet::images)
    }
}

impl SavedSet {
    /// Those of all its sources.
    pub fn images(&self) -> impl Iterator<Item = &SavedImage> {
        self.sources.iter().flat_map(|source| &source.images)
    }

    /// Whether it has the same sources in the same format as `other`.
    pub fn is_for(&self, other: &Self) -> bool {
        self.has(other.format, &Vec::from_iter(other.sources.iter().map(|source| &*source.name)))
    }

    pub(crate) fn has(&self, format: Format, names: &[&str]) -> bool {
        self.format == format && self.sources.iter().map(|source| &source.name).eq(names)
    }

    /// The bytes of `image`, which is in `dir`. The error says what is wrong with it.
    pub fn read_image(&self, dir: &Path, image: &SavedImage) -> Result<Vec<u8>, String> {
        let SavedImage { file, digest: saved, .. } = image;
        let mut bytes =
            fs::read(dir.join(file)).map_err(|cause| format!("{file} cannot be read: {cause}"))?;
        if self.format == Format::Ptx {
            bytes = plain_text(&bytes).into_owned();
        }
        if digest(&bytes) == *saved { Ok(bytes) } else { Err(format!("{file} is damaged")) }
    }
}

/// A build script is not optimised, and there BLAKE3's assembly is far faster than SHA-256.
pub(crate) fn digest(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..32].to_owned()
}

/// It does not depend on blanks, which git and formatters change.
fn checksum(text: &str) -> String {
    let text = text.trim_start_matches('\u{feff}');
    digest(String::from_iter(text.split_ascii_whitespace()).as_bytes())
}

/// Text without what a checkout or an editor on Windows adds to it.
pub(crate) fn plain_text(bytes: &[u8]) -> Cow<'_, [u8]> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    if !bytes.contains(&b'\r') {
        return bytes.into();
    }
    let lines = bytes.split(|byte| *byte == b'\n').map(|it| it.strip_suffix(b"\r").unwrap_or(it));
    Vec::from_iter(lines).join(&b'\n').into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(file: &str) -> String {
        let image = SavedImage {
            file: file.into(),
            codes: Vec::new(),
            instance: None,
            digest: digest(b""),
        };
        let source = SavedSource {
            name: "a".into(),
            images: vec![image],
            #[cfg(feature = "typed")]
            signatures: None,
        };
        Manifest::text_of(vec![SavedSet {
            format: Format::Fatbin,
            toolkit: "12.8.1".parse().unwrap(),
            archs: "portable".into(),
            driver: Release::new(12, 0),
            options: vec!["source a.cu".into()],
            files: BTreeMap::new(),
            absent: BTreeSet::new(),
            sources: vec![source],
        }])
    }

    #[test]
    fn a_manifest_survives_a_checkout_on_windows_and_no_other_change() {
        let text = sample("a.fatbin");
        Manifest::parse(&format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
        for at in (0..text.len()).filter(|at| !text.as_bytes()[*at].is_ascii_whitespace()) {
            let mut bytes = text.clone().into_bytes();
            bytes[at] ^= 1;
            assert!(Manifest::parse(str::from_utf8(&bytes).unwrap()).is_err(), "byte {at}");
        }
    }

    #[test]
    fn an_image_must_be_in_the_folder() {
        for file in ["../a.fatbin", "/a.fatbin", "..", ""] {
            assert!(Manifest::parse(&sample(file)).unwrap_err().contains("not in its folder"));
        }
    }
}
