//! Whether a bundle's device code loads on the GPUs that it is for.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use cuda_platform_build::{Error, ErrorKind, Result};
use cuda_platform_core::{Capability, files, list};

use crate::binary::{self, Image, images_in};
use crate::terminal::ui;

/// The files of a build script that may have device code.
const EXTENSIONS: [&str; 8] = ["a", "o", "so", "lib", "obj", "ptx", "cubin", "fatbin"];

/// Our own builder has checked its kernels, and leaves a GPU out only when it is told to.
const OUR_OWN: &str = "cuda-platform-sets-v1";

/// Where device code came from.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Origin {
    /// `None` for code that no build script made, such as that of a static cuBLAS.
    package: Option<String>,
    is_our_builders: bool,
}

/// Fails if one of `images` does not load on one of `gpus`, unless that is on purpose, or the GPUs
/// are only a default.
pub fn run(
    images: &[Image],
    gpus: &BTreeSet<Capability>,
    are_asked_for: bool,
    out_dirs: &[(String, PathBuf)],
) -> Result<()> {
    let lacks = |image: &Image| {
        Vec::from_iter(gpus.iter().copied().filter(|gpu| image.form_for(*gpu).is_none()))
    };
    if images.iter().all(|image| lacks(image).is_empty()) {
        return Ok(());
    }
    let origins = origins(out_dirs);
    let origin = |image: &Image| origins.get(&image.start).cloned().unwrap_or_default();
    let mut faults = BTreeSet::new();
    let mut warnings = BTreeSet::new();
    for image in images.iter().filter(|image| !lacks(image).is_empty()) {
        let (from, lacked) = (origin(image), lacks(image));
        let has_other_code =
            |gpu| images.iter().any(|it| it.form_for(gpu).is_some() && origin(it) == from);
        // Code that is merely too old for a GPU is what a crate makes that knows one architecture.
        let needs_more =
            |gpu| image.codes().all(|it| it.arch().capability > gpu || it.arch().suffix.is_some());
        let is_chosen =
            |gpu: &Capability| has_other_code(*gpu) && (needs_more(*gpu) || from.package.is_none());
        let is_on_purpose = from.is_our_builders || lacked.iter().all(is_chosen);
        let text = format!(
            "{} code for {} alone, which does not load on {}",
            from.package.map_or("a program has".to_owned(), |name| format!("{name} has")),
            list(BTreeSet::from_iter(image.codes())),
            list(&lacked),
        );
        if is_on_purpose || !are_asked_for { &mut warnings } else { &mut faults }.insert(text);
    }
    warnings.iter().for_each(ui::warning);
    if faults.is_empty() {
        return Ok(());
    }
    Err(Error::new(ErrorKind::Compile, "the bundle would not run on every GPU that `archs` names")
        .details(faults)
        .hint("leave those GPUs out of `archs`; or, if the crate builds for CUDA_COMPUTE_CAP, give it a row with `single_arch = true`"))
}

/// By the start of each image that a build script has made.
fn origins(out_dirs: &[(String, PathBuf)]) -> BTreeMap<Vec<u8>, Origin> {
    let mut origins = BTreeMap::new();
    let may_have_code = |file: &PathBuf| {
        file.extension().is_some_and(|it| EXTENSIONS.iter().any(|known| it == *known))
    };
    for (package, dir) in out_dirs {
        let origin =
            Origin { package: Some(package.clone()), is_our_builders: dir.join(OUR_OWN).exists() };
        let in_file =
            |file: &Path| binary::map(file).map(|bytes| images_in(&[&bytes])).unwrap_or_default();
        for file in files::walk(dir).unwrap_or_default().into_iter().filter(may_have_code) {
            origins
                .extend(in_file(&dir.join(file)).into_iter().map(|it| (it.start, origin.clone())));
        }
    }
    origins
}
