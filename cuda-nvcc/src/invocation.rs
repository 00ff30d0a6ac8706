//! One nvcc command line, with all that it runs in.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::PathBuf;
use std::process::Command;

use cuda_platform_core::layout::HEADER_LISTS;
use cuda_platform_core::nvcc_args::CommandLine;

use crate::StablePaths;

/// One run of nvcc.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Invocation {
    /// The real nvcc.
    pub nvcc: PathBuf,
    /// Its arguments.
    pub args: Vec<OsString>,
    /// Its working directory, as an absolute path.
    pub cwd: PathBuf,
    /// Its whole environment. Nothing else is inherited.
    pub env: BTreeMap<OsString, OsString>,
    /// Lets the engine add `--split-compile` where nvcc has it (12.9 on) and the command line has
    /// neither that option nor `-G`. The code then differs from plain nvcc's, but does not depend
    /// on the number of cores.
    pub split_front_end: bool,
    /// Accepts device code that was cached for the same code at other paths and lines, although its
    /// debug information and internal symbols name those. This is for output that is only inspected.
    pub ignore_debug_paths: bool,
    /// Names that take the place of this machine's paths in the code and in its cache keys.
    pub stable_paths: StablePaths,
}

impl Invocation {
    /// A run in this process's working directory and environment.
    pub fn new(
        nvcc: impl Into<PathBuf>,
        args: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> io::Result<Self> {
        Ok(Self {
            nvcc: nvcc.into(),
            args: args.into_iter().map(Into::into).collect(),
            cwd: std::env::current_dir()?,
            env: std::env::vars_os().collect(),
            split_front_end: false,
            ignore_debug_paths: false,
            stable_paths: StablePaths::default(),
        })
    }

    /// Takes `dirs` out of the variables in which the host compiler looks for the system's headers.
    pub fn leave_out_of_header_lists(&mut self, dirs: &[PathBuf]) {
        for name in HEADER_LISTS {
            let Some(list) = self.env.remove(OsStr::new(name)) else { continue };
            let rest = std::env::split_paths(&list).filter(|dir| !dirs.contains(dir));
            let rest = std::env::join_paths(rest).unwrap_or(list.clone());
            self.env.extend((!rest.is_empty()).then(|| (name.into(), rest)));
        }
    }

    pub(crate) fn variable(&self, name: &str) -> Option<&OsStr> {
        self.env.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    /// All the options that nvcc would read.
    pub fn command_line(&self) -> CommandLine {
        CommandLine::read(&self.args, |name| self.variable(name), &self.cwd)
    }

    /// The command that runs the real nvcc in this way.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.nvcc);
        command.args(&self.args).current_dir(&self.cwd).env_clear().envs(&self.env);
        command
    }
}
