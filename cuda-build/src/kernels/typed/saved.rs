//! The signature file, which an author commits so that builds without CUDA have the methods too.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::demangle;
use super::model::{Argument, Kernel, Number, Parameter, Signatures, Type, Types};
use crate::kernels::versioned;
use crate::{Error, ErrorKind, Result};

/// Version 1 is the same without launchers, constants and the arguments of templates.
const VERSION: u32 = 2;
/// The remedy for a file that is missing, damaged or out of date.
pub const SAVE_HINT: &str = "run `cargo cuda-platform kernels --save`, and commit the file";

/// The contents of a signature file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SignatureFile {
    version: u32,
    /// Those of images, by the source's name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub sources: BTreeMap<String, Signatures>,
    /// Those of static libraries, by the source's path, since `add.cu` may be beside `add.cpp`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub library_sources: BTreeMap<String, Signatures>,
}

/// An empty file of this release's version.
impl Default for SignatureFile {
    fn default() -> Self {
        Self { version: VERSION, sources: BTreeMap::new(), library_sources: BTreeMap::new() }
    }
}

impl SignatureFile {
    /// The signatures of the source that has this `name` and is `shown` by this path. They are empty
    /// if the file has none.
    pub fn entry(&mut self, is_library: bool, name: &str, shown: &Path) -> &mut Signatures {
        if is_library {
            self.library_sources.entry(shown.to_string_lossy().replace('\\', "/")).or_default()
        } else {
            self.sources.entry(name.to_owned()).or_default()
        }
    }

    /// Reads and checks the file at `path`.
    pub fn read(path: &Path) -> Result<Self> {
        let text = std::fs::read_to_string(path).map_err(|cause| cause.to_string());
        text.and_then(|text| Self::parse(&text)).map_err(|why| {
            let message = format!("cannot read the signature file {}: {why}", path.display());
            Error::new(ErrorKind::Input, message).hint(SAVE_HINT)
        })
    }

    /// The error says what is wrong with `text`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let file: Self = versioned::parse(text, VERSION)?;
        file.sources.values().chain(file.library_sources.values()).try_for_each(check)?;
        Ok(file)
    }

    /// The file's text.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).unwrap_or_default() + "\n"
    }
}

/// Refuses what a bad merge can leave, and the generator could not follow to an end.
pub fn check(signatures: &Signatures) -> Result<(), String> {
    let types = &signatures.types;
    let fields = types.values().flat_map(|definition| definition.fields()).map(|field| &field.ty);
    let used = signatures.roots().chain(fields);
    if let Some(name) = used.filter_map(Type::mentioned).find(|name| !types.contains_key(*name)) {
        return Err(format!("it does not define `{name}`"));
    }
    // Types that hold no unsettled type settle. Those that are left hold each other.
    let mut unsettled = types.clone();
    loop {
        let before = unsettled.clone();
        unsettled.retain(|_, definition| {
            let mut held = definition.fields().iter().filter_map(|field| field.ty.held());
            held.any(|name| before.contains_key(name))
        });
        match unsettled.keys().next() {
            None => return Ok(()),
            Some(name) if unsettled == before => return Err(format!("`{name}` contains itself")),
            Some(_) => {}
        }
    }
}

/// Compares `built`, for `archs`, with what was `saved`, and returns the names that differ.
///
/// A saved kernel that exists only on other architectures is no difference. It is added to `built`,
/// so that the crate's code compiles whatever the GPU.
pub fn reconcile(built: &mut Signatures, archs: &[&str], saved: &Signatures) -> Vec<String> {
    let is_for = |kernel: &Kernel, arch: &str| kernel.only_for.iter().any(|only| only == arch);
    for kernel in &saved.kernels {
        let is_same = |other: &&mut Kernel| other.name == kernel.name && key(other) == key(kernel);
        if let Some(same) = built.kernels.iter_mut().find(is_same) {
            // A build for fewer architectures does not learn which of the others lack the kernel.
            if same.only_for.is_empty() && archs.iter().all(|arch| is_for(kernel, arch)) {
                same.only_for.clone_from(&kernel.only_for);
            }
            continue;
        }
        let is_elsewhere = !kernel.only_for.is_empty()
            && !archs.iter().any(|arch| is_for(kernel, arch))
            && !built.left_out.iter().any(|other| other.name == kernel.name);
        if is_elsewhere && built.import(saved.reachable(kernel.all_types())) {
            built.kernels.push(kernel.clone());
        }
    }
    built.tidy();
    let (built, saved) = (described(built), described(saved));
    let differing =
        built.keys().chain(saved.keys()).filter(|key| built.get(*key) != saved.get(*key));
    let mut names: Vec<String> = differing.map(|(name, _)| (*name).to_owned()).collect();
    names.sort();
    names.dedup();
    names
}

/// A name, and the parameter types that tell overloads apart. A symbol would not do, since those
/// that mention Thrust's types change with the architectures.
type Key<'a> = (&'a str, Option<String>);

fn key(kernel: &Kernel) -> Key<'_> {
    (&kernel.name, demangle::parameters(&kernel.symbol))
}

/// All that the Rust form of a declaration depends on.
#[derive(PartialEq)]
enum Described<'a> {
    Kernel(&'a [Parameter], &'a [Argument], Types),
    Launcher(&'a [Parameter], &'a Type, Types),
    Variable(&'a Type, Types),
    Constant(Number),
}

fn described(all: &Signatures) -> BTreeMap<Key<'_>, Described<'_>> {
    let mut described = BTreeMap::new();
    for it in &all.kernels {
        let types = all.reachable(it.all_types());
        described.insert(key(it), Described::Kernel(&it.parameters, &it.arguments, types));
    }
    for it in &all.launchers {
        let types = all.reachable(it.types());
        described.insert((&it.name, None), Described::Launcher(&it.parameters, &it.result, types));
    }
    for it in &all.variables {
        described.insert((&it.name, None), Described::Variable(&it.ty, all.reachable([&it.ty])));
    }
    for it in &all.constants {
        described.insert((&it.name, None), Described::Constant(it.value));
    }
    described
}

#[cfg(test)]
mod tests {
    use super::super::rust::{Flavour, Linked, TypedSource, render};
    use super::*;

    const SAMPLE: &str = r#"{"version": 1, "sources": {"a": {
        "kernels": [{"name": "k", "symbol": "k", "only_for": ["90"],
            "parameters": [{"name": "p", "type": {"mut_pointer": {"named": "A"}}}]}],
        "types": {
            "A": {"struct": {"layout": {"size": 8, "align": 1},
                "fields": [{"name": "b", "offset": 0, "type": {"array": [{"named": "B"}, 2]}}]}},
            "B": {"union": {"layout": {"size": 4, "align": 4},
                "fields": [{"name": "x", "offset": 0, "type": "f32"}]}}}}}}"#;

    #[test]
    fn a_file_survives_being_saved_by_an_editor() {
        let file = SignatureFile::parse(SAMPLE).unwrap();
        let saved = format!("\u{feff}{}", file.to_json().replace('\n', "\r\n"));
        assert_eq!(SignatureFile::parse(&saved).unwrap(), file);
    }

    #[test]
    fn a_kernel_of_another_architecture_is_adopted_and_one_of_this_is_missed() {
        let saved = &SignatureFile::parse(SAMPLE).unwrap().sources["a"];
        let mut built = Signatures::default();
        assert_eq!(reconcile(&mut built, &["90"], saved), ["k"]);
        assert!(reconcile(&mut built, &["75"], saved).is_empty());
        assert_eq!(&built, saved);
    }

    #[test]
    fn a_damaged_file_is_refused_or_gives_a_module() {
        let (mut rng, mut refusals) = (fastrand::Rng::with_seed(13), String::new());
        for _ in 0..3000 {
            let mut bytes = SAMPLE.as_bytes().to_vec();
            let places: Vec<usize> =
                (0..bytes.len()).filter(|at| b"AB01248".contains(&bytes[*at])).collect();
            for _ in 0..rng.usize(1..3) {
                bytes[places[rng.usize(..places.len())]] = b"AB039\""[rng.usize(..6)];
            }
            match SignatureFile::parse(str::from_utf8(&bytes).unwrap()) {
                Ok(mut file) => {
                    let source = TypedSource {
                        name: "a".to_owned(),
                        code: Linked::Images { constant: "A".to_owned(), apart: Vec::new() },
                        signatures: file.sources.remove("a").unwrap(),
                        mappings: BTreeMap::new(),
                    };
                    assert!(render(&[&source], Flavour::Runtime).contains("unsafe fn k<>"));
                }
                Err(why) => refusals += &why,
            }
        }
        for why in ["it has version 3", "does not define `B`", "`A` contains itself", "line 5"] {
            assert!(refusals.contains(why), "{why}");
        }
    }
}
