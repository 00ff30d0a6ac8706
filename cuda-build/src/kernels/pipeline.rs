//! Takes a description through the plan and the compiles to its outputs.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use cuda_platform_nvcc::{Engine, EngineOptions, Inputs};
use cuda_platform_select::{Env, Request, Selection};

use super::compile;
use super::compile::images::CompiledImage;
use super::compile::nvcc::Nvcc;
use super::compile::record::KernelSet;
use super::compile::runner::Runner;
#[cfg(feature = "typed")]
use super::compile::typed::Read;
use super::describe::{Description, Input};
use super::emit::built::{Built, BuiltSource};
#[cfg(feature = "typed")]
use super::emit::module::Item;
use super::emit::module::{self, Generated};
use super::emit::{self};
use super::plan::format::Format;
use super::plan::paths::Paths;
use super::plan::set::{CheckedSet, Planned};
use super::prebuilt::load;
use super::prebuilt::save::ToSave;
use crate::cargo::directive::{self, Directive};
use crate::{Error, ErrorKind, Result};

/// What all of a script's sets of kernels share.
#[derive(Debug, Default)]
pub struct SharedState {
    /// One for all, so that sets which are built at the same time share its job slots.
    engine: OnceLock<Engine>,
    generated: Mutex<Generated>,
    recorded_sets: AtomicUsize,
}

/// What a set is built into.
#[derive(Clone, Copy)]
pub enum Product<'a> {
    Images(Format),
    /// The same, with what the command line needs in order to save them in this folder.
    ImagesToSave(Format, &'a Path),
    Library(&'a str),
}

/// The build that a set is part of.
#[derive(Clone, Copy, Debug)]
pub struct Pipeline<'a> {
    pub selection: &'a Selection,
    pub env: &'a Env,
    pub shared: &'a SharedState,
}

/// The images of a set, compiled or saved.
struct Made {
    plan: Vec<Planned>,
    images: Vec<CompiledImage>,
    #[cfg(feature = "typed")]
    read: Read,
}

impl Made {
    fn nothing(plan: Vec<Planned>) -> Self {
        Self {
            plan,
            images: Vec::new(),
            #[cfg(feature = "typed")]
            read: Vec::new(),
        }
    }
}

impl Pipeline<'_> {
    /// Builds a set in a build script, and tells cargo about it.
    pub fn run(self, description: &Description, product: Product<'_>) -> Result<Built> {
        let (built, directives) = self.attempt(description, product)?;
        // The warnings of the files that did compile are worth seeing beside an error.
        let printed = directive::print_and_watch(directives, self.env);
        built.and_then(|built| printed.map(|()| built))
    }

    /// Builds a set, and gives what cargo is to be told whether or not that succeeds.
    pub fn attempt(
        self,
        description: &Description,
        product: Product<'_>,
    ) -> Result<(Result<Built>, Vec<Directive>)> {
        let Self { selection, env, shared } = self;
        let set = CheckedSet::new(selection, env, description, Paths::of_script(env)?)?;
        let runner = Runner::new(
            &set,
            shared.engine.get_or_init(|| compile::engine::for_script(selection, env)),
        );
        let built = match product {
            Product::Images(format) => self.images(&runner, format, None),
            Product::ImagesToSave(format, dir) => self.images(&runner, format, Some(dir)),
            Product::Library(name) => self.library(&runner, name),
        };
        let watched = emit::rerun::watch(&set, &runner.inputs(), built.is_err());
        drop(runner);
        Ok((built.and_then(|built| watched.map(|()| built)), set.into_directives()))
    }

    /// Takes a set's images from `dir`, and tells cargo about it. The inner error says why they do
    /// not serve `request`.
    pub fn take_saved(
        self,
        description: &Description,
        format: Format,
        dir: &Path,
        request: &Request<'_>,
    ) -> Result<Result<Built, String>> {
        let set =
            CheckedSet::new(self.selection, self.env, description, Paths::of_script(self.env)?)?;
        let (plan, mut inputs) = (set.plan_images(format)?, Inputs::default());
        let usable = match load::load(&set, &plan, format, (dir, request), &mut inputs.files) {
            Ok(usable) => usable,
            Err(why) => return Ok(Err(why)),
        };
        let mut made = Made { images: usable.images, ..Made::nothing(plan) };
        for (planned, source) in made.plan.iter_mut().zip(usable.sources) {
            let codes = source.images.iter().flat_map(|image| &image.codes);
            planned.targets = codes.map(|code| (*code).into()).collect();
            #[cfg(feature = "typed")]
            made.read.extend(source.signatures.map(Ok));
        }
        let sources = self.emit_images(&set, made, format)?;
        emit::rerun::watch(&set, &inputs, false)?;
        directive::print_and_watch(set.into_directives(), self.env)?;
        Ok(Ok(Built { sources, library: None, compiled: 0 }))
    }

    fn images(self, runner: &Runner<'_>, format: Format, save_in: Option<&Path>) -> Result<Built> {
        let set = runner.set;
        let made = self.compile_images(runner, format)?;
        if let (Some(dir), Some(toolkit)) = (save_in, &self.selection.toolkit) {
            let how = (toolkit, format, dir);
            #[cfg_attr(not(feature = "typed"), expect(unused_mut))]
            let mut to_save = ToSave::new(set, &made.plan, how, &made.images, &runner.inputs())?;
            #[cfg(feature = "typed")]
            for (source, read) in to_save.set.sources.iter_mut().zip(&made.read) {
                source.signatures = Some(read.clone()?);
            }
            to_save.write()?;
        }
        let sources = self.emit_images(set, made, format)?;
        Ok(Built { sources, library: None, compiled: runner.compiled() })
    }

    fn compile_images(self, runner: &Runner<'_>, format: Format) -> Result<Made> {
        let set = runner.set;
        let mut made = Made::nothing(set.plan_images(format)?);
        runner.add_sources(&made.plan);
        module::check_names(made.plan.iter().map(|planned| &planned.source))?;
        let Some(nvcc) = Nvcc::for_plan(set, &made.plan)? else { return Ok(made) };
        #[cfg_attr(not(feature = "typed"), expect(unused_mut))]
        let mut record = KernelSet::new(set, &nvcc, &made.plan, Some(format))?;
        #[cfg(feature = "typed")]
        {
            (made.images, made.read) =
                compile::typed::compile(runner, &nvcc, &mut made.plan, &mut record, format)?;
            record.add_signatures(&made.read);
        }
        #[cfg(not(feature = "typed"))]
        {
            made.images = compile::images::compile(runner, &nvcc, &made.plan, format)?;
        }
        self.record(record, runner)?;
        Ok(made)
    }

    fn emit_images(
        self,
        set: &CheckedSet<'_>,
        made: Made,
        format: Format,
    ) -> Result<Vec<BuiltSource>> {
        #[cfg(feature = "typed")]
        let mut modules =
            emit::typed::of_images(set, &made.plan, &made.images, made.read)?.into_iter();
        let out_dir = &set.paths.out_dir;
        let (sources, items) = emit::images::install_all(made.plan, made.images, format, out_dir)?;
        #[cfg(feature = "typed")]
        let items = items.into_iter().map(|item| Item { typed: modules.next(), ..item }).collect();
        module::add(&mut self.generated(), out_dir, items)?;
        Ok(sources)
    }

    fn library(self, runner: &Runner<'_>, name: &str) -> Result<Built> {
        let set = runner.set;
        let plan = set.plan_library(name)?;
        runner.add_sources(&plan);
        let mut library = None;
        #[cfg(feature = "typed")]
        let mut read = Vec::new();
        if let Some(nvcc) = Nvcc::for_plan(set, &plan)? {
            #[cfg_attr(not(feature = "typed"), expect(unused_mut))]
            let mut record = KernelSet::new(set, &nvcc, &plan, None)?;
            #[cfg(feature = "typed")]
            let objects = {
                let objects;
                (objects, read) = compile::launchers::compile(runner, &nvcc, &plan, &record)?;
                record.add_signatures(&read);
                objects
            };
            #[cfg(not(feature = "typed"))]
            let objects = compile::objects::compile(runner, &nvcc, &plan)?;
            self.record(record, runner)?;
            if !objects.of_sources.is_empty() {
                library = Some(emit::library::link(set, nvcc.toolkit, name, objects)?);
            }
        }
        #[cfg(feature = "typed")]
        for (planned, typed) in plan.iter().zip(emit::typed::of_library(set, &plan, read)?) {
            self.generated().library_sources.insert(planned.source.path.clone(), typed);
        }
        module::add(&mut self.generated(), &set.paths.out_dir, Vec::new())?;
        let sources = plan.into_iter().map(|Planned { source, targets, .. }| BuiltSource {
            name: source.name,
            archs: targets.iter().map(|target| target.code).collect(),
            files: Vec::new(),
        });
        Ok(Built { sources: sources.collect(), library, compiled: runner.compiled() })
    }

    fn record(self, set: KernelSet, runner: &Runner<'_>) -> Result<()> {
        set.write(self.shared.recorded_sets.fetch_add(1, Ordering::Relaxed), runner)
    }

    fn generated(&self) -> MutexGuard<'_, Generated> {
        self.shared.generated.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Compiles `code` to a fatbin in `dir`, without the cache and without printing directives.
pub fn compile_fatbin(
    selection: &Selection,
    env: &Env,
    name: &str,
    code: &str,
    dir: &Path,
) -> Result<PathBuf> {
    let engine = Engine::new(EngineOptions { log: selection.log, ..EngineOptions::default() });
    let inputs = vec![Input::Inline { name: name.to_owned(), code: code.to_owned() }];
    let description = Description { inputs, ..Description::default() };
    let dir = std::path::absolute(dir)?;
    let set =
        CheckedSet::new(selection, env, &description, Paths { root: dir.clone(), out_dir: dir })?;
    let pipeline = Pipeline { selection, env, shared: &SharedState::default() };
    let Made { plan, images, .. } =
        pipeline.compile_images(&Runner::new(&set, &engine), Format::Fatbin)?;
    let (sources, _) = emit::images::install_all(plan, images, Format::Fatbin, &set.paths.out_dir)?;
    let file = sources.into_iter().flat_map(|source| source.files).next();
    file.ok_or_else(|| {
        Error::new(ErrorKind::Unsupported, "this build has no CUDA to compile a kernel with")
    })
}
