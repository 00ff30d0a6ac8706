//! Running nvcc only to learn what a source declares.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, thread};

use cuda_platform_core::nvcc_args::{self, Opt};
use cuda_platform_core::{digest, files};
use cuda_platform_nvcc::{Engine, Invocation};
use cuda_platform_select::{Context, scratch_for_nvcc};

use super::nvcc::AS_PLAIN_CXX;
use super::record::{KernelSet, RecordedSource};
use crate::kernels::typed::outline::{Outline, Owner};
use crate::{Error, ErrorKind, Result};

/// The directory in `OUT_DIR` of the files that include the sources. Each is named after its text, so
/// that the cache knows it in the next build, and threads do not write different texts to it.
const DIR: &str = "cuda-platform-signatures";

pub struct Prober<'a> {
    engine: &'a Engine,
    base: Invocation,
    pub set: &'a KernelSet,
    compiled: AtomicUsize,
}

impl<'a> Prober<'a> {
    /// Its command lines start as `base` does.
    pub fn new(engine: &'a Engine, base: &Invocation, set: &'a KernelSet) -> Self {
        let mut base = base.clone();
        base.ignore_debug_paths = true;
        // ptxas refuses `-Xptxas -O3` together with `-G`, and with `-dopt` nvcc writes no types.
        // Neither bears on a signature.
        base.args = nvcc_args::without(&base.args, |arg| {
            matches!(arg.option, Opt::PtxasOptions | Opt::DeviceOptimize)
        });
        base.args.push("-w".into());
        Self { engine, base, set, compiled: AtomicUsize::new(0) }
    }

    /// How many compilations the cache did not spare.
    pub fn compiled(&self) -> usize {
        self.compiled.load(Ordering::Relaxed)
    }

    /// The outline of `source` as its oldest architecture sees it.
    pub fn outline(&self, source: &RecordedSource) -> Result<Outline> {
        let mut args = vec!["-E".to_owned()];
        match source.variants.first() {
            Some(variant) => {
                args.extend(variant.arguments.iter().cloned());
                args.extend([format!("-arch=compute_{}", variant.arch), "-x=cu".to_owned()]);
            }
            None => args.extend(AS_PLAIN_CXX.map(str::to_owned)),
        }
        let text = self.run("preprocess it", &args, source.argument.as_ref())?.0?;

        let real = |path: &Path| self.set.root.join(path).canonicalize().unwrap_or_default();
        let (file, toolkit) = (
            real(&source.path),
            Vec::from_iter(self.set.toolkit_includes.iter().map(|it| real(it))),
        );
        let own = [real(&self.set.root), real(&self.set.out_dir), file.with_file_name("")];
        let is_in = |path: &Path, dirs: &[PathBuf]| dirs.iter().any(|dir| path.starts_with(dir));
        let owner = |name: &str| match real(name.as_ref()) {
            // An inline source calls itself by its name.
            path if path == file || source.shown == Path::new(name) => Some(Owner::Source),
            path if is_in(&path, &toolkit) => None,
            path if is_in(&path, &own) => Some(Owner::Crate),
            _ => Some(Owner::Library),
        };
        Ok(Outline::of(&String::from_utf8_lossy(&text), &owner))
    }

    /// Compiles `code` as a file with this `extension`. The inner error is the compiler's refusal.
    pub fn compile(
        &self,
        task: &str,
        args: &[String],
        code: &str,
        extension: &str,
    ) -> Result<Result<Vec<u8>>> {
        let name = format!("{DIR}/{}.{extension}", &digest::of_parts([code])[..16]);
        let input = self.set.out_dir.join(name);
        files::write_if_changed(&input, code)?;
        // As for the real sources, a relative path hides what a shell would mangle in the crate's.
        let (output, has_compiled) =
            self.run(task, args, input.strip_prefix(&self.set.root).unwrap_or(&input))?;
        self.compiled.fetch_add(has_compiled.into(), Ordering::Relaxed);
        Ok(output)
    }

    /// Gives the output or the refusal, and whether a compiler ran.
    fn run(&self, task: &str, args: &[String], input: &Path) -> Result<(Result<Vec<u8>>, bool)> {
        let scratch = scratch_for_nvcc(Some(&self.set.out_dir.join(DIR)))?;
        let (mut invocation, output) = (self.base.clone(), scratch.path().join("output"));
        invocation.args.extend(args.iter().map(OsString::from));
        invocation.args.extend(["-o".into(), output.clone().into(), input.into()]);
        let outcome = self.engine.run(&invocation).cannot("run", &invocation.nvcc)?;
        if outcome.success() {
            return Ok((Ok(fs::read(&output).cannot("read", &output)?), outcome.compiled()));
        }
        let error = Error::new(ErrorKind::Compile, format!("nvcc could not {task}"))
            .details(String::from_utf8_lossy(&outcome.stderr).lines());
        if outcome.fault.is_some() { Err(error) } else { Ok((Err(error), outcome.compiled())) }
    }
}

/// Maps `items` on several threads. The engine's job slots limit the compilers, so these threads
/// only wait for them, and parse.
pub fn map_together<T: Sync, R: Send + Sync>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let results = Vec::from_iter(items.iter().map(|_| OnceLock::new()));
    let next = AtomicUsize::new(0);
    let take = || {
        let at = next.fetch_add(1, Ordering::Relaxed);
        items.get(at).zip(results.get(at))
    };
    let threads = thread::available_parallelism().map_or(1, usize::from).min(items.len());
    thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                std::iter::from_fn(take).for_each(|(item, result)| drop(result.set(work(item))));
            });
        }
    });
    results.into_iter().filter_map(OnceLock::into_inner).collect()
}

/// Does both at once.
pub fn both<A, B: Send>(here: impl FnOnce() -> A, beside: impl FnOnce() -> B + Send) -> (A, B) {
    thread::scope(|scope| {
        let thread = scope.spawn(beside);
        (here(), thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
