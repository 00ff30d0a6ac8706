//! `kernels --save` and `--check`: the signature files of the user's crates.

use std::collections::BTreeMap;

use cuda_platform_build::internal::KernelSet;
use cuda_platform_build::internal::prebuilt::Purpose;
use cuda_platform_build::internal::typed::{
    SAVE_HINT, SignatureFile, Signatures, read_set, reconcile,
};
use cuda_platform_build::{Error, ErrorKind, Result};
use cuda_platform_core::list;
use cuda_platform_nvcc::Engine;

use super::sets::Found;
use crate::terminal::ui;
use crate::user_files::save::save;

pub fn run(engine: &Engine, found: &[Found], purpose: Purpose) -> Result<()> {
    let mut by_file = BTreeMap::<_, Vec<_>>::new();
    for Found { set, .. } in found.iter().filter(|found| found.is_local) {
        if let Some(path) = &set.signature_file {
            by_file.entry(path).or_default().push(set);
        }
    }
    for (path, sets) in by_file {
        let mut saved = match SignatureFile::read(path) {
            Err(error) if purpose == Purpose::Save => {
                if path.exists() {
                    ui::warning(format_args!(
                        "{}; the new file has only the kernels of this build's architectures",
                        error.summary()
                    ));
                }
                SignatureFile::default()
            }
            file => file?,
        };
        let (mut current, mut changed) = (SignatureFile::default(), Vec::new());
        for set in sets {
            for (source, mut signatures) in set.sources.iter().zip(signatures(engine, set)?) {
                let archs: Vec<&str> = source.variants.iter().map(|it| &*it.arch).collect();
                let old = saved.entry(set.is_library, &source.name, &source.shown);
                changed.extend(reconcile(&mut signatures, &archs, old));
                *current.entry(set.is_library, &source.name, &source.shown) = signatures;
            }
        }
        for (old, new) in
            [(&saved.sources, &current.sources), (&saved.library_sources, &current.library_sources)]
        {
            let gone = old.keys().filter(|name| !new.contains_key(*name));
            changed.extend(gone.map(|name| format!("the source `{name}`")));
        }
        if purpose == Purpose::Save {
            save(path, &current.to_json())?;
            ui::status("Saved", path.display());
        } else if changed.is_empty() {
            ui::status("Fresh", path.display());
        } else {
            let message = format!("{} is out of date, in {}", path.display(), list(changed));
            return Err(Error::new(ErrorKind::Input, message).hint(SAVE_HINT));
        }
    }
    Ok(())
}

/// The signatures that the build script has read and checked, if it has those of every source.
pub fn recorded(set: &KernelSet) -> Option<Vec<Signatures>> {
    set.sources.iter().map(|source| source.signatures.clone()).collect()
}

fn signatures(engine: &Engine, set: &KernelSet) -> Result<Vec<Signatures>> {
    match recorded(set) {
        Some(recorded) => Ok(recorded),
        None if set.is_library => Err(Error::new(
            ErrorKind::Compile,
            "the launchers of a static library could not be read",
        )
        .hint("correct what the build script's warning reports")),
        None => read_set(engine, &set.invocation()?, set).into_iter().collect(),
    }
}
