//! Running the compiler on every variant of every source of a set, to read their signatures.

use std::ffi::OsString;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, thread};

use cuda_platform_core::files;
use cuda_platform_core::nvcc_args::{self, Opt};
use cuda_platform_nvcc::{Engine, Invocation};
use cuda_platform_select::{Context, scratch_for_nvcc};

use super::record::{KernelSet, RecordedSource, Variant};
use crate::kernels::typed::model::Signatures;
use crate::kernels::typed::{merge, read};
use crate::{Error, ErrorKind, Result};

/// The directory in `OUT_DIR` of the files that include the sources. Each is named after its text, so
/// that the cache knows it in the next build, and threads do not write different texts to it.
const DIR: &str = "cuda-platform-signatures";

/// The signatures of a set's sources.
pub struct SetSignatures {
    /// One for each source. An error is the compiler's, and concerns that source alone.
    pub sources: Vec<Result<Signatures>>,
    /// How many compilations the cache did not spare.
    pub compiled: usize,
}

/// Reads the signatures of `set`, with command lines that start as `base` does.
pub fn read_set(engine: &Engine, base: &Invocation, set: &KernelSet) -> SetSignatures {
    let reader = Reader { engine, base, set, compiled: AtomicUsize::new(0) };
    let tasks: Vec<_> = (set.sources.iter())
        .flat_map(|source| source.variants.iter().map(move |variant| (source, variant)))
        .map(|task| (task, OnceLock::new()))
        .collect();
    // The engine's job slots limit the compilers. These threads only wait for them, and parse.
    let next = AtomicUsize::new(0);
    let work = || {
        while let Some(((source, variant), result)) =
            tasks.get(next.fetch_add(1, Ordering::Relaxed))
        {
            result.get_or_init(|| reader.read(source, variant));
        }
    };
    thread::scope(|scope| {
        let threads = thread::available_parallelism().map_or(1, usize::from).min(tasks.len());
        (0..threads).for_each(|_| drop(scope.spawn(work)));
    });
    let mut results = tasks.into_iter().filter_map(|(_, result)| result.into_inner());
    let sources = set.sources.iter().map(|source| {
        let own: Vec<_> = source.variants.iter().zip(&mut results).collect();
        let per_arch = own.into_iter().map(|(variant, result)| Ok((&*variant.arch, result?)));
        Ok(merge::merge(&per_arch.collect::<Result<Vec<_>>>()?))
    });
    SetSignatures { sources: sources.collect(), compiled: reader.compiled.into_inner() }
}

struct Reader<'a> {
    engine: &'a Engine,
    base: &'a Invocation,
    set: &'a KernelSet,
    compiled: AtomicUsize,
}

impl Reader<'_> {
    fn read(&self, source: &RecordedSource, variant: &Variant) -> Result<Signatures> {
        read::read(&source.path, &self.set.toolkit_includes, &|code| {
            let digest = cuda_platform_core::digest::of_parts([code]);
            self.compile(&format!("{}.cu", &digest[..16]), code, variant)
        })
    }

    /// Compiles `code` to PTX with debug information. The inner error is the compiler's refusal.
    fn compile(&self, name: &str, code: &str, variant: &Variant) -> Result<Result<String>> {
        let dir = self.set.out_dir.join(DIR);
        files::write_if_changed(&dir.join(name), code)?;
        let scratch = scratch_for_nvcc(Some(&dir))?;
        let output = scratch.path().join("debug.ptx");

        let mut invocation = self.base.clone();
        invocation.ignore_debug_paths = true;
        let args = &mut invocation.args;
        // ptxas refuses `-Xptxas -O3` together with `-G`, and with `-dopt` nvcc writes no types.
        // Neither bears on a signature.
        *args = nvcc_args::without(args, |arg| {
            matches!(arg.option, Opt::PtxasOptions | Opt::DeviceOptimize)
        });
        if !self.set.is_debug {
            // The source must not see a difference from its real build.
            args.extend(["-G", "-U__CUDACC_DEBUG__"].map(OsString::from));
        }
        args.extend(variant.arguments.iter().map(OsString::from));
        args.extend(["-w", "-ptx", &format!("-arch=compute_{}", variant.arch)].map(OsString::from));
        args.extend(["-o".into(), output.clone().into()]);
        // As for the real sources, a relative path hides what a shell would mangle in the crate's.
        let input = dir.join(name);
        args.push(input.strip_prefix(&self.set.root).unwrap_or(&input).into());

        let outcome = self.engine.run(&invocation).cannot("run", &invocation.nvcc)?;
        self.compiled.fetch_add(outcome.compiled().into(), Ordering::Relaxed);
        if !outcome.success() {
            let message = format!("nvcc could not compile it with -G for compute_{}", variant.arch);
            let error = Error::new(ErrorKind::Compile, message)
                .details(String::from_utf8_lossy(&outcome.stderr).lines());
            return if outcome.fault.is_some() { Err(error) } else { Ok(Err(error)) };
        }
        let bytes = fs::read(&output).cannot("read", &output)?;
        Ok(Ok(String::from_utf8_lossy(&bytes).into_owned()))
    }
}
