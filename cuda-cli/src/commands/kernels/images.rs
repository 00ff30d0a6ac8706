//! `kernels --save` and `--check`: the images that the user's crates ship.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::{Path, PathBuf};

use cuda_platform_build::internal::prebuilt::{FILE, Manifest, Purpose, SavedSet, ToSave};
use cuda_platform_build::{Error, ErrorKind, Result};
use cuda_platform_core::{files, list};
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::terminal::ui;
use crate::user_files::save::save;

/// The most that crates.io takes for a whole crate, compressed.
const REGISTRY_LIMIT: usize = 10 << 20;
const HINT: &str = "run `cargo cuda-platform kernels --save`";

pub fn run(found: Vec<ToSave>, purpose: Purpose) -> Result<()> {
    let mut by_dir = BTreeMap::<PathBuf, Vec<ToSave>>::new();
    for new in found {
        let sets = by_dir.entry(new.dir.clone()).or_default();
        // Cargo may run one script for the host and for the target.
        if !sets.iter().any(|other| other.set.is_for(&new.set)) {
            sets.push(new);
        }
    }
    let mut packed_sizes = BTreeMap::<PathBuf, usize>::new();
    for (dir, sets) in &by_dir {
        if purpose == Purpose::Save {
            *packed_sizes.entry(sets[0].out_dir.clone()).or_default() += write(dir, sets)?;
        } else {
            check(dir, sets)?;
            ui::status("Fresh", dir.display());
        }
    }
    packed_sizes.into_values().filter_map(size_warning).for_each(ui::warning);
    Ok(())
}

/// Saves `sets` in `dir`, and gives the bytes that their images add to a package.
fn write(dir: &Path, sets: &[ToSave]) -> Result<usize> {
    let (old, mut packed) =
        (Manifest::read(dir).ok(), GzEncoder::new(Vec::new(), Compression::default()));
    let mut names = BTreeSet::new();
    for ToSave { out_dir, set, .. } in sets {
        for image in set.images() {
            let bytes = set.read_image(out_dir, image).map_err(|why| {
                Error::new(ErrorKind::Io, format!("in {}, {why}", out_dir.display())).hint(
                    "let the build script leave the images as they are built, or run `cargo clean`",
                )
            })?;
            files::write_if_changed(&dir.join(&image.file), &bytes)?;
            packed.write_all(&bytes)?;
            names.insert(&image.file);
        }
    }
    save(&dir.join(FILE), &Manifest::text_of(sets.iter().map(|it| it.set.clone()).collect()))?;
    // The folder may have files of the user's too, so only those that we listed are removed.
    for image in old.iter().flat_map(Manifest::images).filter(|it| !names.contains(&it.file)) {
        files::remove(&dir.join(&image.file))?;
    }
    for ToSave { set, .. } in sets {
        let codes = BTreeSet::from_iter(set.images().flat_map(|image| &image.codes));
        ui::status(
            "Saved",
            format_args!(
                "{} in {}: {}, by CUDA {}, for drivers from CUDA {} on",
                ui::count(set.images().count(), "image"),
                dir.display(),
                list(codes),
                set.toolkit,
                set.driver
            ),
        );
    }
    Ok(packed.finish()?.len())
}

fn size_warning(packed: usize) -> Option<String> {
    (packed >= REGISTRY_LIMIT / 4 * 3).then(|| {
        format!(
            "the images add {:.1} MiB to the package, and crates.io takes {} MiB in all; save \
             fewer architectures with CUDA_PLATFORM_ARCHS, or fewer instances",
            packed as f64 / f64::from(1 << 20),
            REGISTRY_LIMIT >> 20
        )
    })
}

/// Fails unless `dir` has just what the build scripts have made anew.
fn check(dir: &Path, sets: &[ToSave]) -> Result<()> {
    let saved = Manifest::read(dir).map_err(|error| error.hint(HINT))?.sets;
    let fail = |why: String| {
        Error::new(
            ErrorKind::Input,
            format!("the images in {} are out of date: {why}", dir.display()),
        )
        .hint(HINT)
    };
    if saved.iter().any(|old| !sets.iter().any(|new| old.is_for(&new.set))) {
        return Err(fail("they are for sources or a format that no script builds".to_owned()));
    }
    for ToSave { set: new, .. } in sets {
        let old = saved.iter().find(|old| old.is_for(new));
        let old = old.ok_or_else(|| fail("a set of kernels has none".to_owned()))?;
        difference(old, new).map_or(Ok(()), |why| Err(fail(why)))?;
        old.images().try_for_each(|image| old.read_image(dir, image).map(drop)).map_err(fail)?;
        // The manifest's own word is not enough, since anyone can compute a digest.
        if let Some((source, _)) =
            old.sources.iter().zip(&new.sources).find(|(old, new)| old != new)
        {
            let message = format!(
                "the images of `{}` in {} are not what its source gives",
                source.name,
                dir.display()
            );
            return Err(Error::new(ErrorKind::Input, message).hint(format!(
                "{HINT}; if they were saved on another machine, set `host_compiler = \"managed\"` on both"
            )));
        }
    }
    Ok(())
}

/// What `new` was made from that `old` was not.
fn difference(old: &SavedSet, new: &SavedSet) -> Option<String> {
    let codes = |set: &SavedSet| BTreeSet::from_iter(set.images().flat_map(|it| it.codes.clone()));
    let mut names = new.files.keys().chain(old.files.keys());
    if old.options != new.options {
        Some("the build script's options have changed".to_owned())
    } else if let Some(name) = names.find(|name| old.files.get(*name) != new.files.get(*name)) {
        Some(format!("{name} has changed"))
    } else if (old.toolkit, old.driver) != (new.toolkit, new.driver) {
        Some(format!("CUDA {} made them, and the settings choose {}", old.toolkit, new.toolkit))
    } else if codes(old) != codes(new) {
        Some(format!("they have {}, and the settings give {}", list(codes(old)), list(codes(new))))
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_images_near_the_registrys_limit_earn_a_warning() {
        assert_eq!(super::size_warning(7 << 20), None);
        assert!(super::size_warning(8 << 20).unwrap().starts_with("the images add 8.0 MiB"));
    }
}
