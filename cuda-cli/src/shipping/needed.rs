//! Following a program's needed libraries to the end.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use cuda_platform_build::Result;

use crate::binary::Binary;
use crate::libraries::{is_of_driver, is_of_toolkit, stem_of};

/// The libraries that the program at `path` needs, in any number of steps, and that come from neither
/// CUDA nor the system, each after the name that it is needed by. `dirs` are those of the link.
pub fn built_libraries(path: &Path, dirs: &[PathBuf]) -> Result<BTreeMap<String, PathBuf>> {
    let (mut found, mut waiting) = (BTreeMap::new(), vec![path.to_owned()]);
    while let Some(path) = waiting.pop() {
        let binary = Binary::read(&path)?;
        let origin = path.with_file_name("");
        let own = binary.run_path.iter().flat_map(|run_path| run_path.dirs());
        let own = own.map(|dir| {
            dir.replace("${ORIGIN}", "$ORIGIN").replace("$ORIGIN", &origin.to_string_lossy())
        });
        let searched = own.map(PathBuf::from).chain(dirs.iter().cloned()).chain([origin.clone()]);
        let searched = Vec::from_iter(searched.filter(|dir| !is_system(dir)));
        for name in binary.needed.iter().filter(|name| may_be_built(name)) {
            let file = searched.iter().map(|dir| dir.join(name)).find(|file| file.is_file());
            if let Some(file) = file.filter(|_| !found.contains_key(name)) {
                found.insert(name.clone(), file.clone());
                waiting.push(file);
            }
        }
    }
    Ok(found)
}

fn is_system(dir: &Path) -> bool {
    ["/lib", "/lib64", "/usr/lib", "/usr/lib64"].iter().any(|system| dir.starts_with(system))
}

/// The C library and the loader belong together, wherever a copy of one may lie.
fn may_be_built(name: &str) -> bool {
    let of_system = ["c", "m", "dl", "rt", "pthread", "util", "gcc_s", "stdc++"];
    let is_cudas = is_of_driver(name) || stem_of(name.as_ref()).is_some_and(is_of_toolkit);
    let is_systems = stem_of(name.as_ref()).is_some_and(|stem| of_system.contains(&stem));
    !is_cudas && !is_systems && !name.starts_with("ld-") && !name.contains('/')
}
