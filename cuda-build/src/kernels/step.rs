//! One run of one tool, which makes one file.

use std::fs;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use cuda_platform_core::{Arch, Code, digest, process};

use super::cache::{Cache, Output, Survey};
use super::compiler::{self, Compiler, MOST_THREADS};
use super::sources::Source;
use super::{checksum, depfile};
use crate::error::{Context, DISK_FULL_HINT};
use crate::inputs::archs::Target;
use crate::{Error, ErrorKind, Result};

/// No compile is meant to reach this; it only ends a wait for a tool that hangs.
const LONGEST_COMPILE: Duration = Duration::from_secs(12 * 60 * 60);

#[derive(Debug)]
pub enum Action {
    /// Source to PTX.
    Ptx(Arch),
    /// PTX to a cubin.
    Assemble(Arch),
    /// PTX and cubins, one for each code, to a fatbin.
    Pack(Vec<Code>),
    /// Source to a host object with this device code in it.
    Object(Vec<Target>),
    /// Objects with relocatable device code to the object that joins them.
    DeviceLink(Vec<Target>),
}

#[derive(Debug)]
pub struct Step<'a> {
    pub action: Action,
    /// The source that this leads from; the first one for a device link.
    pub source: &'a Source,
    /// The earlier steps whose outputs are its inputs.
    pub needs: Vec<usize>,
}

/// A step's output.
#[derive(Clone, Debug)]
pub struct Artifact {
    /// Its name in the work folder.
    pub file: String,
    pub size: u64,
    /// Stands for its contents in the keys of later steps.
    id: String,
    pub warnings: String,
    /// Whether nvcc compiled a source for it in this run.
    pub compiled: bool,
}

/// A step whose inputs are there.
pub struct Job<'a> {
    pub index: usize,
    pub step: &'a Step<'a>,
    inputs: Vec<Artifact>,
    key: String,
}

/// Why a job made nothing.
pub struct Failure {
    pub error: Error,
    /// The system stopped it, most likely for want of memory.
    pub killed: bool,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, killed: false }
    }
}

impl Job<'_> {
    fn reads_source(&self) -> bool {
        matches!(self.step.action, Action::Ptx(_) | Action::Object(_))
    }

    /// A guess at its time, in bytes of source.
    pub fn cost(&self) -> u64 {
        const HEADERS: u64 = 4000;
        const PTX_PER_SOURCE: u64 = 30;
        match &self.step.action {
            Action::Ptx(_) => HEADERS + self.step.source.weight(),
            Action::Object(targets) => {
                (HEADERS + self.step.source.weight()) * (targets.len() as u64 + 1)
            }
            Action::Assemble(_) => {
                1 + self.inputs.iter().map(|ptx| ptx.size / PTX_PER_SOURCE).sum::<u64>()
            }
            Action::Pack(_) | Action::DeviceLink(_) => 1,
        }
    }

    /// Whether each of its threads is a whole compiler, with that much memory.
    pub fn forks(&self) -> bool {
        matches!(self.step.action, Action::Object(_))
    }

    fn file(&self) -> String {
        let extension = match self.step.action {
            Action::Ptx(_) => "ptx",
            Action::Assemble(_) => "cubin",
            Action::Pack(_) => "fatbin",
            Action::Object(_) | Action::DeviceLink(_) if cfg!(windows) => "obj",
            Action::Object(_) | Action::DeviceLink(_) => "o",
        };
        format!("{}.{extension}", self.index)
    }

    fn task(&self) -> String {
        let source = self.step.source.shown.display();
        match &self.step.action {
            Action::Ptx(arch) => format!("compile {source} for compute_{arch}"),
            Action::Assemble(arch) => format!("assemble {source} for sm_{arch}"),
            Action::Pack(_) => format!("pack the fatbin of {source}"),
            Action::Object(_) => format!("compile {source}"),
            Action::DeviceLink(_) => "link the device code".to_owned(),
        }
    }

    fn tool(&self) -> &'static str {
        match self.step.action {
            Action::Assemble(_) => "ptxas",
            Action::Pack(_) => "fatbinary",
            _ => "nvcc",
        }
    }
}

/// Gets the outputs of steps, from the cache or from the tools.
pub struct Runner<'a> {
    pub compiler: &'a Compiler<'a>,
    pub cache: Option<&'a Cache>,
    pub survey: &'a Survey<'a>,
    /// The folder of the artifacts.
    pub work: &'a Path,
    pub log: bool,
}

impl Runner<'_> {
    pub fn job<'s>(
        &self,
        index: usize,
        step: &'s Step<'s>,
        inputs: Vec<Artifact>,
    ) -> Result<Job<'s>> {
        let mut job = Job { index, step, inputs, key: String::new() };
        let mut parts = vec![self.compiler.identity.clone(), job.tool().to_owned()];
        parts.extend(self.arguments(&job));
        parts.extend(job.inputs.iter().map(|input| input.id.clone()));
        if job.reads_source() {
            let path = &step.source.path;
            self.compiler.places.check_label(path)?;
            parts.extend([
                self.compiler.places.portable(path),
                digest::of_file(path).cannot("read", path)?,
            ]);
        }
        job.key = digest::of_parts(parts);
        Ok(job)
    }

    /// What tells this job from others with the same inputs. For nvcc, these are its arguments.
    fn arguments(&self, job: &Job<'_>) -> Vec<String> {
        let compiler = self.compiler;
        match &job.step.action {
            Action::Ptx(arch) => {
                let mut arguments = vec!["-ptx".to_owned(), format!("-arch=compute_{arch}")];
                arguments.extend(
                    ["-x", "cu"]
                        .into_iter()
                        .filter(|_| !job.step.source.is_cuda())
                        .map(str::to_owned),
                );
                // Any count from 2 on gives the same PTX.
                arguments.extend(compiler.splits_front_end.then(|| "--split-compile=2".to_owned()));
                arguments
            }
            Action::Assemble(arch) => vec![arch.to_string()],
            Action::Pack(codes) => codes.iter().map(Code::to_string).collect(),
            Action::Object(targets) => {
                [vec!["-c".to_owned()], compiler::gencode(targets), compiler.host_flags()].concat()
            }
            Action::DeviceLink(targets) => {
                [vec!["-dlink".to_owned()], compiler::gencode(targets), compiler.host_flags()]
                    .concat()
            }
        }
    }

    /// The most job slots that `job` can use.
    pub fn width(&self, job: &Job<'_>) -> usize {
        let compiler = self.compiler;
        match &job.step.action {
            _ if !compiler.varies_threads() => 1,
            Action::Ptx(_) if compiler.splits_front_end => MOST_THREADS,
            Action::Assemble(_) if compiler.splits_ptxas => MOST_THREADS,
            Action::Object(targets) if compiler.has_threads_option() => {
                targets.iter().filter(|target| target.code.is_cubin()).count().max(1)
            }
            _ => 1,
        }
    }

    fn command(&self, job: &Job<'_>, threads: usize) -> Result<Command> {
        let (compiler, output) = (self.compiler, job.file());
        let inputs = || job.inputs.iter().map(|input| input.file.as_str());
        match &job.step.action {
            Action::Assemble(arch) => {
                return compiler.ptxas(*arch, threads, &job.inputs[0].file, &output, self.work);
            }
            Action::Pack(codes) => {
                return compiler.fatbinary(
                    &Vec::from_iter(codes.iter().copied().zip(inputs())),
                    &output,
                    self.work,
                );
            }
            _ => {}
        }
        let mut arguments = self.arguments(job);
        if threads > 1 && job.forks() {
            arguments.push(format!("--threads={threads}"));
        } else if threads > 1 {
            arguments.pop();
            arguments.push(format!("--split-compile={threads}"));
        }
        let mut command = compiler.nvcc(self.work);
        command.args(arguments).arg("-o").arg(self.work.join(&output));
        if job.reads_source() {
            let is_device_only = matches!(job.step.action, Action::Ptx(_));
            command.args(compiler.list_headers(self.work, &(output + ".d"), is_device_only));
            command.arg(compiler.places.argument(&job.step.source.path)?);
        } else {
            // nvcc's own profile looks for cudadevrt in `lib64`, which wheels lack.
            for dir in compiler.toolkit.lib_dirs() {
                command.arg(format!("-L{}", compiler.places.argument(dir)?));
            }
            command.args(inputs().map(|file| self.work.join(file)));
        }
        Ok(command)
    }

    /// The job's output, if the cache has it.
    pub fn cached(&self, job: &Job<'_>) -> Result<Option<Artifact>> {
        let Some(output) = self.cache.and_then(|cache| cache.get(&job.key, self.survey)) else {
            return Ok(None);
        };
        self.note(job, "cached");
        self.keep(job, &output, false).map(Some)
    }

    /// Runs the job on `threads` threads, unless another build is doing or has just done so.
    pub fn run(&self, job: &Job<'_>, threads: usize) -> Result<Artifact, Failure> {
        let _claim = self.cache.and_then(|cache| cache.claim(&job.key, &job.task()));
        if let Some(artifact) = self.cached(job)? {
            return Ok(artifact);
        }
        let command = self.command(job, threads)?;
        self.note(
            job,
            &format!(
                "{:?}",
                Vec::from_iter([command.get_program()].into_iter().chain(command.get_args()))
            ),
        );
        let (mut bytes, printed) = self.execute(job, command)?;
        if matches!(job.step.action, Action::Assemble(_)) && threads > 1 {
            compiler::forget_threads(&mut bytes, threads);
        }
        let warnings = self.compiler.places.hide_out_dir(&self.diagnostics(job, &printed));
        let output = Output { checksum: checksum::of(&bytes), bytes, warnings };

        let inputs = if job.reads_source() {
            self.survey.record(&job.step.source.path, &self.headers(job)?)
        } else {
            Some(Vec::new())
        };
        if let Some(cache) = self.cache {
            // The build does not need the cache, so a full or read-only one is no error.
            let stored = inputs.map(|inputs| {
                cache.put(&job.key, &inputs, &output).map_err(|error| error.summary())
            });
            if let Err(why) = stored
                .unwrap_or_else(|| Err("a file changed while it was being compiled".to_owned()))
            {
                self.note(job, &format!("not cached: {why}"));
            }
        }
        Ok(self.keep(job, &output, job.reads_source())?)
    }

    /// The file that `command` makes, and what it prints.
    fn execute(&self, job: &Job<'_>, command: Command) -> Result<(Vec<u8>, String), Failure> {
        let (program, file) =
            (Path::new(command.get_program()).to_owned(), self.work.join(job.file()));
        // An attempt that was killed may have left part of it.
        let _ = fs::remove_file(&file);
        let finished = process::run(command, LONGEST_COMPILE).cannot("run", &program)?;
        let bytes = fs::read(&file).unwrap_or_default();
        if finished.status.success() && !bytes.is_empty() {
            return Ok((bytes, finished.output));
        }
        let (tool, task, killed) =
            (job.tool(), job.task(), was_killed(finished.status, &finished.output));
        let error = |message| {
            Error::new(ErrorKind::Compile, message)
                .details(self.diagnostics(job, &finished.output).lines())
        };
        let error = if killed {
            error(format!(
                "{tool} was killed while it tried to {task}, most likely for want of memory"
            ))
            .hint(
                "close other programs, raise the memory limit or split the file; what was \
                 finished is kept",
            )
        } else if finished.status.success() {
            error(format!("{tool} reported success but wrote no output when asked to {task}")).hint(
                "check the `launcher` setting, NVCC_APPEND_FLAGS and the build script's flags",
            )
        } else if finished.output.contains("No space left on device") {
            error(format!("{tool} could not {task}")).hint(DISK_FULL_HINT)
        } else {
            error(format!("{tool} could not {task} ({})", finished.status))
        };
        Err(Failure { error, killed })
    }

    /// What a tool printed, with the user's file in place of our temporary ones.
    fn diagnostics(&self, job: &Job<'_>, printed: &str) -> String {
        let source = &job.step.source;
        // MSVC prints the name of each file that it reads.
        let is_echo = |line: &&str| {
            source.path.file_name().is_some_and(|name| name == line.trim())
                || line.starts_with("tmpxft_")
        };
        let text = printed.lines().filter(|line| !is_echo(line)).collect::<Vec<_>>().join("\n");
        let ptx = match job.step.action {
            Action::Assemble(_) => job.inputs[0].file.clone(),
            // nvcc has ptxas check any inline assembly.
            Action::Ptx(_) => self.work.join(job.file()).display().to_string(),
            _ => return text,
        };
        text.replace(&ptx, &format!("the PTX of {}", source.shown.display()))
    }

    fn headers(&self, job: &Job<'_>) -> Result<Vec<String>> {
        let text = fs::read(self.work.join(job.file() + ".d")).unwrap_or_default();
        depfile::parse(&String::from_utf8_lossy(&text)).ok_or_else(|| {
            Error::new(
                ErrorKind::Compile,
                format!("nvcc did not list the headers that it read to {}", job.task()),
            )
            .hint("check that the `launcher` setting passes -MD and -MF on")
        })
    }

    fn keep(&self, job: &Job<'_>, output: &Output, compiled: bool) -> Result<Artifact> {
        let file = job.file();
        let path = self.work.join(&file);
        fs::write(&path, &output.bytes).cannot("write", &path)?;
        let warnings = self.compiler.places.show_out_dir(&output.warnings);
        Ok(Artifact {
            file,
            size: output.bytes.len() as u64,
            id: format!("{}-{}", job.key, output.checksum),
            warnings,
            compiled,
        })
    }

    fn note(&self, job: &Job<'_>, text: &str) {
        if self.log {
            eprintln!("cuda-platform: {}: {text}", job.task());
        }
    }
}

fn was_killed(status: ExitStatus, printed: &str) -> bool {
    const SIGKILL: i32 = 9;
    #[cfg(unix)]
    if std::os::unix::process::ExitStatusExt::signal(&status) == Some(SIGKILL) {
        return true;
    }
    // nvcc's shell reports a child's signal in its status, and nvcc and gcc in words.
    status.code() == Some(128 + SIGKILL)
        || ["died due to signal 9", "Killed signal terminated"]
            .iter()
            .any(|words| printed.contains(words))
}
