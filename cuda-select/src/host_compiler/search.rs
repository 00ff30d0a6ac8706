//! The C++ compilers that are on the machine.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use cuda_platform_core::layout::entries;

use super::flags::{self, NO_VERSION_CHECK};
use super::{Family, HostCompiler, Rejection};
use crate::inputs::env::Env;
use crate::inputs::request::Request;
use crate::toolkit::DryRun;

/// Programs that may stand before a compiler in `CXX`. nvcc takes the compiler alone.
const LAUNCHERS: [&str; 5] = ["ccache", "sccache", "distcc", "icecc", "buildcache"];

/// The compiler that a setting or a variable names, with the flags that follow its name.
pub fn named(name: &Path, env: &Env) -> Result<HostCompiler, Rejection> {
    // nvcc also accepts the compiler's folder.
    let in_folder = || {
        let names = ["g++", "gcc", "clang++", "cl"].iter().filter(|_| name.is_dir());
        names.into_iter().find_map(|program| env.which(name.join(program)))
    };
    if let Some(path) = env.which(name).or_else(in_folder) {
        return HostCompiler::identify(&path, Vec::new(), env);
    }
    let is_launcher = |word: &&str| {
        Path::new(word).file_stem().is_some_and(|stem| LAUNCHERS.iter().any(|name| stem == *name))
    };
    let mut words = name.to_str().unwrap_or_default().split_whitespace().skip_while(is_launcher);
    let path = words.next().and_then(|word| env.which(word));
    let path = path.ok_or_else(|| Rejection::NotFound(name.to_owned()))?;
    let mut compiler = HostCompiler::identify(&path, Vec::new(), env)?;
    compiler.add_own_flags(&Vec::from_iter(words.map(str::to_owned)));
    Ok(compiler)
}

/// The value of `CXX`, or of its form for this target.
pub fn cxx_variable<'a>(request: &Request<'a>) -> Option<&'a Path> {
    request.cc_variables("CXX").iter().find_map(|name| request.env.get(name)).map(Path::new)
}

/// The compiler that the `cc` crate would use, and so the one for the rest of the build.
pub fn of_the_build(request: &Request<'_>) -> Result<HostCompiler, Rejection> {
    let Request { env, target_triple: target, host_triple: host, .. } = request;
    let mut compiler = match cxx_variable(request) {
        Some(name) => named(name, env)?,
        // `cc` runs the compiler several times, so it is asked only in a cross build and on Windows.
        None if target == host && !request.platform.is_windows() => named("c++".as_ref(), env)?,
        None => {
            let find = request.features.find_compiler.ok_or("no compiler is named".to_owned());
            let (path, vars) = find
                .and_then(|find| find(target, host))
                .map_err(|why| Rejection::NoneForTarget { target: target.clone(), why })?;
            let path = env.which(&path).ok_or(Rejection::NotFound(path))?;
            HostCompiler::identify(&path, vars, env)?
        }
    };
    compiler.add_own_flags(&flags::from_variables(request));
    Ok(compiler)
}

/// Whether the `nvcc` on `PATH` is a script, which is how distributions and users set up its
/// compiler.
pub fn nvcc_is_wrapped(env: &Env) -> bool {
    let mut start = [0; 2];
    let file = env.which("nvcc").and_then(|nvcc| File::open(nvcc).ok());
    file.is_some_and(|mut file| file.read_exact(&mut start).is_ok()) && start == *b"#!"
}

/// The compiler that a plain `nvcc a.cu` runs, if the nvcc on `PATH` has been given one: by a
/// wrapper, by its profile, or by a `gcc` in its own directory.
pub fn of_plain_nvcc(request: &Request<'_>) -> Option<HostCompiler> {
    let env = request.env;
    let dry_run = DryRun::of(&env.which("nvcc").filter(|_| !request.is_cross())?, env);
    let words = dry_run.preprocessor()?;
    let path = which::which_in(words.first()?, dry_run.variable("PATH"), ".").ok()?;
    let is_unchecked = words.iter().any(|word| word == NO_VERSION_CHECK);
    if !is_unchecked && env.which("gcc").as_ref() == Some(&path) {
        return None;
    }
    let mut compiler = HostCompiler::identify(&path, Vec::new(), env).ok()?;
    compiler.toolchain_flags.extend(is_unchecked.then(|| NO_VERSION_CHECK.to_owned()));
    Some(compiler)
}

/// The compilers on `PATH`: gcc before clang, and the newest first.
pub fn on_path(request: &Request<'_>) -> Vec<HostCompiler> {
    let Request { env, target_triple: target, .. } = request;
    let stems = match request.is_cross() {
        true => vec![format!("{}-linux-gnu-g++", target.split('-').next().unwrap_or_default())],
        false if request.platform.is_windows() => Vec::new(),
        // `gcc` is what nvcc takes by itself, and it may be another release than `g++`.
        false => ["g++", "clang++", "gcc"].map(str::to_owned).into(),
    };
    let is_compiler = |path: &PathBuf| {
        let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        let mut versions = stems.iter().filter_map(|stem| name.strip_prefix(stem.as_str()));
        versions.any(|version| version.chars().all(|c| c.is_ascii_digit() || "-.".contains(c)))
    };
    let (mut seen, mut found) = (Vec::new(), Vec::new());
    for path in env.path().flat_map(|dir| entries(&dir)).filter(is_compiler) {
        if let Some(real) = path.canonicalize().ok().filter(|real| !seen.contains(real)) {
            seen.push(real);
            found.extend(HostCompiler::identify(&path, Vec::new(), env));
        }
    }
    found.sort_by_key(|compiler| {
        (compiler.family != Family::Gcc, std::cmp::Reverse(compiler.version))
    });
    // `g++` sorts before the `gcc` of its release, which is the same compiler.
    found.dedup_by_key(|compiler| (compiler.family, compiler.version, compiler.glibc));
    found
}
