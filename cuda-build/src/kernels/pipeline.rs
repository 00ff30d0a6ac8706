//! Takes a description through the plan and the compiles to its outputs.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use cuda_platform_nvcc::{Engine, EngineOptions};
use cuda_platform_select::{Env, Selection};

use super::compile;
use super::compile::nvcc::Nvcc;
use super::compile::record::KernelSet;
use super::compile::runner::Runner;
use super::describe::{Description, Input};
use super::emit::built::{Built, BuiltSource};
use super::emit::module::{self, Constants, Item};
use super::emit::{self};
use super::plan::format::Format;
use super::plan::paths::Paths;
use super::plan::set::{CheckedSet, Planned};
use crate::cargo::directive;
use crate::{Error, ErrorKind, Result};

/// What all of a script's sets of kernels share.
#[derive(Debug, Default)]
pub struct SharedState {
    /// One for all, so that sets which are built at the same time share its job slots.
    engine: OnceLock<Engine>,
    constants: Mutex<Constants>,
    recorded_sets: AtomicUsize,
}

/// What a set is built into.
#[derive(Clone, Copy)]
pub enum Product<'a> {
    Images(Format),
    Library(&'a str),
}

/// The build that a set is part of.
#[derive(Clone, Copy, Debug)]
pub struct Pipeline<'a> {
    pub selection: &'a Selection,
    pub env: &'a Env,
    pub shared: &'a SharedState,
}

impl Pipeline<'_> {
    /// Builds a set in a build script, and tells cargo about it.
    pub fn run(self, description: &Description, product: Product<'_>) -> Result<Built> {
        let Self { selection, env, shared } = self;
        let out_dir = PathBuf::from(env.from_cargo("OUT_DIR")?);
        let paths =
            Paths { root: env.from_cargo("CARGO_MANIFEST_DIR")?.into(), out_dir: out_dir.clone() };
        let set = CheckedSet::new(selection, env, description, paths)?;
        let runner = Runner::new(
            &set,
            shared.engine.get_or_init(|| compile::engine::for_script(selection, env)),
        );
        let outcome = match product {
            Product::Images(format) => self.images(&runner, format),
            Product::Library(name) => self.library(&runner, name).map(|built| (built, Vec::new())),
        };
        // The warnings of the files that did compile are worth seeing beside an error.
        let emitted = emit::rerun::watch(&set, &runner.into_inputs())
            .and_then(|()| directive::print_and_watch(set.into_directives(), env));
        let (built, items) = outcome?;
        emitted?;
        let mut constants = shared.constants.lock().unwrap_or_else(PoisonError::into_inner);
        module::add(&mut constants, &out_dir, items)?;
        Ok(built)
    }

    fn images(self, runner: &Runner<'_>, format: Format) -> Result<(Built, Vec<Item>)> {
        let set = runner.set;
        let plan = set.plan_images(format)?;
        runner.add_sources(&plan);
        module::check_names(plan.iter().map(|planned| &planned.source))?;
        let nvcc = Nvcc::for_plan(set, &plan)?;
        let record = nvcc.as_ref().map(|nvcc| KernelSet::new(set, nvcc, &plan)).transpose()?;
        let compile = || match &nvcc {
            Some(nvcc) => compile::images::compile(runner, nvcc, &plan, format),
            None => Ok(Vec::new()),
        };
        #[cfg(feature = "typed")]
        let (made, modules) =
            with_typed_modules(runner, &plan, nvcc.as_ref().zip(record.as_ref()), compile)?;
        #[cfg(not(feature = "typed"))]
        let made = compile()?;
        record.map(|record| self.record(record, runner)).transpose()?;

        let (sources, items) = emit::images::install_all(plan, &made, format, &set.paths.out_dir)?;
        #[cfg(feature = "typed")]
        let items = {
            let mut modules = modules.into_iter();
            items.into_iter().map(|item| Item { typed: modules.next(), ..item }).collect()
        };
        Ok((Built { sources, library: None, compiled: runner.compiled() }, items))
    }

    fn library(self, runner: &Runner<'_>, name: &str) -> Result<Built> {
        let set = runner.set;
        let plan = set.plan_library(name)?;
        runner.add_sources(&plan);
        let mut library = None;
        if let Some(nvcc) = Nvcc::for_plan(set, &plan)? {
            let objects = compile::objects::compile(runner, &nvcc, &plan)?;
            self.record(KernelSet::new(set, &nvcc, &plan)?, runner)?;
            library = Some(emit::library::link(set, nvcc.toolkit, name, objects)?);
        }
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
}

/// Calls `build`, and meanwhile works out the module of each source, if the set is typed.
#[cfg(feature = "typed")]
fn with_typed_modules<T>(
    runner: &Runner<'_>,
    plan: &[Planned],
    compiler: Option<(&Nvcc<'_>, &KernelSet)>,
    build: impl FnOnce() -> Result<T>,
) -> Result<(T, Vec<super::typed::rust::TypedSource>)> {
    if !runner.set.description.typed {
        return Ok((build()?, Vec::new()));
    }
    let engine = runner.engine;
    let (built, read) = std::thread::scope(|scope| {
        let reader = compiler.map(|(Nvcc { common, .. }, record)| {
            scope.spawn(move || (record, compile::signatures::read_set(engine, common, record)))
        });
        (
            build(),
            reader.map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
        )
    });
    runner.count_compiles(read.as_ref().map_or(0, |(_, signatures)| signatures.compiled));
    Ok((built?, emit::typed::modules(runner.set, plan, read)?))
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
    let (built, _) = pipeline.images(&Runner::new(&set, &engine), Format::Fatbin)?;
    let file = built.sources.into_iter().flat_map(|source| source.files).next();
    file.ok_or_else(|| {
        Error::new(ErrorKind::Unsupported, "this build has no CUDA to compile a kernel with")
    })
}
