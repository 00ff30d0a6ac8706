//! Where an nvcc that has no toolkit around it gets its headers and libraries: from its profile, a
//! wrapper's flags, a module's variables, or the compiler's own wrapper, as in a Nix shell.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use cuda_platform_core::{Component, process};

use super::DryRun;
use crate::inputs::env::Env;

/// They change the answers below, so cargo must watch them.
const SEARCH_VARIABLES: [&str; 5] =
    ["CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "NIX_CFLAGS_COMPILE", "NIX_LDFLAGS"];

/// A library that nothing has, so that the linker tries every directory.
const NO_SUCH_FILE: &str = "cuda-platform-no-such-file";

/// The prefixes that `nvcc.profile` names, nvcc's own first, and then those in which the compiler and
/// the linker find parts of CUDA.
pub fn of(nvcc: &Path, env: &Env) -> Vec<PathBuf> {
    for name in SEARCH_VARIABLES {
        env.get(name);
    }
    let dry_run = DryRun::of(nvcc, env);
    let value = |name| dry_run.variable(name);
    let flags =
        ["INCLUDES", "LIBRARIES"].into_iter().filter_map(value).flat_map(|flags| flags.split('"'));
    let named = flags.filter_map(|flag| flag.strip_prefix("-I").or(flag.strip_prefix("-L")));

    let mut searched = header_dirs(nvcc, env);
    searched.extend(library_dirs(&dry_run, env));
    // What is in `/usr` is a toolkit of its own, and is found as one.
    searched.retain(|dir| {
        has_cuda(dir) && !dir.starts_with("/usr/include") && !dir.starts_with("/usr/lib")
    });
    let dirs = named.map(Path::new).chain(searched.iter().map(PathBuf::as_path));
    let top = value("TOP").map(|top| Path::new(top.trim()));
    let prefixes = top.into_iter().chain(dirs.filter_map(Path::parent));
    prefixes.filter_map(|prefix| prefix.canonicalize().ok()).collect()
}

/// gcc and clang list them one on each line, before they fail to find anything.
fn header_dirs(nvcc: &Path, env: &Env) -> Vec<PathBuf> {
    let mut command = env.command(nvcc);
    command.args(["-Xcompiler=-v", "-E", "-x", "cu", "-", "-o", "/dev/null"]);
    let said = output_of(command);
    said.lines().filter_map(|line| line.strip_prefix(' ')).map(PathBuf::from).collect()
}

/// GNU ld and gold name each file that they try.
fn library_dirs(dry_run: &DryRun, env: &Env) -> Vec<PathBuf> {
    let name = dry_run.preprocessor().and_then(|words| words.into_iter().next());
    let compiler = name.and_then(|name| which::which_in(name, dry_run.variable("PATH"), ".").ok());
    let Some(mut command) = compiler.or_else(|| env.which("gcc")).map(|path| env.command(path))
    else {
        return Vec::new();
    };
    command.args(["-shared", "-Wl,--verbose", &format!("-l:{NO_SUCH_FILE}"), "-o", "/dev/null"]);
    let said = output_of(command);
    let before_file = said.lines().filter_map(|line| Some(line.split_once(NO_SUCH_FILE)?.0));
    let dirs = before_file.filter_map(|text| Some(&text[text.find('/')?..]));
    dirs.filter_map(|dir| Path::new(dir).canonicalize().ok()).collect()
}

fn output_of(mut command: Command) -> String {
    command.stdin(Stdio::null());
    process::run(command, process::QUERY_LIMIT).map(|it| it.output).unwrap_or_default()
}

fn has_cuda(dir: &Path) -> bool {
    let rows = || Component::all().map(Component::row);
    let headers = rows().filter_map(|row| row.headers.first().copied());
    let headers = headers.chain(["crt/host_config.h", "nv/target"]).map(str::to_owned);
    let stems = rows().filter_map(|row| Some(row.library.as_ref()?.stem));
    let libraries = stems.flat_map(|stem| [format!("lib{stem}.so"), format!("lib{stem}_static.a")]);
    headers.chain(libraries).any(|name| dir.join(name).is_file())
}
