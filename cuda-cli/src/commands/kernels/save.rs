//! `kernels --save` and `--check`: the signature files of the user's crates.

use std::collections::BTreeMap;

use cuda_platform_build::internal::typed::{SAVE_HINT, SignatureFile, read_set, reconcile};
use cuda_platform_build::{Error, ErrorKind, Result};
use cuda_platform_core::list;
use cuda_platform_nvcc::Engine;

use super::sets::Found;
use crate::terminal::ui;
use crate::user_files::save::save;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Save,
    Check,
}

pub fn run(engine: &Engine, found: &[Found], mode: Mode) -> Result<()> {
    let mut by_file = BTreeMap::<_, Vec<_>>::new();
    for Found { set, .. } in found.iter().filter(|found| found.is_local) {
        if let Some(path) = &set.signature_file {
            by_file.entry(path).or_default().push(set);
        }
    }
    if by_file.is_empty() {
        return Err(Error::new(ErrorKind::Input, "no build script names a signature file").hint(
            "call `.signatures(\"kernels/signatures.json\")` beside `.typed()` in build.rs",
        ));
    }
    for (path, sets) in by_file {
        let mut saved = match SignatureFile::read(path) {
            Err(error) if mode == Mode::Save => {
                if path.exists() {
                    ui::warning(format_args!(
                        "{}; the new file has only the kernels of this build's architectures",
                        error.summary()
                    ));
                }
                BTreeMap::new()
            }
            file => file?.sources,
        };
        let (mut current, mut changed) = (BTreeMap::new(), Vec::new());
        for set in sets {
            let described = read_set(engine, &set.invocation()?, set).sources;
            for (source, signatures) in set.sources.iter().zip(described) {
                let archs: Vec<&str> = source.variants.iter().map(|it| &*it.arch).collect();
                let (mut signatures, old) = (signatures?, saved.get(&source.name).cloned());
                changed.extend(reconcile(&mut signatures, &archs, &old.unwrap_or_default()));
                current.insert(source.name.clone(), signatures);
            }
        }
        saved.retain(|name, _| !current.contains_key(name));
        changed.extend(saved.keys().map(|name| format!("the source `{name}`")));
        match mode {
            Mode::Save => {
                save(path, &SignatureFile::new(current).to_json())?;
                ui::status("Saved", path.display());
            }
            Mode::Check if changed.is_empty() => ui::status("Fresh", path.display()),
            Mode::Check => {
                let message = format!("{} is out of date, in {}", path.display(), list(changed));
                return Err(Error::new(ErrorKind::Input, message).hint(SAVE_HINT));
            }
        }
    }
    Ok(())
}
