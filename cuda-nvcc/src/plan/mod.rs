//! From an nvcc command line to its stages. nvcc's own dry run says what they are.

pub mod batch;
mod build;
pub mod host_flags;
pub mod options;
pub mod script;
pub mod split;
pub mod stage;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use cuda_platform_core::nvcc_args;

use self::script::Script;
pub use self::stage::Stage;
use crate::text::depfile::Depfile;
use crate::{Declined, Invocation, StablePaths};

/// The first release with `--frandom-seed`, and with split compilation that is known to be sound.
/// In 12.4 ptxas has none, and the front end complains of its own option.
const SEEDS_AND_SPLITS_SINCE: (u32, u32) = (12, 9);

/// A file that the command is to make.
#[derive(Clone, Debug)]
pub struct OutputFile {
    /// The temporary file in which a stage makes it.
    pub temporary: String,
    pub path: PathBuf,
    /// An assembler makes a new file, and NVIDIA's tools write into the one that is there.
    pub is_replaced: bool,
}

#[derive(Debug)]
pub struct StagePlan {
    pub cwd: PathBuf,
    /// The environment of the tools.
    pub env: BTreeMap<OsString, OsString>,
    /// The directory for temporary files.
    pub temp_dir: PathBuf,
    /// nvcc's own warnings.
    pub notes: String,
    /// In nvcc's order, in which each comes after those that it needs.
    pub stages: Vec<Stage>,
    pub outputs: Vec<OutputFile>,
    pub depfile: Option<Depfile>,
    /// How many of nvcc's stages come before it writes that.
    pub depfile_after: usize,
    /// [`Script::transcript`], if nvcc was asked for it.
    pub transcript: Option<Vec<String>>,
    /// The first input, as the command line names it.
    pub source: String,
    /// The files of options that nvcc or the host compiler read.
    pub response_files: Vec<PathBuf>,
    pub can_seed_and_split: bool,
    pub splits_front_end: bool,
    pub ignores_debug_paths: bool,
    pub stable_paths: StablePaths,
}

impl StagePlan {
    /// Asks nvcc what it would do.
    pub fn of(invocation: &Invocation) -> Result<Self, Declined> {
        let line = options::checked(invocation).map_err(Declined)?;
        let temp_dir = invocation.variable("TMPDIR").filter(|dir| !dir.is_empty());
        let temp_dir =
            invocation.cwd.join(temp_dir.unwrap_or("/tmp".as_ref())).components().collect();
        let mut command = Command::new(&invocation.nvcc);
        command
            .arg("--dryrun")
            .args(options::without_threads(&invocation.args))
            .current_dir(&invocation.cwd);
        command.env_clear().envs(&invocation.env).env("TMPDIR", &temp_dir).stdin(Stdio::null());
        for name in nvcc_args::VARIABLES {
            let flags = invocation.variable(name).and_then(OsStr::to_str).unwrap_or_default();
            let words = nvcc_args::split_variable(flags);
            let kept = options::without_threads(&words);
            if kept != words {
                command.env(name, kept.join(" "));
            }
        }
        let output =
            command.output().map_err(|error| Declined(format!("nvcc did not start: {error}")))?;
        if !output.status.success() || !output.stdout.is_empty() {
            return Err(Declined("nvcc answers or refuses it without running a tool".to_owned()));
        }
        let text =
            String::from_utf8(output.stderr).map_err(|_| "an argument is not UTF-8".to_owned());
        let variable = |name: &str| {
            invocation.variable(name).unwrap_or_default().to_string_lossy().into_owned()
        };
        let script = text.and_then(|text| Script::parse(&text, &variable)).map_err(Declined)?;
        build::plan(invocation, &line, script, temp_dir).map_err(Declined)
    }

    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        self.env.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    /// What nvcc prints to stderr, if its stages have printed these. Gives up where they end.
    pub fn stderr<'a>(&self, of_stages: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
        let notes = [self.notes.clone()];
        let mut own = self.transcript.as_deref().unwrap_or(&notes).iter();
        let mut text = Vec::new();
        for printed in of_stages {
            text.extend(
                own.next().into_iter().flat_map(|it| it.bytes()).chain(printed.iter().copied()),
            );
        }
        text
    }

    /// The program that a shell would run for `name`.
    pub fn find_program(&self, name: &str) -> Option<PathBuf> {
        if name.contains('/') {
            return Some(self.cwd.join(name)).filter(|path| is_program(path));
        }
        let dirs = std::env::split_paths(self.variable("PATH")?);
        dirs.map(|dir| self.cwd.join(dir).join(name)).find(|path| is_program(path))
    }

    /// The files that a stage's tool is made of, as far as its command line shows them.
    pub fn tool_files(&self, stage: &Stage) -> Vec<PathBuf> {
        let mut files = vec![stage.program.clone()];
        let nvvm = stage.args.iter().find_map(|argument| argument.strip_prefix("-nvvmpath="));
        if let Some(nvvm) = nvvm {
            let listing = self.cwd.join(nvvm).join("lib64").read_dir().into_iter().flatten();
            files.extend(listing.flatten().map(|entry| entry.path()));
            files[1..].sort();
        }
        if stage.tool == crate::Tool::Cicc || nvvm.is_some() {
            let usual = self
                .variable("NVVMIR_LIBRARY_DIR")
                .map(|dir| Path::new(dir).join("libdevice.10.bc"));
            let libdevice = stage.value("-nvvmir-library").map(PathBuf::from).or(usual);
            files.extend(libdevice.map(|path| self.cwd.join(path)));
        }
        if stage.tool == crate::Tool::HostCompiler {
            files.extend(self.find_program("as"));
        }
        files
    }

    /// A command for `program` in the tools' directory and environment.
    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.cwd).env_clear().envs(&self.env).stdin(Stdio::null());
        command
    }
}

fn is_program(path: &Path) -> bool {
    #[cfg(unix)]
    let may_run = |it: &std::fs::Metadata| std::os::unix::fs::MetadataExt::mode(it) & 0o111 != 0;
    #[cfg(not(unix))]
    let may_run = |_: &std::fs::Metadata| true;
    path.metadata().is_ok_and(|metadata| metadata.is_file() && may_run(&metadata))
}
