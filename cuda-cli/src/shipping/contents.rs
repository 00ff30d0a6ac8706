//! What goes into a bundle.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use cuda_platform_build::{Component, Error, ErrorKind, Result, Tool, Toolkit};
use cuda_platform_core::layout::entries;
use cuda_platform_select::Request;

use super::headers::Headers;
use super::libraries::Libraries;
use super::licences::Licences;
use crate::binary::{self, Binary};
use crate::terminal::ui;

/// What is at one path in a bundle.
pub enum Content {
    Copy(PathBuf),
    /// A file, with other contents.
    Edited(PathBuf, Vec<u8>),
    /// Another name for the file of this name.
    Link(PathBuf),
}

#[derive(Default)]
pub struct Contents(pub BTreeMap<PathBuf, Content>);

impl Contents {
    /// Adds `file`, or all that is under it, to the bundle's `folder`. The first of a name stays.
    fn add(&mut self, folder: &Path, file: &Path) {
        let place = folder.join(file.file_name().unwrap_or_default());
        if file.is_dir() {
            // The system's limit on links in a path ends a loop of them.
            entries(file).iter().for_each(|inner| self.add(&place, inner));
        } else if file.is_file() {
            self.0.entry(place).or_insert_with(|| Content::Copy(file.to_owned()));
        }
    }

    /// Adds a file that the build made, with only those folders in its run path that move with it.
    pub fn add_built(
        &mut self,
        folder: &str,
        name: &Path,
        file: &Path,
        binary: &Binary,
    ) -> Result<()> {
        let mut item = Content::Copy(file.to_owned());
        if let Some(run_path) = &binary.run_path {
            // A library's own run path would keep it from using the program's.
            let beside = (!folder.is_empty()).then_some("$ORIGIN");
            let moving = run_path.dirs().filter(|dir| dir.starts_with('$') && Some(*dir) != beside);
            let mut bytes = binary::map(file)?.to_vec();
            run_path.replace(&mut bytes, &Vec::from_iter(beside.into_iter().chain(moving)));
            item = Content::Edited(file.to_owned(), bytes);
        }
        match self.0.insert(Path::new(folder).join(name), item) {
            Some(Content::Copy(other) | Content::Edited(other, _)) if other != file => Err(
                Error::new(ErrorKind::Input, format!("two programs are named {}", name.display()))
                    .hint("bundle them into separate folders"),
            ),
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
        for (component, prefix) in toolkit.supplements() {
            if libraries.components.contains(component) {
                self.add("".as_ref(), &prefix.join("licenses"));
            }
        }
        Ok(())
    }

    /// What a program needs that is not passed on, and so needs no licences.
    pub fn for_this_machine(libraries: &Libraries<'_>, request: &Request<'_>) -> Self {
        let mut contents = Self::default();
        contents.add_libraries(libraries, request, Headers::All);
        if libraries.components.contains(&Component::Tileiras) {
            contents.add_tileiras(libraries.toolkit);
        }
        contents
    }

    /// The assembler with what it runs and opens, which it looks for from its own place. NVIDIA's
    /// licence does not let a bundle have these programs.
    fn add_tileiras(&mut self, toolkit: &Toolkit) {
        let tools =
            [("bin", Tool::Tileiras), ("bin", Tool::Ptxas), ("nvvm/libdevice", Tool::Libdevice)];
        for (folder, tool) in tools {
            toolkit.tool(tool).iter().for_each(|file| self.add(folder.as_ref(), file));
        }
        if let Some(library) = toolkit.layout().libnvvm() {
            self.add("lib".as_ref(), &library);
            self.0.insert("nvvm/lib64/libnvvm.so".into(), Content::Copy(library));
        }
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
        let names = libraries.plain_names().into_iter();
        self.0.extend(names.map(|(name, file)| (folder.join(name), Content::Link(file))));
        if libraries.components.contains(&Component::Nvrtc) {
            for (place, source) in headers.of(libraries.toolkit) {
                self.add(&Path::new("include").join(place).with_file_name(""), &source);
            }
        }
    }

    /// The size in `dir` of each program and library, and of each other folder as a whole.
    pub fn outline(&self, dir: &Path) -> Vec<(String, u64)> {
        let mut sizes = BTreeMap::new();
        for (place, _) in self.0.iter().filter(|(_, item)| !matches!(item, Content::Link(_))) {
            let whole =
                ["include", "licenses"].into_iter().find(|folder| place.starts_with(folder));
            let name =
                whole.map_or_else(|| place.display().to_string(), |folder| format!("{folder}/"));
            *sizes.entry((name.contains('/'), name)).or_default() +=
                dir.join(place).metadata().map_or(0, |m| m.len());
        }
        sizes.into_iter().map(|((_, name), bytes)| (name, bytes)).collect()
    }
}

#[cfg(test)]
mod tests {
    use cuda_platform_build::internal::features_named;
    use cuda_platform_select::Selection;
    use cuda_platform_tests::{HOST, Machine};

    use super::*;

    #[test]
    #[ignore = "needs pip, and installs a toolkit, which no other unit test does"]
    fn tools_what_was_installed_beside_the_toolkit_is_bundled_with_its_licence() {
        let machine = Machine::bare();
        let (env, features) = (machine.env(), features_named(["nvrtc", "cutlass", "nvjpeg"]));
        let request = Request::gather(&env, features, HOST, HOST).unwrap();
        let selection = Selection::make(&request, &|_| {}).unwrap();
        let libraries =
            Libraries::requested(selection.toolkit.as_ref().unwrap(), &selection, &BTreeSet::new());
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
