//! What goes into a bundle.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use cuda_platform_build::{Component, Error, ErrorKind, Result, Toolkit};
use cuda_platform_core::Linkage;
use cuda_platform_core::layout::{entries, shared_library_name, sublibraries};
use cuda_platform_select::{Request, Selection};

use super::headers::Headers;
use super::licences::Licences;
use crate::binary::Binary;
use crate::libraries::OTHER_LIBRARIES;
use crate::terminal::ui;

/// The shared libraries that a bundle's programs need.
pub struct Libraries<'a> {
    toolkit: &'a Toolkit,
    components: BTreeSet<Component>,
    /// Those of no component.
    others: BTreeSet<PathBuf>,
}

impl<'a> Libraries<'a> {
    /// Those that features ask for. The loader uses a folder only if it has them all.
    pub fn requested(toolkit: &'a Toolkit, selection: &Selection) -> Self {
        let is_static = |component| {
            component == Component::Runtime && selection.cudart == Some(Linkage::Static)
        };
        let components =
            selection.requested.iter().copied().filter(|component| !is_static(*component));
        Self { toolkit, components: components.collect(), others: BTreeSet::new() }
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

/// The file to copy to each path in the bundle.
#[derive(Default)]
pub struct Contents(pub BTreeMap<PathBuf, PathBuf>);

impl Contents {
    /// Adds `file`, or all that is under it, to the bundle's `folder`. The first of a name stays.
    fn add(&mut self, folder: &Path, file: &Path) {
        let place = folder.join(file.file_name().unwrap_or_default());
        if file.is_dir() {
            // The system's limit on links in a path ends a loop of them.
            entries(file).iter().for_each(|inner| self.add(&place, inner));
        } else if file.is_file() {
            self.0.entry(place).or_insert_with(|| file.to_owned());
        }
    }

    pub fn add_program(&mut self, program: &Path) -> Result<()> {
        let name = Path::new(program.file_name().unwrap_or_default());
        match self.0.insert(name.to_owned(), program.to_owned()) {
            Some(other) if other != program => Err(Error::new(
                ErrorKind::Input,
                format!("two programs are named {}", name.display()),
            )
            .hint("bundle them into separate folders")),
            _ => Ok(()),
        }
    }

    pub fn add_toolkit(
        &mut self,
        libraries: &Libraries<'_>,
        request: &Request<'_>,
        headers: Headers,
    ) -> Result<()> {
        let toolkit = libraries.toolkit;
        self.add_libraries(libraries, request, headers);
        if headers == Headers::Distributable && libraries.components.contains(&Component::Nvrtc) {
            ui::warning(
                "include/ has only the headers that NVIDIA's licence lets you pass on, so not \
                 mma.h, cooperative_groups.h or a library's; `--all-headers` copies all, for \
                 your own machines",
            );
        }
        let licences = Licences::new(toolkit, request)?;
        // cudart is in the program if it is not beside it.
        let with_code =
            libraries.components.iter().filter(|component| component.row().library.is_some());
        let packages: BTreeSet<Component> =
            with_code.chain(&[Component::Runtime]).map(|c| c.row().package).collect();
        for component in packages {
            let found = licences.of(component);
            if found.is_empty() {
                ui::warning(format_args!(
                    "no licence was found for {component} in {}; add NVIDIA's to the bundle \
                     before you pass it on",
                    toolkit.root().display()
                ));
            }
            for (package, file) in found {
                self.add(&Path::new("licenses").join(package), &file);
            }
        }
        Ok(())
    }

    /// What a program needs that is not passed on, and so needs no licences.
    pub fn for_this_machine(libraries: &Libraries<'_>, request: &Request<'_>) -> Self {
        let mut contents = Self::default();
        contents.add_libraries(libraries, request, Headers::All);
        contents
    }

    /// With NVRTC come the toolkit's `headers`, for the code that a program gives it.
    fn add_libraries(
        &mut self,
        libraries: &Libraries<'_>,
        request: &Request<'_>,
        headers: Headers,
    ) {
        // Windows has no run paths, and looks beside the program.
        let folder = Path::new(if request.platform.is_windows() { "" } else { "lib" });
        libraries.files().iter().for_each(|file| self.add(folder, file));
        if libraries.components.contains(&Component::Nvrtc) {
            for (place, source) in headers.of(libraries.toolkit) {
                self.add(&Path::new("include").join(place).with_file_name(""), &source);
            }
        }
    }

    /// The size of each program and library, and of each other folder as a whole.
    pub fn outline(&self) -> Vec<(String, u64)> {
        let mut sizes = BTreeMap::new();
        for (place, file) in &self.0 {
            let whole =
                ["include", "licenses"].into_iter().find(|folder| place.starts_with(folder));
            let name =
                whole.map_or_else(|| place.display().to_string(), |folder| format!("{folder}/"));
            *sizes.entry((name.contains('/'), name)).or_default() +=
                file.metadata().map_or(0, |m| m.len());
        }
        sizes.into_iter().map(|((_, name), bytes)| (name, bytes)).collect()
    }
}

#[cfg(test)]
mod tests {
    use cuda_platform_build::internal::features_named;
    use cuda_platform_tests::{HOST, Machine};

    use super::*;

    #[test]
    #[ignore = "needs pip, and installs a toolkit, which no other unit test does"]
    fn tools_what_was_installed_beside_the_toolkit_is_bundled_with_its_licence() {
        let machine = Machine::bare();
        let (env, features) = (machine.env(), features_named(["nvrtc", "cutlass", "nvjpeg"]));
        let request = Request::gather(&env, features, HOST, HOST).unwrap();
        let selection = Selection::make(&request, &|_| {}).unwrap();
        let libraries = Libraries::requested(selection.toolkit.as_ref().unwrap(), &selection);
        for headers in [Headers::Distributable, Headers::All] {
            let mut contents = Contents::default();
            contents.add_toolkit(&libraries, &request, headers).unwrap();
            let has = |path: &str| contents.0.contains_key(Path::new(path));
            assert!(has("include/cute/tensor.hpp") && has("include/cutlass/cutlass.h"));
            assert!(has("lib/libnvjpeg.so.13") && has("licenses/nvidia-nvjpeg/License.txt"));
            assert_eq!(has("include/nvjpeg.h"), headers == Headers::All);
        }
    }
}
