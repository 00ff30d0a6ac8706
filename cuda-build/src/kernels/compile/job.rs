//! One run of nvcc that makes one file, and what the user is told about it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use cuda_platform_core::{Component, missing};
use cuda_platform_nvcc::{Fault, Invocation, Outcome, Tool};
use cuda_platform_select::{DISK_FULL_HINT, Store};

use crate::kernels::plan::format::Format;
use crate::kernels::plan::sources::SourceFile;
use crate::{Error, ErrorKind, Result, Toolkit};

/// The kind of file that a job makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    Ptx,
    Cubin,
    Fatbin,
    /// A host object with device code in it.
    Object,
}

impl From<Format> for Output {
    fn from(format: Format) -> Self {
        match format {
            Format::Cubin => Self::Cubin,
            Format::Fatbin => Self::Fatbin,
            Format::Ptx => Self::Ptx,
        }
    }
}

impl Output {
    pub fn extension(self) -> &'static str {
        match self {
            Self::Ptx => "ptx",
            Self::Cubin => "cubin",
            Self::Fatbin => "fatbin",
            Self::Object if cfg!(windows) => "obj",
            Self::Object => "o",
        }
    }
}

/// A command line for the engine.
#[derive(Debug)]
pub struct Job<'a> {
    pub toolkit: &'a Toolkit,
    /// What it does, worded to follow "could not", such as `compile a.cu`.
    pub task: String,
    /// `None` for a device link.
    pub source: Option<&'a SourceFile>,
    pub invocation: Invocation,
    pub kind: Output,
    /// The file that it makes, which lasts as long as the `Nvcc` that made the job.
    pub output: PathBuf,
    /// The `nvcc -M` runs that list its headers, for when the engine cannot.
    pub header_listings: Vec<Invocation>,
}

impl Job<'_> {
    /// How many compiles ran: one for an object, and one for each architecture of an image.
    pub fn compiles(&self, outcome: &Outcome) -> usize {
        let ran = outcome.stages.iter().filter(|stage| stage.tool == Tool::Cicc && !stage.cached);
        match self.kind {
            _ if self.source.is_none() || !outcome.compiled() => 0,
            Output::Object => 1,
            _ => ran.count().max(1),
        }
    }

    /// The error for an nvcc that did not start.
    pub fn not_started(&self, cause: io::Error) -> Error {
        let nvcc = self.invocation.nvcc.display();
        Error::new(ErrorKind::Io, format!("cannot run {nvcc} to {}: {cause}", self.task))
            .caused_by(cause)
    }

    /// Fails unless `outcome` is a success that left the output in place.
    pub fn check(&self, outcome: &Outcome) -> Result<()> {
        let has_output = self.output.metadata().is_ok_and(|file| file.len() > 0);
        if outcome.success() && has_output {
            return Ok(());
        }
        let (task, printed) = (&self.task, self.diagnostics(outcome));
        let error = |message| Error::new(ErrorKind::Compile, message).details(printed.lines());
        let toolkit = self.toolkit;
        let has = |component| toolkit.has(component);
        Err(if Store::is_damaged(toolkit.root()) {
            // The script that chose the toolkit would repair it, but cargo has not run that again.
            error(format!("nvcc could not {task}"))
                .hint("the toolkit is damaged: `cargo cuda-platform fetch` repairs it")
        } else if matches!(outcome.fault, Some(Fault::Killed(_))) {
            error(format!(
                "nvcc was killed while it tried to {task}, most likely for want of memory"
            ))
            .hint(
                "close other programs, raise the memory limit or split the file; what was \
                 finished is kept",
            )
        } else if outcome.success() || matches!(outcome.fault, Some(Fault::NoOutput(_))) {
            error(format!("nvcc reported success but wrote no output when asked to {task}")).hint(
                "check the `launcher` setting, NVCC_APPEND_FLAGS and the build script's flags",
            )
        } else if printed.contains("No space left on device") {
            // The compilers have no exit status for a full disk, so their output is searched.
            error(format!("nvcc could not {task}")).hint(DISK_FULL_HINT)
        } else if let Some(file) = self.utf16_file(&printed) {
            let file = file.display();
            let message = format!("nvcc could not {task}: {file} is in UTF-16");
            Error::new(ErrorKind::Compile, message).hint(format!("save {file} as UTF-8"))
        } else if let Some(hint) = missing::remedy_beyond_components(&printed, toolkit.release()) {
            error(format!("nvcc could not {task}")).hint(hint)
        } else if let Some((component, header)) = Component::missing_in(&printed, has) {
            let remedy = match component {
                Component::Sanitizer => {
                    "build under `cargo cuda-platform exec --with sanitizer`".to_owned()
                }
                _ => format!("turn on the `{component}` feature of cuda-platform-build"),
            };
            error(format!("nvcc could not {task}")).hint(format!("{remedy}, which brings {header}"))
        } else {
            error(format!("nvcc could not {task} ({})", outcome.status))
        })
    }

    /// The source, or a header that `printed` complains of from its first line on, if it starts
    /// with the byte order mark that Windows' tools write in UTF-16.
    fn utf16_file(&self, printed: &str) -> Option<PathBuf> {
        let source = self.source.map(|source| (&*source.path, &*source.shown));
        let headers = printed.lines().filter_map(|line| Some(Path::new(line.split_once(":1:")?.0)));
        let mut files = source.into_iter().chain(headers.map(|header| (header, header)));
        let (_, shown) = files.find(|(path, _)| {
            let bytes = fs::read(self.invocation.cwd.join(path)).unwrap_or_default();
            matches!(bytes.first_chunk(), Some([0xFF, 0xFE] | [0xFE, 0xFF]))
        })?;
        Some(shown.to_owned())
    }

    /// What the tools printed, with the user's file in place of temporary ones.
    pub fn diagnostics(&self, outcome: &Outcome) -> String {
        let printed = [&outcome.stdout[..], &outcome.stderr].concat();
        let printed = String::from_utf8_lossy(&printed);
        let Some(source) = self.source else { return printed.into_owned() };
        // MSVC prints the name of each file that it reads.
        let is_echo = |line: &&str| {
            source.path.file_name().is_some_and(|name| name == line.trim())
                || line.starts_with("tmpxft_")
        };
        let name_source = |line: &str| match line.split_once(".ptx, line ") {
            Some((_, rest)) if line.starts_with("ptxas ") => {
                format!("ptxas the PTX of {}, line {rest}", source.shown.display())
            }
            _ => line.to_owned(),
        };
        without_repeats(&Vec::from_iter(printed.lines().filter(|it| !is_echo(it)).map(name_source)))
    }
}

/// Joins `lines`, leaving out the messages that the front end repeats for each architecture.
///
/// A message is a line and the indented lines after it. What ptxas says is about one architecture
/// or one kernel even where the words are the same, so all of that is kept.
fn without_repeats(lines: &[String]) -> String {
    let mut seen = HashSet::new();
    let messages = lines.chunk_by(|_, next| next.starts_with([' ', '\t']));
    let kept = messages.filter(|message| message[0].starts_with("ptxas") || seen.insert(*message));
    kept.flatten().map(|line| format!("{line}\n")).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_warning_is_shown_once_and_statistics_for_each_architecture() {
        let once = "a.cu(2): warning\n  int idle;\nptxas info: Used 4 registers\n";
        let lines: Vec<String> = once.repeat(2).lines().map(str::to_owned).collect();
        assert_eq!(super::without_repeats(&lines), format!("{once}ptxas info: Used 4 registers\n"));
    }
}
