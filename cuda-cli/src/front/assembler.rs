//! Making machine code from PTX, through the engine and its cache.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use cuda_platform_build::Result;
use cuda_platform_core::{Arch, Code, files, nvcc_args};
use cuda_platform_nvcc::{Engine, EngineOptions, Invocation, Progress};
use cuda_platform_select::{COMPRESS_FOR_SIZE, Target};

use crate::binary::ptx::Text;
use crate::project::synced::Assembly;

/// The machine code for one text.
pub struct Assembled {
    pub fatbin: Vec<u8>,
    pub archs: BTreeSet<Arch>,
}

/// That for each of `texts`. One that gets none is left to the driver, which will say what is wrong
/// with it, or link it with others.
pub fn assemble(
    assembly: &Assembly,
    texts: &[Text<'_>],
    jobserver: Option<jobserver::Client>,
    usage: Option<PathBuf>,
) -> Result<Vec<Option<Assembled>>> {
    let engine = Engine::new(EngineOptions {
        home: assembly.home.clone(),
        cache_limit: assembly.cache_limit,
        launcher: assembly.launcher.clone(),
        progress: env::var_os(Progress::VARIABLE).map(PathBuf::from),
        jobserver,
        usage,
        ..EngineOptions::default()
    });
    let one = |text: &Text<'_>| {
        let archs = archs_for(assembly, text);
        if archs.is_empty() {
            return Ok(None);
        }
        let scratch = files::scratch_in(&env::temp_dir())?;
        files::write_atomic(&scratch.path().join("embedded.ptx"), text.bytes)?;
        let outcome = engine.run(&invocation(assembly, text, &archs, scratch.path())?)?;
        let fatbin = fs::read(scratch.path().join("embedded.fatbin")).ok();
        Ok(fatbin.filter(|_| outcome.success()).map(|fatbin| Assembled { fatbin, archs }))
    };
    // The engine limits how many of these run at once.
    std::thread::scope(|scope| {
        let threads = Vec::from_iter(texts.iter().map(|text| scope.spawn(|| one(text))));
        let join = |thread: std::thread::ScopedJoinHandle<'_, _>| {
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        threads.into_iter().map(join).collect()
    })
}

fn archs_for(assembly: &Assembly, text: &Text<'_>) -> BTreeSet<Arch> {
    let own = text.header.arch;
    let gpus = assembly.targets.iter().filter(|target| target.code.is_cubin());
    let gpus = gpus.map(|target| target.code.arch().capability);
    let usable = gpus.filter(|gpu| Code::Ptx(own).runs_on(*gpu) && !text.header.is_for_debugger);
    usable.map(|capability| Arch { capability, suffix: own.suffix }).collect()
}

fn invocation(
    assembly: &Assembly,
    text: &Text<'_>,
    archs: &BTreeSet<Arch>,
    dir: &Path,
) -> Result<Invocation> {
    let gencode =
        |arch: &Arch| Target { code: Code::Cubin(*arch), via: text.header.arch }.gencode();
    let packing = if assembly.may_compress { &COMPRESS_FOR_SIZE[..] } else { &[] };
    let mut invocation = Invocation::new(&assembly.nvcc, ["-fatbin", "embedded.ptx", "-ccbin"])?;
    invocation.args.push(assembly.compiler.clone().into());
    invocation.args.extend(archs.iter().map(gencode).map(Into::into));
    invocation.args.extend(packing.iter().map(Into::into));
    dir.clone_into(&mut invocation.cwd);
    // The driver would not have read these.
    let is_flags = |name: &str| nvcc_args::VARIABLES.contains(&name) || name == "PTXAS_FLAGS";
    invocation.env.retain(|name, _| !name.to_str().is_some_and(is_flags));
    Ok(invocation)
}
