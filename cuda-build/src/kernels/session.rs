//! One terminal call: its sources, its steps, and what cargo must be told.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Once;

use cuda_platform_core::files::TempDir;

use super::builder::Options;
use super::cache::{Cache, Survey};
use super::compiler::Compiler;
use super::flags::Flags;
use super::images::Format;
use super::places::Places;
use super::schedule;
use super::sources::{self, Input, Source};
use super::step::{Runner, Step};
use super::targets::Limits;
use crate::cargo::directive::Directive;
use crate::inputs::archs::Target;
use crate::inputs::env::Env;
use crate::managed::store::Store;
use crate::select::Selection;
use crate::{Result, Toolkit};

pub struct Session<'a> {
    pub selection: &'a Selection,
    pub env: &'a Env,
    pub places: Places,
    pub directives: Vec<Directive>,
    options: &'a Options,
}

/// The outputs of a list of steps, which last as long as this does.
#[derive(Default)]
pub struct Made {
    _work: Option<TempDir>,
    pub files: Vec<PathBuf>,
    pub compiled: usize,
}

impl<'a> Session<'a> {
    pub fn new(
        selection: &'a Selection,
        env: &'a Env,
        options: &'a Options,
        root: &Path,
        out_dir: &Path,
    ) -> Self {
        let places = Places::new(root, out_dir, selection.toolkit.as_ref().map(Toolkit::root));
        Self { selection, env, places, directives: Vec::new(), options }
    }

    /// The user's flags, checked.
    pub fn flags(&self) -> Result<Flags> {
        Flags::new(self.options, &self.places, self.env)
    }

    /// Each source with what it is to be built as.
    pub fn plan(
        &mut self,
        extensions: &[&str],
        format: Format,
    ) -> Result<Vec<(Source, Vec<Target>)>> {
        let sources = sources::collect(self.options, &self.places, extensions)?;
        let limits = Limits::new(self.selection, self.options)?;
        for pattern in limits.idle_patterns(&sources) {
            self.warn(format!("the pattern {pattern:?} of `min_arch` matches no kernel source"));
        }
        let flags = self.flags()?;
        self.watch_inputs(&sources, &flags);
        let mut plan = Vec::new();
        for source in sources {
            let targets = limits.targets(&source, format)?;
            match limits.check(&source, &targets, format) {
                Err(error) if self.selection.lenient => self.warn(error.to_string()),
                checked => checked?,
            }
            plan.push((source, targets));
        }
        Ok(plan)
    }

    pub fn run(&mut self, steps: &[Step<'_>]) -> Result<Made> {
        let selection = self.selection;
        let Some(toolkit) = selection.toolkit.as_ref().filter(|_| !steps.is_empty()) else {
            return Ok(Made::default());
        };
        let compiler = Compiler::new(selection, toolkit, self.env, &self.places, self.options)?;
        let survey =
            Survey::new(&self.places, &compiler.flags.include_dirs, &compiler.toolkit_dirs);
        let cache = selection.home.as_deref().filter(|_| selection.cache_limit > 0).map(Cache::at);
        let work = self.work_folder()?;
        let runner = Runner {
            compiler: &compiler,
            cache: cache.as_ref(),
            survey: &survey,
            work: work.path(),
            log: selection.log,
        };
        let mut done = vec![None; steps.len()];
        let outcome = schedule::run(&runner, steps, self.env, &mut done);
        if let Some(cache) = &cache {
            cache.trim_if_grown(selection.cache_limit);
        }

        let headers = survey.into_files();
        self.watch(headers);
        let artifacts: Vec<_> = done.into_iter().flatten().collect();
        artifacts
            .iter()
            .filter(|artifact| !artifact.warnings.is_empty())
            .for_each(|artifact| self.warn(artifact.warnings.clone()));
        outcome?;
        let files = artifacts.iter().map(|artifact| work.path().join(&artifact.file)).collect();
        Ok(Made {
            _work: Some(work),
            files,
            compiled: artifacts.iter().filter(|artifact| artifact.compiled).count(),
        })
    }

    fn work_folder(&self) -> Result<TempDir> {
        static SWEEP: Once = Once::new();
        let own = self.places.out_dir.join("cuda-platform-work");
        // A script that was killed leaves its files behind.
        SWEEP.call_once(|| drop(fs::remove_dir_all(&own)));
        crate::toolkit::scratch_for_nvcc(Some(&own))
    }

    /// Each architecture repeats a source's warnings, and each source those about loading.
    fn warn(&mut self, text: String) {
        let warning = Directive::Warning(text);
        if !self.directives.contains(&warning) {
            self.directives.push(warning);
        }
    }

    /// Watches the sources, and the folders in which a new file would change the outcome.
    fn watch_inputs(&mut self, sources: &[Source], flags: &Flags) {
        let mut dirs = flags.include_dirs.clone();
        if !dirs.is_empty() {
            // A header beside a source comes before those in the search folders.
            dirs.extend(
                sources.iter().filter_map(|source| source.path.parent().map(Path::to_owned)),
            );
        }
        for input in &self.options.inputs {
            let Input::Dir(dir) = input else { continue };
            let dir = self.places.absolute(dir);
            if self.holds_out_dir(&dir) {
                let dir = dir.display();
                self.warn(format!(
                    "a new kernel in {dir} will not be noticed, since cargo's target folder is \
                     in it\n\
                     hint: keep kernels in a folder of their own"
                ));
            }
            dirs.push(dir);
        }
        // Cargo scans a folder to the bottom, on every build.
        dirs.retain(|dir| !self.holds_out_dir(dir) && !dir.starts_with("/usr/include"));
        self.watch(
            std::collections::BTreeSet::from_iter(dirs)
                .into_iter()
                .chain(flags.option_files.iter().cloned())
                .chain(sources.iter().map(|source| source.path.clone())),
        );
    }

    fn holds_out_dir(&self, dir: &Path) -> bool {
        let real = (dir.canonicalize(), self.places.out_dir.canonicalize());
        matches!(real, (Ok(dir), Ok(out_dir)) if out_dir.starts_with(&dir))
    }

    /// A path that is missing or newer than the script's start would rerun it for ever, so nothing
    /// is watched that this build may have written.
    fn watch(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        let store = self.selection.home.as_deref().map(Store::in_home);
        let is_ours = |path: &Path| {
            path.starts_with(&self.places.out_dir)
                || store.as_ref().is_some_and(|store| path.starts_with(store.dir()))
        };
        let watched = paths.into_iter().filter(|path| !is_ours(path) && path.exists());
        self.directives
            .extend(watched.map(|path| Directive::RerunIfChanged(self.places.relative(&path))));
    }
}
