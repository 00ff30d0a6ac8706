//! Runs one tool with nvcc's arguments, and makes its output reproducible: without temporary
//! paths, process ids or thread counts.

use std::fs;
use std::process::Command;

use super::children::{Exit, Printed, exit_code};
use super::job::Job;
use super::{StageError, StageResult};
use crate::plan::stage;
use crate::text::{bytes, module_id};
use crate::{Declined, Fault, Tool};

/// SIGHUP, SIGINT, SIGQUIT and SIGTERM: someone wants the build to stop.
const STOP_SIGNALS: [i32; 4] = [1, 2, 3, 15];

impl Job<'_> {
    /// The arguments that we put before nvcc's.
    pub fn additions(&self, threads: usize) -> Vec<String> {
        let mut args = Vec::new();
        if let Some(seed) = self.seed().filter(|_| self.run.plan.can_seed_and_split) {
            args.extend(["--frandom-seed".to_owned(), seed.to_string()]);
        }
        match self.stage.tool {
            // Any number from 2 on gives the same PTX.
            Tool::Cicc if self.splits() => {
                args.extend(["-split-compile".to_owned(), threads.max(2).to_string()])
            }
            Tool::Ptxas if self.splits() => args.push(format!("-split-compile={threads}")),
            Tool::HostCompiler if self.stage.unknown.is_none() => {
                let host = self
                    .preprocessing
                    .as_ref()
                    .and_then(|preprocessing| preprocessing.host.as_ref());
                if host.is_some_and(|host| host.is_gcc) {
                    args.push(format!("-Wa,--MD,{}", self.assembler_depfile().display()));
                }
                if host.is_some() && self.stage.records_locations() {
                    args.push(format!("-fdebug-prefix-map={}=.", self.run.work.display()));
                }
            }
            _ => {}
        }
        args
    }

    /// Runs any tool but the preprocessor.
    pub fn compile(&self, threads: usize) -> Result<Printed, StageError> {
        let directly = || {
            let exit = self.execute(&self.additions(threads))?;
            self.repeat_with_fixed_id(exit, threads)
        };
        let printed = match self.launcher() {
            Some(launcher) => launcher.run(self, directly)?,
            None => directly()?,
        };
        for name in &self.stage.writes {
            let path = self.path(name);
            if self.stage.tool == Tool::Ptxas && self.splits() && threads > 1 {
                // ptxas records its options, and the number of threads changes nothing else.
                let recorded = |threads| format!(" -split-compile {threads} ");
                fs::write(
                    &path,
                    bytes::replace(&fs::read(&path)?, recorded(threads), recorded(1)),
                )?;
            } else if name.ends_with(".stub.c") {
                // It names itself, and its name depends on the other architectures.
                let own = |name: &str| format!("{name}\"");
                let text = self.without_work_dir(&fs::read(&path)?);
                fs::write(&path, bytes::replace(&text, own(name), own("cudafe1.stub.c")))?;
            } else if name.ends_with(".cudafe1.cpp") {
                fs::write(&path, self.without_work_dir(&fs::read(&path)?))?;
            }
        }
        Ok(printed)
    }

    fn without_work_dir(&self, text: &[u8]) -> Vec<u8> {
        bytes::replace(text, self.path("").as_os_str().as_encoded_bytes(), "")
    }

    fn command(&self, additions: &[String], args: &[String]) -> Command {
        let mut command = self.run.plan.command(&self.stage.program);
        command
            .args(additions)
            .args(args.iter().map(|it| stage::with_real_paths(it, self.run.work)));
        // What a tool leaves behind when it is killed then goes with our directory.
        command.env("TMPDIR", self.run.work);
        command
    }

    pub fn execute(&self, additions: &[String]) -> Result<Exit, StageError> {
        let exit = self.start(self.command(additions, &self.stage.args))?;
        self.check(exit)
    }

    pub fn start(&self, command: Command) -> std::io::Result<Exit> {
        self.log(format_args!(
            "{:?}",
            Vec::from_iter([command.get_program()].into_iter().chain(command.get_args()))
        ));
        let exit = self.run.services.children.run(command, &self.path(&self.index.to_string()))?;
        self.peak_memory.fetch_max(exit.peak_memory, std::sync::atomic::Ordering::Relaxed);
        Ok(Exit { printed: exit.printed.map(|text| self.without_work_dir(text)), ..exit })
    }

    /// Makes sure that the tool succeeded and wrote its files.
    pub fn check(&self, exit: Exit) -> Result<Exit, StageError> {
        let tool = self.stage.tool;
        let fail = |mut printed: Printed, code, fault, text: &str| {
            printed.stderr.extend(format!("nvcc error   : {tool} {text}\n").bytes());
            Err(StageError::Failed { status: exit_code(code), printed, fault: Some(fault) })
        };
        let is_missing = |name: &String| !self.path(name).metadata().is_ok_and(|it| it.len() > 0);
        if self.run.services.children.is_cancelled() {
            Err(StageError::Abandoned)
        } else if exit.was_killed() {
            fail(exit.printed, 137, Fault::Killed(tool), "died due to signal 9 (Kill signal)")
        } else if exit.signal().is_some_and(|signal| !STOP_SIGNALS.contains(&signal)) {
            Err(StageError::Declined(Declined(format!("{tool} crashed"))))
        } else if !exit.status.success() {
            Err(StageError::Failed { status: exit.status, printed: exit.printed, fault: None })
        } else if let Err(error) = fs::write(self.path(&format!("{}.room", self.index)), [0]) {
            // On a full disk ptxas writes part of its output, and reports success.
            Err(error.into())
        } else if !self.stage.writes.iter().any(is_missing) {
            Ok(exit)
        } else if self.stage.mentions("syntax-only") {
            Err(StageError::Declined(Declined("it only checks the syntax".to_owned())))
        } else {
            fail(exit.printed, 1, Fault::NoOutput(tool), "reported success but wrote no output")
        }
    }

    /// Before CUDA 12.9 there is no seed. If the tool has put its process id into the output, it is
    /// run again and given an id, so that the output is reproducible.
    fn repeat_with_fixed_id(&self, exit: Exit, threads: usize) -> Result<Printed, StageError> {
        let (Some(seed), Some(tag), Some(file), false) = (
            self.seed(),
            self.tag(),
            self.stage.file("--module_id_file_name"),
            self.run.plan.can_seed_and_split,
        ) else {
            return Ok(exit.printed);
        };
        let fixed_id = |name: &String| {
            module_id::without_process_id(
                &fs::read(self.path(name)).ok()?,
                &tag,
                exit.process,
                seed,
            )
        };
        let Some(id) = self.stage.writes.iter().find_map(fixed_id) else { return Ok(exit.printed) };
        fs::write(self.path(file), id)?;
        let mut args = self.stage.args.clone();
        args.retain(|argument| argument != "--gen_module_id_file");
        Ok(self.check(self.start(self.command(&self.additions(threads), &args))?)?.printed)
    }

    /// The part of the module id that comes from the source's path.
    pub fn tag(&self) -> Option<String> {
        self.stage.value("--orig_src_path_name").map(module_id::tag)
    }

    fn assembler_depfile(&self) -> std::path::PathBuf {
        self.path(&format!("{}.as.d", self.index))
    }

    /// Finds the files that the assembler read for `.incbin` and `.include`.
    pub fn note_assembler_inputs(&self, done: &mut StageResult) {
        let Some(preprocessing) =
            self.preprocessing.as_ref().filter(|_| self.stage.tool == Tool::HostCompiler)
        else {
            return;
        };
        let rule = fs::read_to_string(self.assembler_depfile()).ok();
        let names = rule
            .as_ref()
            .and_then(|rule| shlex::split(&rule.split_once(": ")?.1.replace("$$", "$")));
        let Some(names) = names else {
            if preprocessing.text.has_assembler_include {
                done.why_uncached = Some("its assembler may read other files".to_owned());
            }
            return;
        };
        // The list also has the assembler's own input, and the source's name as a label.
        let label = preprocessing.text.names[0].rsplit('/').next();
        let paths = names
            .iter()
            .filter(|name| Some(name.as_str()) != label)
            .map(|it| self.run.plan.cwd.join(it));
        for path in paths.filter(|path| !path.starts_with(self.run.work) && path.is_file()) {
            done.why_uncached = Some(format!("its assembler reads {}", path.display()));
            if let Ok(state) = self.run.services.files.state(&path, None) {
                done.lookups.files.insert(path, state);
            }
        }
    }
}
