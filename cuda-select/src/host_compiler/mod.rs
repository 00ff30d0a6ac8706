//! The C++ compiler that nvcc drives, and whether a toolkit accepts it.

mod choose;
mod flags;
mod limits;
mod managed;
mod rejection;
mod search;
mod test_compile;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};

use cuda_platform_core::stamp::Stamp;
use cuda_platform_core::{Release, Version, digest, process};
use serde::{Deserialize, Serialize};

use crate::inputs::env::Env;
use crate::inputs::nvcc_env;

pub use choose::{Chosen, Compilers};
pub use flags::through_nvcc;
pub use limits::Limits;
pub use managed::NoManagedGcc;
pub use rejection::{Rejection, Rejections};
pub use test_compile::TEST_COMPILES_DIR;

/// A kind of compiler, which decides its flags and the versions that nvcc accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Family {
    /// GNU's g++.
    Gcc,
    /// LLVM's clang++.
    Clang,
    /// Microsoft's cl.
    Msvc,
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["gcc", "clang", "msvc"][*self as usize])
    }
}

/// A C++ compiler. It displays as `gcc 12.2.0`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostCompiler {
    /// The program.
    pub path: PathBuf,
    /// Its kind.
    pub family: Family,
    /// For MSVC, that of `cl.exe`, such as 19.38.
    pub version: Version,
    /// The glibc whose headers it uses.
    pub glibc: Option<Release>,
    /// The variables that it needs, which only MSVC does.
    pub env: Vec<(String, String)>,
    /// Changes when the compiler, its target or its C library does.
    pub identity: String,
    /// The flags without which it is another compiler, such as `--sysroot`.
    pub toolchain_flags: Vec<String>,
    /// The user's flags for host code, from `CXXFLAGS` and its like.
    pub code_flags: Vec<String>,
    /// Its directory in the store, if it is the managed one.
    pub managed_dir: Option<PathBuf>,
}

impl fmt::Display for HostCompiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.family, self.version)
    }
}

impl HostCompiler {
    /// Asks the compiler at `path` what it is. Its name may be `c++` or that of a wrapper.
    fn identify(path: &Path, vars: Vec<(String, String)>, env: &Env) -> Result<Self, Rejection> {
        let mut command = env.command(path);
        command.envs(vars.iter().cloned());
        let is_msvc = path.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("cl"));
        if is_msvc {
            // With options from these, `cl` asks for a source file or leaves out its banner.
            command.env_remove("CL").env_remove("_CL_");
        } else {
            // `limits.h` brings in the C library's version, and exists on every system.
            command.args(["-E", "-dM", "-x", "c++", "-include", "limits.h", "-"]);
        }
        let output = process::ask(command)
            .map_err(|why| Rejection::DoesNotRun { path: path.to_owned(), why })?;
        let number = |name: &str| {
            output.split_once(&format!("#define {name} "))?.1.lines().next()?.trim().parse().ok()
        };
        let numbered = |family, [major, minor, patch]: [&str; 3]| {
            Some((family, Version::new(number(major)?, number(minor)?, number(patch)?)))
        };
        let known = if is_msvc {
            // The banner is translated, so only its number is looked for.
            output
                .split_whitespace()
                .find_map(|word| word.parse().ok())
                .map(|version| (Family::Msvc, version))
        } else {
            numbered(Family::Clang, ["__clang_major__", "__clang_minor__", "__clang_patchlevel__"])
                .or_else(|| {
                    numbered(Family::Gcc, ["__GNUC__", "__GNUC_MINOR__", "__GNUC_PATCHLEVEL__"])
                })
        };
        let (family, version) = known.ok_or_else(|| Rejection::UnknownFamily(path.to_owned()))?;
        let glibc = number("__GLIBC__")
            .zip(number("__GLIBC_MINOR__"))
            .map(|(major, minor)| Release::new(major, minor));
        let file = path
            .metadata()
            .map(|metadata| Stamp::portable(&metadata).to_string())
            .unwrap_or_default();
        let identity = digest::of_parts([
            path.display().to_string(),
            file,
            format!("{family} {version} {glibc:?}"),
        ]);
        Ok(Self {
            path: path.to_owned(),
            family,
            version,
            glibc,
            env: vars,
            identity,
            toolchain_flags: Vec::new(),
            code_flags: Vec::new(),
            managed_dir: None,
        })
    }

    /// The arguments, after `-ccbin`, without which nvcc of `release` cannot drive this compiler.
    pub fn nvcc_arguments(&self, release: Release) -> Vec<String> {
        // CCCL takes MSVC's traditional preprocessor for an error from 13.2 on.
        let preprocessor = (self.family == Family::Msvc && release >= Release::new(13, 2))
            .then_some("/Zc:preprocessor");
        let flags = self.toolchain_flags.iter().map(String::as_str);
        flags.chain(preprocessor).map(through_nvcc).collect()
    }

    /// The whole environment of an nvcc that drives this compiler.
    pub fn nvcc_variables(&self, env: &Env) -> BTreeMap<OsString, OsString> {
        let mut variables = nvcc_env::variables(env);
        variables.extend(self.env.iter().map(|(name, value)| (name.into(), value.into())));
        variables
    }

    /// Whether the two are one file, under whatever names.
    fn is_program(&self, other: &Self) -> bool {
        self.version == other.version
            && self.path.canonicalize().ok() == other.path.canonicalize().ok()
    }
}
