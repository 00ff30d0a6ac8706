//! The toolkit's shared libraries that programs need.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use cuda_platform_build::{Component, Result, Toolkit};
use cuda_platform_core::Linkage;
use cuda_platform_core::layout::{shared_library_name, sublibraries};
use cuda_platform_select::Selection;

use crate::binary::Binary;
use crate::libraries::OTHER_LIBRARIES;

pub struct Libraries<'a> {
    pub(super) toolkit: &'a Toolkit,
    pub(super) components: BTreeSet<Component>,
    /// Those of no component.
    others: BTreeSet<PathBuf>,
}

impl<'a> Libraries<'a> {
    /// Those of `selection` that are not only there because of `linked`, which a program may no longer
    /// name. The loader uses a folder only if it has them all.
    pub fn requested(
        toolkit: &'a Toolkit,
        selection: &Selection,
        linked: &BTreeSet<Component>,
    ) -> Self {
        let with_needs = |all: Vec<Component>| Component::with_needs(&all, toolkit.release());
        let of_links = with_needs(linked.iter().copied().collect());
        let mut asked = selection.requested.clone();
        asked.retain(|component| !of_links.contains(component) || *component == Component::Runtime);
        let mut components = BTreeSet::from_iter(with_needs(asked));
        components
            .retain(|it| *it != Component::Runtime || selection.cudart != Some(Linkage::Static));
        Self { toolkit, components, others: BTreeSet::new() }
    }

    /// Adds those that `binary` is linked to and those that they need. Gives whether it has any.
    pub fn add_linked(&mut self, binary: &Binary) -> Result<bool> {
        let toolkit = self.toolkit;
        let mut has_any = false;
        for name in binary.needed.iter().chain(&binary.opened) {
            let is_named = |component: &Component| {
                self.files_of(*component).iter().any(|file| file.ends_with(name))
            };
            let is_other = shared_library_name(name.as_ref()).is_some_and(|(stem, _)| {
                OTHER_LIBRARIES.iter().any(|start| stem.starts_with(start))
            });
            if let Some(component) = Component::all().find(is_named) {
                self.components
                    .extend(Component::with_needs(&[component], toolkit.version().release));
            } else if let Some(file) = toolkit.layout().library_file(name).filter(|_| is_other) {
                if self.others.insert(file.clone()) {
                    self.add_linked(&Binary::read(&file)?)?;
                }
            } else {
                continue;
            }
            has_any = true;
        }
        Ok(has_any)
    }

    fn files_of(&self, component: Component) -> Vec<PathBuf> {
        let found = component.row().library.as_ref().zip(self.toolkit.library(component));
        let with_inner =
            |(library, file)| [sublibraries(library, file), vec![Path::to_owned(file)]];
        found.into_iter().flat_map(with_inner).flatten().collect()
    }

    pub fn files(&self) -> Vec<PathBuf> {
        let own = self.components.iter().flat_map(|component| self.files_of(*component));
        self.others.iter().cloned().chain(own).collect()
    }

    /// The names without a version, by which cudarc and its like open the files, each before its file's.
    pub fn plain_names(&self) -> BTreeMap<PathBuf, PathBuf> {
        let names = |file: PathBuf| {
            let plain = format!("lib{}.so", shared_library_name(&file)?.0);
            (!file.ends_with(&plain)).then_some((plain.into(), file.file_name()?.into()))
        };
        self.files().into_iter().filter_map(names).collect()
    }
}
