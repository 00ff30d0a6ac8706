//! The crate's options as arguments for nvcc, and checks of the flags that it passes itself.

use std::path::PathBuf;

use cuda_platform_core::nvcc_args::{self, CommandLine, Opt};
use cuda_platform_select::Env;

use super::arch_defines::ArchDefines;
use super::define::define;
use super::paths::Paths;
use super::variables;
use crate::Result;
use crate::kernels::describe::{Description, bad_input};

/// The flags that conflict with those that we pass, each with a hint.
const REFUSED: &[(&[Opt], &str)] = &[
    (
        &[Opt::Arch, Opt::Code, Opt::Gencode],
        "set CUDA_PLATFORM_ARCHS, or call `archs`, `exclude_archs` or `min_arch`",
    ),
    (&[Opt::HostCompiler], "set CUDA_PLATFORM_HOST_COMPILER"),
    (&[Opt::DeviceCompile, Opt::DeviceLink], "call `relocatable(true)`"),
    (
        &[Opt::Output, Opt::Compile, Opt::Ptx, Opt::Cubin, Opt::Fatbin, Opt::Lib],
        "end with `fatbin`, `ptx`, `cubin` or `static_lib`, which write to OUT_DIR",
    ),
    (
        &[
            Opt::Dependencies,
            Opt::UserDependencies,
            Opt::Depfile,
            Opt::UserDepfile,
            Opt::DepfilePhonyTargets,
            Opt::DepfileName,
            Opt::DepfileTarget,
        ],
        "remove it: headers are tracked already",
    ),
];

/// What every run of nvcc for one set of kernels has in common.
#[derive(Debug, Default)]
pub struct Flags {
    pub arguments: Vec<String>,
    /// The user's header search directories.
    pub include_dirs: Vec<PathBuf>,
    /// The user's library search directories.
    pub library_dirs: Vec<PathBuf>,
    pub splits_front_end: bool,
    pub arch_defines: ArchDefines,
    /// Every flag that nvcc will see, wherever it is from.
    line: CommandLine,
}

impl Flags {
    pub fn new(description: &Description, paths: &Paths, env: &Env) -> Result<Self> {
        let mut flags =
            Self { arguments: includes(paths, &description.includes)?, ..Self::default() };
        flags.include_dirs.extend(description.includes.iter().map(|dir| paths.absolute(dir)));
        for (name, value) in &description.defines {
            flags.arguments.push(define(name, value.as_deref())?);
        }
        check(&description.flags)?;
        flags.arguments.extend(description.flags.iter().cloned());
        flags.line = CommandLine::read(&description.flags, |name| env.get(name), &paths.root);
        flags.line.args.extend(variables::flags(env));
        let searched = flags.line.items(&[Opt::IncludeDir, Opt::SystemIncludeDir]);
        flags.include_dirs.extend(searched.iter().map(|dir| paths.absolute(dir)));
        let searched = flags.line.items(&[Opt::LibraryDir]);
        flags.library_dirs.extend(searched.iter().map(|dir| paths.absolute(dir)));

        let implied = [
            (!description.strict_constexpr, "--expt-relaxed-constexpr"),
            (description.device_debug, "-G"),
            (description.relocatable && !flags.is_relocatable(), "-rdc=true"),
        ];
        for (_, flag) in implied.into_iter().filter(|entry| entry.0) {
            flags.arguments.push(flag.to_owned());
            flags.line.args.extend(nvcc_args::parse(&[flag]));
        }
        flags.arch_defines = ArchDefines::new(description)?;
        flags.splits_front_end = description.splits_front_end();
        Ok(flags)
    }

    /// The files that nvcc reads more flags from.
    pub fn option_files(&self) -> &[PathBuf] {
        &self.line.files
    }

    /// Whether the output will name its source files for a debugger or a profiler.
    pub fn has_debug_information(&self) -> bool {
        self.line.find(&[Opt::DeviceDebug, Opt::Debug, Opt::LineInfo]).is_some()
    }

    /// Whether the user has said how device code is to be compressed.
    pub fn names_compression(&self) -> bool {
        self.line
            .args
            .iter()
            .any(|arg| arg.name.contains("-compress") || arg.value.contains("-compress"))
    }

    pub fn is_device_debug(&self) -> bool {
        self.line.has(Opt::DeviceDebug)
    }

    /// The search folders, macros, forced includes and language standard, as clang takes them.
    pub fn for_preprocessor(&self, description: &Description) -> Vec<String> {
        let mut arguments: Vec<_> =
            self.include_dirs.iter().map(|dir| format!("-I{}", dir.display())).collect();
        arguments.extend(description.defines.iter().map(|(name, value)| match value {
            Some(value) => format!("-D{name}={value}"),
            None => format!("-D{name}"),
        }));
        for (option, prefix) in [
            (Opt::Define, "-D"),
            (Opt::Undefine, "-U"),
            (Opt::PreInclude, "-include"),
            (Opt::Standard, "-std="),
        ] {
            arguments
                .extend(self.line.items(&[option]).iter().map(|item| format!("{prefix}{item}")));
        }
        arguments
    }

    /// Whether every source is CUDA, whatever its extension.
    pub fn forces_cuda(&self) -> bool {
        self.line.value(Opt::Language) == Some("cu")
    }

    pub fn sets_optimisation(&self) -> bool {
        self.line.has(Opt::Optimize)
    }

    pub fn sets_standard(&self) -> bool {
        self.line.has(Opt::Standard)
    }

    pub fn is_relocatable(&self) -> bool {
        self.line.value(Opt::Relocatable) == Some("true")
    }
}

fn check(flags: &[String]) -> Result<()> {
    for flag in flags {
        if flag.is_empty() || flag.contains(char::is_control) {
            let message = format!("the flag {flag:?} is empty or has a control character");
            return Err(bad_input(message, "pass one argument to each `flag`"));
        }
        if cfg!(unix) && flag.contains(['$', '`']) {
            let message = format!("nvcc would let a shell interpret the flag {flag:?}");
            let hint = "use `define` for a macro, and expand variables in the build script";
            return Err(bad_input(message, hint));
        }
    }
    for flag in nvcc_args::parse(flags).iter().map(|arg| &flags[arg.span.start]) {
        // `flag("-arch sm_90")` is one word to nvcc, but deserves the hint for `-arch`.
        let meant = nvcc_args::parse(&[flag.split(' ').next().unwrap_or(flag)])[0].option;
        if let Some((_, hint)) = REFUSED.iter().find(|(options, _)| options.contains(&meant)) {
            return Err(bad_input(format!("the flag {flag:?} cannot be passed to nvcc"), *hint));
        }
    }
    Ok(())
}

/// The nvcc arguments that add `dirs` to the header search path, in order.
pub fn includes(paths: &Paths, dirs: &[PathBuf]) -> Result<Vec<String>> {
    let dirs = dirs.iter().map(|dir| paths.argument(dir)).collect::<Result<Vec<_>>>()?;
    // nvcc 13.0 mangles an apostrophe in `-I`, so such a directory goes straight to the host
    // compiler. Directories passed like that are searched before those of `-I`, so to keep their
    // order all are then passed like that.
    let prefix = if dirs.iter().any(|dir| dir.contains('\'')) { "-Xcompiler=-I" } else { "-I" };
    // Both options take a comma-separated list, in which double quotes keep an item whole.
    let argument = |dir: &String| {
        if prefix == "-I" && !dir.contains(',') {
            format!("-I{dir}")
        } else {
            format!("{prefix}\"{dir}\"")
        }
    };
    Ok(dirs.iter().map(argument).collect())
}
