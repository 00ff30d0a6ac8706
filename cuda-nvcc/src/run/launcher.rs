//! Running cicc and ptxas through a launcher such as sccache.
//!
//! sccache keys a stage on its arguments and on its input as it is. So that other checkouts and
//! machines share its entries, it gets a copy of the input that names no real path.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use cuda_platform_core::files;
use cuda_platform_core::stamp::Stamp;

use super::StageError;
use super::children::{Exit, Printed};
use super::job::Job;
use crate::digest::Key;
use crate::plan::stage::{self, split_temporary};
use crate::text::aliases::Aliases;
use crate::text::{bytes, module_id};
use crate::warnings::{Topic, Warnings};
use crate::{Cache, Tool};

/// How long the other processes of a build also leave out a launcher that has failed.
const DROPPED_FOR: Duration = Duration::from_secs(10 * 60);

/// The source's path, as the launcher sees it.
const SOURCE_ALIAS: &str = "/source";

#[derive(Debug)]
pub struct Launcher {
    pub path: PathBuf,
    is_dropped: AtomicBool,
    /// The file whose presence says that another process has dropped it.
    mark: Option<PathBuf>,
}

impl Launcher {
    pub fn new(path: PathBuf, cache: Option<&Cache>) -> Self {
        let mut key = Key::new("launcher");
        key.add(path.as_os_str().as_encoded_bytes())
            .add_all(path.metadata().ok().as_ref().map(Stamp::of));
        let mark = cache.map(|cache| cache.dir().join("dropped").join(key.finish().as_str()));
        Self { path, is_dropped: AtomicBool::new(false), mark }
    }

    fn is_marked(&self) -> bool {
        let age = |mark: &PathBuf| mark.metadata().ok()?.modified().ok()?.elapsed().ok();
        self.mark.as_ref().and_then(age).is_some_and(|age| age < DROPPED_FOR)
    }

    pub fn is_usable(&self) -> bool {
        !self.is_dropped.load(Ordering::Relaxed) && !self.is_marked()
    }

    /// Stops using the launcher, which failed as in `result` where `tool` alone succeeded.
    pub fn drop_for(&self, tool: &str, result: &io::Result<Exit>, warnings: &Warnings) {
        self.is_dropped.store(true, Ordering::Relaxed);
        if let Some(mark) = &self.mark {
            if mark.exists() && !self.is_marked() {
                let _ = fs::remove_file(mark);
            }
            let made = files::create_parent(mark).and_then(|()| File::create_new(mark));
            // The process that made the mark has given the warning.
            if made.is_err() && mark.exists() {
                return;
            }
        }
        let how = match result {
            Ok(exit) if exit.status.success() => "it wrote no output".to_owned(),
            Ok(exit) => {
                let printed = String::from_utf8_lossy(&exit.printed.stderr);
                printed.lines().next().map_or_else(|| exit.status.to_string(), str::to_owned)
            }
            Err(error) => error.to_string(),
        };
        let text = format!(
            "compiling without the launcher {}, which failed to run {tool} ({how}); update it, or \
             set `launcher = \"none\"`",
            self.path.display()
        );
        warnings.add(Topic::Launcher, text);
    }

    /// Runs `job` through the launcher, or `directly` if that fails.
    pub fn run(
        &self,
        job: &Job<'_>,
        directly: impl FnOnce() -> Result<Printed, StageError>,
    ) -> Result<Printed, StageError> {
        let dir = files::scratch_in(job.run.work)?;
        let copy = PortableCopy::prepare(job, dir.path())?;
        let mut command = job.run.plan.command(&self.path);
        command.current_dir(dir.path()).arg(&job.stage.program).args(copy.arguments());
        let result = job.start(command);
        let has_files = || {
            job.stage
                .writes
                .iter()
                .all(|it| dir.path().join(it).metadata().is_ok_and(|it| it.len() > 0))
        };
        match result {
            Ok(exit) if exit.status.success() && has_files() => match copy.restore(exit.printed)? {
                Some(printed) => Ok(printed),
                None => directly(),
            },
            // Want of memory, or Ctrl-C, is not the launcher's fault.
            Ok(exit) if exit.was_killed() || exit.signal() == Some(2) => {
                Ok(job.check(exit)?.printed)
            }
            failed => {
                let printed = directly()?;
                self.drop_for(&job.stage.tool.to_string(), &failed, &job.run.services.warnings);
                Ok(printed)
            }
        }
    }
}

impl Job<'_> {
    /// The launcher, if this stage can go through it.
    pub fn launcher(&self) -> Option<&Launcher> {
        let stage = self.stage;
        let is_portable = match stage.tool {
            Tool::Cicc => {
                let sees_locations =
                    self.preprocessing.as_ref().is_none_or(|it| it.text.sees_locations);
                stage.makes_only_ptx() && !stage.records_locations() && !sees_locations
            }
            Tool::Ptxas => {
                stage.has("-o") && stage.input_files().is_empty() && self.source_times.is_empty()
            }
            _ => false,
        };
        let launcher = self.run.services.launcher.as_ref();
        launcher.filter(|it| is_portable && stage.unknown.is_none() && it.is_usable())
    }
}

/// A stage's files in a directory of their own, with aliases for all paths.
struct PortableCopy<'a> {
    job: &'a Job<'a>,
    dir: &'a Path,
    aliases: Option<Aliases<'a>>,
    /// The tag of the module id, and that of [`SOURCE_ALIAS`].
    tags: Option<(String, String)>,
}

impl<'a> PortableCopy<'a> {
    fn prepare(job: &'a Job<'a>, dir: &'a Path) -> io::Result<Self> {
        let aliases =
            job.preprocessing.as_ref().map(|preprocessing| Aliases::of(&preprocessing.text));
        let tags = job.tag().map(|tag| (tag, module_id::tag(SOURCE_ALIAS)));
        for name in &job.stage.reads {
            let mut contents = fs::read(job.path(name))?;
            match (&aliases, &tags) {
                (_, Some((real, alias))) if job.is_module_id(name) => {
                    contents = bytes::replace(&contents, real, alias)
                }
                (Some(aliases), _) => contents = aliases.hide(&contents),
                _ => {}
            }
            fs::write(dir.join(name), contents)?;
        }
        Ok(Self { job, dir, aliases, tags })
    }

    fn arguments(&self) -> Vec<String> {
        let stage = self.job.stage;
        let (mut args, mut input, mut output) = (self.job.additions(1), Vec::new(), Vec::new());
        for (index, argument) in stage.args.iter().enumerate() {
            let placed = stage::with_real_paths(argument, "".as_ref());
            let is_read = split_temporary(argument)
                .is_some_and(|it| stage.reads.iter().any(|read| read == it.1));
            match index.checked_sub(1).map_or("", |before| stage.args[before].as_str()) {
                "--orig_src_path_name" => args.push(SOURCE_ALIAS.to_owned()),
                "--orig_src_file_name" => {
                    args.extend(argument.rsplit('/').next().map(str::to_owned))
                }
                "--module_id_file_name" => args.push(placed),
                option if option == "-o" || argument == "-o" => output.push(placed),
                _ if is_read => input.push(placed),
                _ => args.push(placed),
            }
        }
        // sccache takes the third argument from the end for the input. From CUDA 13.3 on, nvcc puts
        // an option there (mozilla/sccache#2722).
        [args, input, output].concat()
    }

    /// Puts the outputs in place with the real paths, unless they have an alias where it cannot be
    /// replaced.
    fn restore(&self, printed: Printed) -> io::Result<Option<Printed>> {
        let show = |text: &[u8]| {
            let text = self.aliases.as_ref().map_or_else(|| text.to_vec(), |it| it.show(text));
            self.tags.iter().fold(text, |text, (real, alias)| {
                bytes::replace(&text, format!("_{alias}_"), format!("_{real}_"))
            })
        };
        for name in &self.job.stage.writes {
            let contents = fs::read(self.dir.join(name))?;
            if self.tags.as_ref().is_some_and(|(_, alias)| module_id::is_in_data(&contents, alias))
            {
                return Ok(None);
            }
            fs::write(self.job.path(name), show(&contents))?;
        }
        Ok(Some(printed.map(show)))
    }
}
