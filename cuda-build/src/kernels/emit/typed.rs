//! The typed module of each source, from the signatures that were read or from those that were saved.

use cuda_platform_core::list;

use super::module;
use crate::Result;
use crate::kernels::compile::record::KernelSet;
use crate::kernels::compile::signatures::SetSignatures;
use crate::kernels::plan::set::{CheckedSet, Planned};
use crate::kernels::typed::rust::{self, TypedSource};
use crate::kernels::typed::saved::{self, SAVE_HINT, SignatureFile};

/// The module of each source in `plan`. `read` is `None` in a build without CUDA.
pub fn modules(
    set: &CheckedSet<'_>,
    plan: &[Planned],
    read: Option<(&KernelSet, SetSignatures)>,
) -> Result<Vec<TypedSource>> {
    let description = set.description;
    let path = description.signature_file.as_ref().map(|path| set.paths.absolute(path));
    let saved = match path.as_deref().map(SignatureFile::read).transpose() {
        // With CUDA the file is only checked, and this build may be the one that is to make it.
        Err(error) if read.is_some() => {
            set.warn(error.to_string());
            None
        }
        saved => saved?,
    };
    let mut built = read.map(|(record, read)| record.sources.iter().zip(read.sources));
    let mut modules = Vec::new();
    for Planned { source, .. } in plan {
        let shown = source.shown.display().to_string();
        let from_file =
            saved.as_ref().map(|file| file.sources.get(&source.name).cloned().unwrap_or_default());
        let signatures = match built.as_mut().and_then(Iterator::next) {
            None => from_file.unwrap_or_default(),
            Some((_, Err(error))) => {
                set.warn(format!("the kernels of {shown} get no methods: {error}"));
                Default::default()
            }
            Some((recorded, Ok(mut signatures))) => {
                let archs: Vec<&str> = recorded.variants.iter().map(|it| &*it.arch).collect();
                let changed =
                    from_file.map(|saved| saved::reconcile(&mut signatures, &archs, &saved));
                if let (Some(path), Some(names)) =
                    (&description.signature_file, changed.filter(|it| !it.is_empty()))
                {
                    set.warn(format!(
                        "{} is out of date: in {shown}, these differ: {}\nhint: {SAVE_HINT}",
                        path.display(),
                        list(names)
                    ));
                }
                signatures
            }
        };
        let (name, constant) =
            (source.name.clone(), format!("__TYPED_{}", module::constant(&source.name)));
        let typed =
            TypedSource { name, constant, signatures, mappings: description.mappings.clone() };
        rust::warnings(&shown, &typed).into_iter().for_each(|warning| set.warn(warning));
        modules.push(typed);
    }
    let is_unused =
        |name: &&String| !modules.iter().any(|it| it.signatures.types.contains_key(*name));
    for name in description.mappings.keys().filter(is_unused).filter(|_| built.is_some()) {
        set.warn(format!(
            "no kernel or variable has the type {name:?} of `map_type`\n\
             hint: give its name with namespaces and without typedefs, such as \"__half\""
        ));
    }
    Ok(modules)
}
