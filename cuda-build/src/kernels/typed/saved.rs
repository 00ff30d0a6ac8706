//! The signature file, which an author commits so that builds without CUDA have the methods too.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::model::{Kernel, Signatures, Type, Types};
use crate::{Error, ErrorKind, Result};

const VERSION: u32 = 1;
/// The remedy for a file that is missing, damaged or out of date.
pub const SAVE_HINT: &str = "run `cargo cuda-platform kernels --save`, and commit the file";

/// The contents of a signature file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SignatureFile {
    version: u32,
    /// By the source's name.
    pub sources: BTreeMap<String, Signatures>,
}

impl SignatureFile {
    /// A file of this release's version.
    pub fn new(sources: BTreeMap<String, Signatures>) -> Self {
        Self { version: VERSION, sources }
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
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        let text = text.trim_start_matches('\u{feff}');
        let Header { version } = serde_json::from_str(text).map_err(|why| why.to_string())?;
        if version != VERSION {
            return Err(format!("it has version {version}, and this release reads {VERSION}"));
        }
        let file: Self = serde_json::from_str(text).map_err(|why| why.to_string())?;
        file.sources.values().try_for_each(check)?;
        Ok(file)
    }

    /// The file's text.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).unwrap_or_default() + "\n"
    }
}

/// Refuses what a bad merge can leave, and the generator could not follow to an end.
fn check(signatures: &Signatures) -> Result<(), String> {
    let types = &signatures.types;
    let fields = types.values().flat_map(|definition| definition.fields()).map(|field| &field.ty);
    let variables = signatures.variables.iter().map(|variable| &variable.ty);
    let used = signatures.kernels.iter().flat_map(Kernel::types).chain(variables).chain(fields);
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
        if let Some(same) = built.kernels.iter_mut().find(|other| other.symbol == kernel.symbol) {
            // A build for fewer architectures does not learn which of the others lack the kernel.
            if same.only_for.is_empty() && archs.iter().all(|arch| is_for(kernel, arch)) {
                same.only_for.clone_from(&kernel.only_for);
            }
            continue;
        }
        let is_elsewhere = !kernel.only_for.is_empty()
            && !archs.iter().any(|arch| is_for(kernel, arch))
            && !built.left_out.iter().any(|other| other.name == kernel.name);
        if is_elsewhere && built.import(saved.reachable(kernel.types())) {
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

/// The names and types of a kernel's parameters, or a variable's type, and all that they lead to.
type Description<'a> = (Vec<(&'a str, &'a Type)>, Types);

/// Each kernel and variable by its name and symbol.
fn described(signatures: &Signatures) -> BTreeMap<(&str, &str), Description<'_>> {
    let kernels = signatures.kernels.iter().map(|kernel| {
        let parameters = kernel.parameters.iter().map(|it| (&*it.name, &it.ty)).collect();
        ((&*kernel.name, &*kernel.symbol), (parameters, signatures.reachable(kernel.types())))
    });
    let variables = signatures
        .variables
        .iter()
        .map(|it| ((&*it.name, &*it.symbol), (vec![("", &it.ty)], signatures.reachable([&it.ty]))));
    kernels.chain(variables).collect()
}

#[cfg(test)]
mod tests {
    use super::super::rust::{Flavour, TypedSource, render};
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
                        constant: "A".to_owned(),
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
