//! Linking the C++ library that a static library's host code needs.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use cuda_platform_core::layout::shared_library_name;
use cuda_platform_core::{Version, process};
use cuda_platform_select::{Context, Env, cc_variables};

use crate::Result;
use crate::cargo::directive::Directive;
use crate::cargo::outputs;
use crate::kernels::plan::set::CheckedSet;

/// The subdirectory of `OUT_DIR` for the host compiler's own library, and nothing else of it.
const DIR: &str = "cuda-platform-libstdc++";

pub fn link(set: &CheckedSet<'_>) -> Result<Vec<Directive>> {
    let env = set.env;
    let [target, host] = ["TARGET", "HOST"].map(|name| env.unwatched(name).unwrap_or_default());
    // This is how users of cc choose another library, or with an empty value none.
    let names = cc_variables("CXXSTDLIB", &target.to_string_lossy(), &host.to_string_lossy());
    if let Some(name) = names.iter().find_map(|name| env.get_even_if_blank(name)) {
        let name = name.to_string_lossy().trim().to_owned();
        return Ok(Vec::from_iter((!name.is_empty()).then_some(Directive::LinkLib(name))));
    }
    let compiler = set.selection.host_compiler.as_ref().map(|it| it.path.as_os_str());
    let Some(archive) = compiler.and_then(|compiler| newer_archive(compiler, env)) else {
        return Ok(vec![Directive::LinkLib("stdc++".to_owned())]);
    };
    // The archive, since the shared library would not be found when the program starts.
    let out_dir = &set.paths.out_dir;
    let contents = fs::read(&archive).cannot("read", &archive)?;
    outputs::write(out_dir, &format!("{DIR}/libstdc++.a"), contents)?;
    Ok(vec![
        Directive::LinkSearch(out_dir.join(DIR)),
        Directive::LinkLib("static:-bundle=stdc++".to_owned()),
    ])
}

/// The `libstdc++.a` of `compiler`, if its objects may need more than the linker's library has: the
/// linker has none, or an older one.
fn newer_archive(compiler: &OsStr, env: &Env) -> Option<PathBuf> {
    let linker = env.unwatched("RUSTC_LINKER").unwrap_or("cc".as_ref());
    let own = file_of(compiler, "libstdc++.so", env).ok()??;
    let suffices = file_of(linker, "libstdc++.so", env).ok()?.is_some_and(|linkers| {
        linkers == own || version(&own).is_some_and(|own| version(&linkers) >= Some(own))
    });
    if suffices { None } else { file_of(compiler, "libstdc++.a", env).ok()? }
}

/// The library `name` as the compiler `driver` finds it. Fails for a program that is no driver.
fn file_of(driver: &OsStr, name: &str, env: &Env) -> Result<Option<PathBuf>, String> {
    let mut command = env.command(driver);
    command.arg(format!("-print-file-name={name}"));
    let answer = process::ask(command)?;
    // It repeats the bare name of a file that it does not have.
    let path = Some(Path::new(answer.trim())).filter(|path| path.is_absolute());
    Ok(path.and_then(|path| path.canonicalize().ok()))
}

/// The `6.0.30` of `libstdc++.so.6.0.30`.
fn version(library: &Path) -> Option<Version> {
    shared_library_name(library)?.1.parse().ok()
}
