//! The typed module of each source, from the signatures that were read or from those that were saved.

use cuda_platform_core::list;

use super::module;
use crate::Result;
use crate::kernels::compile::images::CompiledImage;
use crate::kernels::compile::typed::Read;
use crate::kernels::plan::set::{CheckedSet, Planned};
use crate::kernels::prebuilt;
use crate::kernels::typed::model::Signatures;
use crate::kernels::typed::rust::{self, Linked, TypedSource};
use crate::kernels::typed::saved::{self, SAVE_HINT, SignatureFile};

/// The module of each source of a set of `images`. Nothing is `read` in a build without CUDA.
pub fn of_images(
    set: &CheckedSet<'_>,
    plan: &[Planned],
    images: &[CompiledImage],
    read: Read,
) -> Result<Vec<TypedSource>> {
    let sources = plan.iter().enumerate().map(|(index, planned)| {
        let own = images.iter().filter(|image| image.index == index);
        let constant = format!("__TYPED_{}", module::constant(&planned.source.name));
        let code =
            Linked::Images { constant, apart: own.filter_map(|it| it.instance.clone()).collect() };
        (planned, code)
    });
    modules(set, sources, read)
}

/// The same for a static library.
pub fn of_library(set: &CheckedSet<'_>, plan: &[Planned], read: Read) -> Result<Vec<TypedSource>> {
    let sources = plan.iter().map(|planned| {
        let why = match set.selection.toolkit {
            None => format!("the program was built without CUDA, since {}", set.selection.why_none),
            Some(_) => format!(
                "`min_arch` or `exclude_archs` leaves {} none of {}",
                planned.source.shown.display(),
                list(&set.selection.targets)
            ),
        };
        (planned, Linked::Library { absent: planned.targets.is_empty().then_some(why) })
    });
    modules(set, sources, read)
}

fn modules<'a>(
    set: &CheckedSet<'_>,
    sources: impl Iterator<Item = (&'a Planned, Linked)>,
    read: Read,
) -> Result<Vec<TypedSource>> {
    let (description, has_code) = (set.description, !read.is_empty());
    if !description.typed {
        return Ok(Vec::new());
    }
    let path = description.signature_file.as_ref().map(|path| set.paths.absolute(path));
    let mut saved = match path.as_deref().map(SignatureFile::read).transpose() {
        // With CUDA the file is only checked, and this build may be the one that is to make it.
        Err(error) if has_code => {
            set.warn(error.to_string());
            None
        }
        Ok(None) if !has_code => prebuilt::signatures(set)?,
        saved => saved?,
    };
    let (mut read, mut modules) = (read.into_iter(), Vec::new());
    for (planned @ Planned { source, .. }, code) in sources {
        let shown = source.shown.display().to_string();
        let is_library = matches!(code, Linked::Library { .. });
        let from_file = (saved.as_mut())
            .map(|file| file.entry(is_library, &source.name, &source.shown).clone());
        let signatures = match (read.next(), from_file) {
            (None, from_file) => from_file.unwrap_or_default(),
            (Some(Err(error)), _) => {
                let what = if is_library { "launchers" } else { "kernels" };
                let form = if is_library { "declarations" } else { "methods" };
                set.warn(format!("the {what} of {shown} get no {form}: {error}"));
                Signatures::default()
            }
            (Some(Ok(signatures)), None) => signatures,
            (Some(Ok(signatures)), Some(saved)) => reconciled(set, planned, signatures, &saved),
        };
        let (name, mappings) = (source.name.clone(), description.mappings.clone());
        let typed = TypedSource { name, code, signatures, mappings };
        rust::warnings(&shown, &typed).into_iter().for_each(|warning| set.warn(warning));
        modules.push(typed);
    }
    let is_unused =
        |name: &&String| !modules.iter().any(|it| it.signatures.types.contains_key(*name));
    for name in description.mappings.keys().filter(is_unused).filter(|_| has_code) {
        set.warn(format!(
            "no kernel or variable has the type {name:?} of `map_type`\n\
             hint: give its name with namespaces and without typedefs, such as \"__half\""
        ));
    }
    Ok(modules)
}

/// `built`, with the saved kernels of other architectures. It warns if the two differ otherwise.
fn reconciled(
    set: &CheckedSet<'_>,
    Planned { source, targets, stand_in, .. }: &Planned,
    mut built: Signatures,
    saved: &Signatures,
) -> Signatures {
    let archs = targets.iter().map(|target| target.via).chain(*stand_in);
    let archs = Vec::from_iter(archs.map(|arch| arch.to_string()));
    let names = saved::reconcile(&mut built, &Vec::from_iter(archs.iter().map(|it| &**it)), saved);
    if let Some(path) = set.description.signature_file.as_ref().filter(|_| !names.is_empty()) {
        set.warn(format!(
            "{} is out of date: in {}, these differ: {}\nhint: {SAVE_HINT}",
            path.display(),
            source.shown.display(),
            list(names)
        ));
    }
    built
}
