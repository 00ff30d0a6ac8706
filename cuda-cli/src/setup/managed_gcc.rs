//! Keeps the managed gcc's libraries out of the programs that other compilers link.

use std::path::{Component, Path, PathBuf};

use cuda_platform_core::process;

use super::{Setup, Variables};

impl Setup<'_> {
    /// CMake adds the library directories of nvcc's host compiler to the link of any program that has
    /// CUDA code. The machine's compiler would then find the managed one's older C library. CMake
    /// reads this variable from 3.27 on.
    pub(super) fn for_cmakes_linker(&self) -> Option<Variables> {
        let compiler = self.selection.host_compiler.as_ref()?;
        let own = compiler.managed_dir.as_ref()?;
        let mut command = self.request.env.command(&compiler.path);
        command.arg("-print-search-dirs").env("LC_ALL", "C");
        let answer = process::ask(command).ok()?;
        let list = answer.lines().find_map(|line| line.strip_prefix("libraries: ="))?;
        let dirs = std::env::split_paths(list).filter(|dir| dir.starts_with(own) && dir.is_dir());
        let dirs: Vec<_> = dirs.map(|dir| without_dots(&dir).into_os_string()).collect();
        let name = "CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES_EXCLUDE";
        Some([(name.to_owned(), dirs.join(";".as_ref()))].into())
    }
}

/// `path` as CMake spells it, which follows no link.
fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            part => plain.push(part),
        }
    }
    plain
}
