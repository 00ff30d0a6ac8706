//! A stage whose inputs are there.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use super::keys::Keys;
use super::preprocess::Preprocessing;
use super::{Run, StageError, StageResult, history};
use crate::Tool;
use crate::digest::Key;
use crate::inputs::snapshot::Lookups;
use crate::inputs::source_times::SourceTime;
use crate::plan::Stage;
use crate::plan::host_flags::Kind;
use crate::schedule::Task;

/// More threads than this gain little, and ptxas's record of the number must be one digit long.
const MOST_THREADS: usize = 8;

/// PTX smaller than this takes ptxas too little time to be worth splitting.
const SMALLEST_SPLIT: u64 = 64 << 10;

#[derive(Clone)]
pub struct Job<'a> {
    pub run: &'a Run<'a>,
    pub index: usize,
    pub stage: &'a Stage,
    /// What the preprocessor made of its input.
    pub preprocessing: Option<Arc<Preprocessing>>,
    /// The objects and libraries that it reads, as they were before it ran.
    pub inputs: Lookups,
    /// The sources whose times ptxas records.
    pub source_times: Vec<SourceTime>,
    /// `None` for a stage that is not cached.
    pub keys: Option<Keys>,
    /// Why it cannot be cached.
    pub why_uncached: Option<String>,
    /// Whether it was killed once, and now runs with no other compiler beside it.
    pub alone: bool,
    /// The most bytes that a tool of its has had.
    pub peak_memory: Arc<AtomicU64>,
}

impl<'a> Job<'a> {
    pub fn new(run: &'a Run<'a>, index: usize, done: &[Option<StageResult>]) -> Self {
        let stage = &run.plan.stages[index];
        let preprocessing =
            stage.needs.iter().find_map(|need| done[*need].as_ref()?.preprocessing.clone());
        let (inputs, source_times, keys, why_uncached) = Default::default();
        let mut job = Self {
            run,
            index,
            stage,
            preprocessing,
            inputs,
            source_times,
            keys,
            why_uncached,
            alone: false,
            peak_memory: Arc::default(),
        };
        if stage.tool != Tool::Preprocessor {
            let keys = job
                .find_input_files()
                .and_then(|()| job.find_source_times())
                .and_then(|()| Keys::of(&job, done));
            (job.why_uncached, job.keys) = (keys.as_ref().err().cloned(), keys.ok().flatten());
        }
        job
    }

    /// Records the files that the command line names, and each place where a library may be.
    fn find_input_files(&mut self) -> Result<(), String> {
        let (stage, plan, services) = (self.stage, self.run.plan, self.run.services);
        let mut paths =
            Vec::from_iter(stage.input_files().into_iter().map(|it| plan.cwd.join(it.1)));
        if stage.tool == Tool::Nvlink {
            let values = |option| stage.args.iter().filter_map(move |it| it.strip_prefix(option));
            self.inputs.search.extend(values("-L").map(|dir| plan.cwd.join(dir)));
            let from_variable =
                plan.variable("LIBRARY_PATH").into_iter().flat_map(std::env::split_paths);
            self.inputs.search.extend(from_variable.map(|dir| plan.cwd.join(dir)));
            for library in values("-l") {
                let names = match library.strip_prefix(':') {
                    Some(name) => vec![name.to_owned()],
                    None => vec![format!("lib{library}.so"), format!("lib{library}.a")],
                };
                paths.extend(
                    self.inputs.search.iter().flat_map(|dir| names.iter().map(|it| dir.join(it))),
                );
            }
        }
        for path in paths {
            let state = services.files.state(&path, services.store.as_ref());
            let state = state.map_err(|error| format!("{}: {error}", path.display()))?;
            self.inputs.files.insert(path, state);
        }
        Ok(())
    }

    fn find_source_times(&mut self) -> Result<(), String> {
        // Without an output, ptxas only checks the PTX.
        if self.stage.tool != Tool::Ptxas || !self.stage.has("-o") {
            return Ok(());
        }
        let inputs = self.stage.reads.iter().map(|name| self.path(name));
        for path in Vec::from_iter(inputs.chain(self.inputs.files.keys().cloned())) {
            let source_times =
                fs::read(path).ok().and_then(|ptx| SourceTime::in_ptx(&ptx, &self.run.plan.cwd));
            self.source_times
                .extend(source_times.ok_or("the sources that its PTX names are not known")?);
        }
        Ok(())
    }

    pub fn path(&self, temporary: &str) -> PathBuf {
        self.run.work.join(temporary)
    }

    /// The size of the first temporary file that it reads.
    pub fn input_size(&self) -> Option<u64> {
        Some(self.path(self.stage.reads.first()?).metadata().ok()?.len())
    }

    /// Whether we add the tool's option for threads. That must not depend on what is idle, since
    /// the option leaves a trace in the output.
    pub fn splits(&self) -> bool {
        let (stage, plan) = (self.stage, self.run.plan);
        let may = plan.can_seed_and_split && !stage.mentions("split-compile") && !stage.has("-g");
        may && match stage.tool {
            Tool::Cicc => plan.splits_front_end && stage.makes_only_ptx(),
            Tool::Ptxas => stage.has("-o") && self.input_size() >= Some(SMALLEST_SPLIT),
            _ => false,
        }
    }

    /// The seed for a module id that this stage makes, in place of nvcc's process id.
    ///
    /// The id keeps apart the objects made from one file with different macros, so the seed comes
    /// from the code. Relocatable objects for different architectures may be linked together too.
    pub fn seed(&self) -> Option<u32> {
        let preprocessing =
            self.preprocessing.as_ref().filter(|_| self.stage.has("--gen_module_id_file"))?;
        let mut key = Key::new("seed");
        key.add(&preprocessing.text.movable_code);
        if self.stage.tool == Tool::Cudafe && self.stage.has("--device-c") {
            let plan = self.run.plan;
            key.add_all(plan.stages.iter().filter_map(Stage::arch));
            // The device code is not preprocessed yet, and may be all that differs.
            let macros = plan.stages[0].host_flags(&[Kind::Text, Kind::Search]).concat();
            let stable = |flag: &String| {
                let (name, path) = flag.split_at(flag.find('/').unwrap_or(0));
                [
                    name.into(),
                    plan.stable_paths.in_text(plan.stable_paths.movable.name_of(path).as_bytes()),
                ]
                .concat()
            };
            key.add_all(macros.iter().map(stable)).add_all(&plan.stable_paths.output);
        }
        let seed = u32::from_str_radix(&key.finish().as_str()[..7], 16).ok();
        seed.filter(|_| !self.stage.has("--frandom-seed"))
    }

    pub fn task(&self, done: &[Option<StageResult>]) -> Task {
        let tool = self.stage.tool;
        if tool == Tool::Preprocessor && !self.stage.is_header_scan {
            return Task { alone: self.alone, ..Task::preparation() };
        }
        // A launcher keys its own cache on the command line, which must then stay the same.
        let may_vary = self.splits() && self.launcher().is_none();
        Task {
            remaining_ms: history::remaining_time(self, done).as_millis() as u64,
            max_threads: if may_vary { MOST_THREADS } else { 1 },
            memory: if tool.is_compiler() { history::memory(self, done) } else { 0 },
            alone: self.alone,
            cache_key: self.keys.as_ref().map(|keys| keys.base.clone()),
        }
    }

    pub fn log(&self, text: impl std::fmt::Display) {
        let (source, tool) = (&self.run.plan.source, self.stage.tool);
        let arch = self.stage.arch().map(|arch| format!(" for {arch}")).unwrap_or_default();
        self.run.services.log(format_args!("{source}: {tool}{arch}: {text}"));
    }

    /// Runs the tool, unless another process has made the result while this job was waiting.
    pub fn run(&self, threads: usize) -> Result<StageResult, StageError> {
        if self.stage.tool == Tool::Preprocessor {
            return self.preprocess();
        }
        if let Some(done) = self.reuse() {
            return Ok(done);
        }
        let started = Instant::now();
        let printed = self.compile(threads)?;
        let (time, lookups, why_uncached) =
            (started.elapsed(), self.inputs.clone(), self.why_uncached.clone());
        let source_times = self.source_times.clone();
        let mut done = StageResult {
            printed,
            source_times,
            time,
            threads,
            peak_memory: self.peak_memory.load(Ordering::Relaxed),
            lookups,
            why_uncached,
            ..StageResult::default()
        };
        self.note_assembler_inputs(&mut done);
        self.keep(&mut done)?;
        if let Some(why) = &done.why_uncached {
            self.log(format_args!("not cached, because {why}"));
        }
        Ok(done)
    }
}
