//! What a link needs of CUDA.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use cuda_platform_build::Component;

use super::line::{Library, Line};
use crate::binary::Binary;
use crate::libraries::{component_of, is_of_toolkit, stem_of};

#[derive(Debug, Default)]
pub struct Needs {
    /// Whether a `-l` names one of CUDA's libraries.
    pub names_cuda: bool,
    /// The components of those, and of the libraries that `loaded` names.
    pub components: BTreeSet<Component>,
    /// Those of them that the link's own folders have no file for.
    pub unprovided: BTreeSet<Component>,
    /// The names of the toolkit's shared libraries that the result needs in order to start.
    pub loaded: BTreeSet<String>,
    /// The name by which a shared library in the link needs cudart.
    pub cudart_of_others: Option<String>,
}

impl Needs {
    /// For a `line` that will get the folders `ours` ahead of its own.
    pub fn of(line: &Line, ours: &[PathBuf]) -> Self {
        let (mut needs, own) = (Self::default(), line.search_dirs());
        let all = [ours, &own].concat();
        for library in line.libraries() {
            let verbatim = library.stem.strip_prefix(':').and_then(|name| stem_of(name.as_ref()));
            let stem = verbatim.unwrap_or(library.stem);
            let component = component_of(stem);
            let is_cudas = component.is_some() || is_of_toolkit(stem);
            needs.names_cuda |= is_cudas;
            needs.components.extend(component);
            needs.unprovided.extend(component.filter(|_| find(&library, &own).is_none()));
            let file = find(&library, if is_cudas { &all } else { &own });
            file.iter().for_each(|file| needs.add_if_shared(file));
        }
        line.inputs().for_each(|file| needs.add_if_shared(file));
        needs
    }

    fn add_if_shared(&mut self, file: &Path) {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        if !name.ends_with(".so") && !name.contains(".so.") {
            return;
        }
        // What is not one is a linker script, or else the linker's to complain about.
        let Ok(binary) = Binary::read(file) else { return };
        let is_toolkits = |name: &String| stem_of(name.as_ref()).is_some_and(is_of_toolkit);
        if let Some(name) = binary.soname.filter(is_toolkits) {
            self.loaded.insert(name);
            return;
        }
        for name in binary.needed.into_iter().filter(is_toolkits) {
            let component = stem_of(name.as_ref()).and_then(component_of);
            self.components.extend(component);
            self.unprovided.extend(component.filter(|_| !file.with_file_name(&name).exists()));
            if component == Some(Component::Runtime) {
                self.cudart_of_others = Some(name.clone());
            }
            self.loaded.insert(name);
        }
    }

    pub fn is_empty(&self) -> bool {
        !self.names_cuda && self.loaded.is_empty()
    }
}

/// The file that the linker takes for `library`.
fn find(library: &Library<'_>, dirs: &[PathBuf]) -> Option<PathBuf> {
    let names = match (library.stem.strip_prefix(':'), library.stem) {
        (Some(name), _) => vec![name.to_owned()],
        (None, stem) if library.is_static => vec![format!("lib{stem}.a")],
        (None, stem) => vec![format!("lib{stem}.so"), format!("lib{stem}.a")],
    };
    dirs.iter().flat_map(|dir| names.iter().map(|name| dir.join(name))).find(|file| file.is_file())
}
