//! All that one run of nvcc is told: by its arguments, by two variables, and by options files.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use super::arg::{Arg, parse};
use super::option::Opt;
use super::split::{split_file, split_variable};

/// nvcc puts this variable's words before its arguments.
pub const PREPEND_FLAGS: &str = "NVCC_PREPEND_FLAGS";
/// nvcc puts this variable's words after its arguments.
pub const APPEND_FLAGS: &str = "NVCC_APPEND_FLAGS";
pub const VARIABLES: [&str; 2] = [PREPEND_FLAGS, APPEND_FLAGS];

/// Options files may name each other, and nvcc stops at this depth too.
const DEEPEST_NESTING: usize = 15;

/// The options with which a command stops at an object or at device code.
const PHASES: [Opt; 9] = [
    Opt::Compile,
    Opt::DeviceCompile,
    Opt::DeviceWhole,
    Opt::DeviceLink,
    Opt::Ptx,
    Opt::Cubin,
    Opt::Fatbin,
    Opt::OptixIr,
    Opt::LtoIr,
];

#[derive(Debug, Default)]
pub struct CommandLine {
    /// In the order in which nvcc reads them.
    pub args: Vec<Arg>,
    /// The options files that are named.
    pub files: Vec<PathBuf>,
    /// The first of those that could not be read, and whose options are therefore missing.
    pub unread: Option<PathBuf>,
}

impl CommandLine {
    /// The line of an nvcc that runs in `cwd`, and finds its variables through `variable`.
    pub fn read<'a>(
        args: &[impl AsRef<OsStr>],
        variable: impl Fn(&str) -> Option<&'a OsStr>,
        cwd: &Path,
    ) -> Self {
        let [before, after] = VARIABLES.map(|name| {
            let text = variable(name).unwrap_or_default().to_string_lossy();
            Vec::from_iter(split_variable(&text).into_iter().map(OsString::from))
        });
        let args = args.iter().map(|word| word.as_ref().to_owned()).collect();
        let mut line = Self::default();
        line.add(parse(&[before, args, after].concat()), cwd, 0);
        line
    }

    fn add(&mut self, args: Vec<Arg>, cwd: &Path, depth: usize) {
        for arg in args {
            if arg.option != Opt::OptionsFile {
                self.args.push(arg);
                continue;
            }
            for path in arg.items().iter().map(|name| cwd.join(name)) {
                self.files.push(path.clone());
                // Reading a pipe here would leave nothing for nvcc.
                let is_usable = depth < DEEPEST_NESTING && self.unread.is_none() && path.is_file();
                match is_usable.then(|| fs::read(&path).ok()).flatten() {
                    Some(text) => {
                        let words = split_file(&String::from_utf8_lossy(&text));
                        self.add(parse(&words), cwd, depth + 1);
                    }
                    None => drop(self.unread.get_or_insert(path)),
                }
            }
        }
    }

    /// The first argument that is one of `options`.
    pub fn find(&self, options: &[Opt]) -> Option<&Arg> {
        self.args.iter().find(|arg| options.contains(&arg.option))
    }

    pub fn has(&self, option: Opt) -> bool {
        self.find(&[option]).is_some()
    }

    /// Whether what it compiles goes on into a library or a program.
    pub fn links(&self) -> bool {
        self.find(&PHASES).is_none()
    }

    /// The value of an option that has one. If it is given twice, nvcc takes the last.
    pub fn value(&self, option: Opt) -> Option<&str> {
        self.args.iter().rfind(|arg| arg.option == option).map(|arg| arg.value.as_str())
    }

    /// The items of all the lists that are given to `options`, in order.
    pub fn items(&self, options: &[Opt]) -> Vec<String> {
        self.args.iter().filter(|arg| options.contains(&arg.option)).flat_map(Arg::items).collect()
    }
}
