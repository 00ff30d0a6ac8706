//! The crate's options as arguments for nvcc, and checks of the flags that it passes itself.

use std::path::PathBuf;

use cuda_platform_select::Env;

use super::arch_defines::ArchDefines;
use super::builder::Options;
use super::paths::Paths;
use super::{bad_input, variables};
use crate::Result;

/// The flags that conflict with those that we pass, each with a hint.
const REFUSED: &[(&[&str], &str)] = &[
    (
        &["-arch", "--gpu-architecture", "-code", "--gpu-code", "-gencode", "--generate-code"],
        "set CUDA_PLATFORM_ARCHS, or call `archs`, `exclude_archs` or `min_arch`",
    ),
    (&["-ccbin", "--compiler-bindir"], "set CUDA_PLATFORM_HOST_COMPILER"),
    (&["-dc", "--device-c", "-dlink", "--device-link"], "call `relocatable(true)`"),
    (
        &[
            "-o",
            "--output-file",
            "-c",
            "--compile",
            "-ptx",
            "--ptx",
            "-cubin",
            "--cubin",
            "-fatbin",
            "--fatbin",
            "-lib",
            "--lib",
        ],
        "end with `fatbin`, `ptx`, `cubin` or `static_lib`, which write to OUT_DIR",
    ),
    (&["-M", "-MM", "-MD", "-MMD", "-MP", "-MF", "-MT"], "remove it: headers are tracked already"),
];

/// What every run of nvcc for one set of kernels has in common.
#[derive(Debug, Default)]
pub struct Flags {
    pub arguments: Vec<String>,
    /// The user's header search directories.
    pub include_dirs: Vec<PathBuf>,
    /// The user's library search directories.
    pub library_dirs: Vec<PathBuf>,
    /// The files that nvcc reads more flags from.
    pub option_files: Vec<PathBuf>,
    pub splits_front_end: bool,
    pub arch_defines: ArchDefines,
    /// Every flag that nvcc will see, wherever it is from.
    words: Vec<String>,
}

impl Flags {
    pub fn new(options: &Options, paths: &Paths, env: &Env) -> Result<Self> {
        let mut flags = Self { arguments: includes(paths, &options.includes)?, ..Self::default() };
        flags.include_dirs.extend(options.includes.iter().map(|dir| paths.absolute(dir)));
        for (name, value) in &options.defines {
            flags.arguments.push(define(name, value.as_deref())?);
        }
        for (index, flag) in options.flags.iter().enumerate() {
            check(flag, index.checked_sub(1).map(|before| options.flags[before].as_str()))?;
            flags.arguments.push(flag.clone());
        }
        flags.words = options.flags.clone();
        flags.words.extend(variables::flags(env));
        flags.read_option_files(paths);
        let searched = flags.values(&["-I", "--include-path", "-isystem", "--system-include"]);
        flags.include_dirs.extend(searched.iter().map(|dir| paths.absolute(dir)));
        let searched = flags.values(&["-L", "--library-path"]);
        flags.library_dirs.extend(searched.iter().map(|dir| paths.absolute(dir)));

        let implied = [
            (!options.strict_constexpr, "--expt-relaxed-constexpr"),
            (options.device_debug, "-G"),
            (options.relocatable && !flags.is_relocatable(), "-rdc=true"),
        ];
        for (_, flag) in implied.into_iter().filter(|entry| entry.0) {
            flags.arguments.push(flag.to_owned());
            flags.words.push(flag.to_owned());
        }
        flags.arch_defines = ArchDefines::new(options)?;
        flags.splits_front_end = options.splits_front_end();
        Ok(flags)
    }

    fn read_option_files(&mut self, paths: &Paths) {
        for name in self.values(&["-optf", "--options-file"]) {
            let file = paths.absolute(name);
            // nvcc reports a file that is missing.
            let text = std::fs::read(&file).unwrap_or_default();
            self.words.extend(words(&String::from_utf8_lossy(&text)));
            self.option_files.push(file);
        }
    }

    /// Whether the output will name its source files for a debugger or a profiler.
    pub fn has_debug_information(&self) -> bool {
        let names = ["-G", "--device-debug", "-g", "--debug", "-lineinfo", "--generate-line-info"];
        self.words.iter().any(|word| names.contains(&name_of(word)))
    }

    pub fn is_device_debug(&self) -> bool {
        self.words.iter().any(|word| ["-G", "--device-debug"].contains(&word.as_str()))
    }

    /// The search folders, macros, forced includes and language standard, as clang takes them.
    pub fn for_preprocessor(&self, options: &Options) -> Vec<String> {
        let mut arguments: Vec<_> =
            self.include_dirs.iter().map(|dir| format!("-I{}", dir.display())).collect();
        arguments.extend(options.defines.iter().map(|(name, value)| match value {
            Some(value) => format!("-D{name}={value}"),
            None => format!("-D{name}"),
        }));
        for (option, names) in [
            ("-D", ["-D", "--define-macro"]),
            ("-U", ["-U", "--undefine-macro"]),
            ("-include", ["-include", "--pre-include"]),
            ("-std=", ["-std", "--std"]),
        ] {
            arguments.extend(self.values(&names).iter().map(|value| format!("{option}{value}")));
        }
        arguments
    }

    /// Whether every source is CUDA, whatever its extension.
    pub fn forces_cuda(&self) -> bool {
        self.values(&["-x", "--x"]).last().is_some_and(|language| language == "cu")
    }

    pub fn sets_optimisation(&self) -> bool {
        let is_level = |word: &String| word.starts_with("-O") || name_of(word) == "--optimize";
        (0..self.words.len())
            .any(|at| is_level(&self.words[at]) && (at == 0 || !passes_on(&self.words[at - 1])))
    }

    pub fn sets_standard(&self) -> bool {
        !self.values(&["-std", "--std"]).is_empty()
    }

    pub fn is_relocatable(&self) -> bool {
        self.values(&["-rdc", "--relocatable-device-code"])
            .last()
            .is_some_and(|value| value == "true")
    }

    /// The values of a list option, in any of the ways that nvcc takes them.
    fn values(&self, names: &[&str]) -> Vec<String> {
        let value = |(at, word): (usize, &'_ String)| match word.split_once('=') {
            _ if names.contains(&word.as_str()) => self.words.get(at + 1).cloned(),
            Some((name, value)) if names.contains(&name) => Some(value.to_owned()),
            _ => names
                .iter()
                .filter(|name| name.len() == 2)
                .find_map(|name| word.strip_prefix(name))
                .map(str::to_owned),
        };
        let lists: Vec<String> = self.words.iter().enumerate().filter_map(value).collect();
        lists
            .iter()
            .flat_map(|list| list.split(','))
            .map(|value| value.trim_matches('"').to_owned())
            .collect()
    }
}

fn name_of(flag: &str) -> &str {
    flag.split(['=', ' ']).next().unwrap_or(flag)
}

/// Whether the argument after `flag` is meant for another tool.
fn passes_on(flag: &str) -> bool {
    !flag.contains('=') && (flag.starts_with("-X") || flag.ends_with("-options"))
}

fn check(flag: &str, before: Option<&str>) -> Result<()> {
    if flag.is_empty() || flag.contains(char::is_control) {
        return Err(bad_input(
            format!("the flag {flag:?} is empty or has a control character"),
            "pass one argument to each `flag`",
        ));
    }
    if cfg!(unix) && flag.contains(['$', '`']) {
        let message = format!("nvcc would let a shell interpret the flag {flag:?}");
        return Err(bad_input(
            message,
            "use `define` for a macro, and expand variables in the build script",
        ));
    }
    match REFUSED.iter().find(|(names, _)| names.contains(&name_of(flag))) {
        Some((_, hint)) if !before.is_some_and(passes_on) => {
            Err(bad_input(format!("the flag {flag:?} cannot be passed to nvcc"), *hint))
        }
        _ => Ok(()),
    }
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

pub fn define(name: &str, value: Option<&str>) -> Result<String> {
    let (identifier, parameters) = name.split_at(name.find('(').unwrap_or(name.len()));
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let is_name = identifier.starts_with(|c: char| !c.is_ascii_digit())
        && identifier.chars().all(is_word)
        && parameters.chars().all(|c| is_word(c) || "(),. ".contains(c));
    if !is_name {
        return Err(bad_input(
            format!("{name:?} cannot name a macro"),
            "write it like `define(\"TILE\", \"32\")`",
        ));
    }
    if value.is_some_and(|value| value.contains(|c: char| c.is_control() && c != '\t')) {
        return Err(bad_input(
            format!("the value of the macro {name} has a line break or control character"),
            "put it in a header",
        ));
    }
    let mut argument = "-D".to_owned();
    for c in value.map_or(name.to_owned(), |value| format!("{name}={value}")).chars() {
        // One level of escapes is for nvcc's list, and one for the shell that it runs.
        argument.push_str(match c {
            '\\' if cfg!(unix) => r"\\\",
            '$' | '`' if cfg!(unix) => r"\\",
            '\\' | ',' | '"' | '\'' => r"\",
            _ => "",
        });
        argument.push(c);
    }
    Ok(argument)
}

/// Splits a command line as nvcc writes and reads one: at spaces outside double quotes.
pub fn words(line: &str) -> Vec<String> {
    let (mut words, mut word, mut quoted) = (Vec::new(), String::new(), false);
    let mut chars = line.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\\' if chars.peek() == Some(&'"') => word.extend(chars.next()),
            '"' => quoted = !quoted,
            _ if c.is_whitespace() && !quoted => words.push(std::mem::take(&mut word)),
            _ => word.push(c),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    words
}
