//! A static library's objects together with the signatures of its launchers.

use std::fs;

use cuda_platform_core::nvcc_args::{self, Opt};
use cuda_platform_core::{Code, Release};
use cuda_platform_select::{Context, Family, Target, through_nvcc};

use super::nvcc::{AS_PLAIN_CXX, Nvcc};
use super::objects::{self, Objects};
use super::probe::{Prober, both, map_together};
use super::record::KernelSet;
use super::runner::Runner;
use super::typed::Read;
use crate::kernels::plan::arch_defines;
use crate::kernels::plan::set::{CheckedSet, Planned};
use crate::kernels::typed::read::{self, Side, Subject};
use crate::kernels::typed::symbols::Symbols;
use crate::{Error, ErrorKind, Result};

/// The oldest release that is known to have `-fdevice-syntax-only`.
const SKIPS_DEVICE_CODE: Release = Release::new(12, 8);

/// Makes the objects of `plan`, and reads the launchers of each source if the set is typed.
pub fn compile(
    runner: &Runner<'_>,
    nvcc: &Nvcc<'_>,
    plan: &[Planned],
    record: &KernelSet,
) -> Result<(Objects, Read)> {
    if !runner.set.description.typed {
        return Ok((objects::compile(runner, nvcc, plan)?, Vec::new()));
    }
    let mut tasks = Vec::new();
    for (planned, source) in plan.iter().zip(&record.sources) {
        tasks.push((source, arguments(runner.set, nvcc, planned, source.is_cuda)?));
    }
    let mut base = nvcc.common.clone();
    base.args.extend(nvcc.host_flags.iter().map(Into::into));
    // The optimiser would fold away the functions whose names are the compiler's answers.
    base.args = nvcc_args::without(&base.args, |arg| arg.option == Opt::Optimize);
    base.args.push(through_nvcc("-O0").into());
    base.split_front_end = false;
    let prober = Prober::new(runner.engine, &base, record);
    let read_all = || {
        map_together(&tasks, |(source, args)| {
            let (outline, toolkit_dirs) = (&prober.outline(source)?, &record.toolkit_includes);
            let subject = Subject {
                source: &source.path,
                appended: "",
                outline,
                side: Side::Host,
                toolkit_dirs,
            };
            let extension = if source.is_cuda { "cu" } else { "cpp" };
            read::read(subject, &|code| prober.compile("compile it with -g", args, code, extension))
        })
    };
    let (objects, mut read) = both(|| objects::compile(runner, nvcc, plan), read_all);
    runner.count_compiles(prober.compiled());
    let objects = objects?;

    let built = plan.iter().zip(&mut read).filter(|(planned, _)| !planned.targets.is_empty());
    for ((_, signatures), object) in built.zip(&objects.of_sources) {
        let mut symbols = Symbols::default();
        symbols.add(&fs::read(object).cannot("read", object)?);
        signatures.iter_mut().for_each(|it| it.keep_defined(|name| symbols.names.contains(name)));
    }
    Ok((objects, read))
}

/// The arguments that compile a source's host code as the real build does, with debug information.
fn arguments(
    set: &CheckedSet<'_>,
    nvcc: &Nvcc<'_>,
    planned: &Planned,
    is_cuda: bool,
) -> Result<Vec<String>> {
    // Each compiler has its own flag for describing the classes that only another file constructs.
    let whole_classes = match set.selection.host_compiler.as_ref().map(|host| host.family) {
        Some(Family::Gcc) => "-femit-class-debug-always",
        Some(Family::Clang) => "-fstandalone-debug",
        Some(Family::Msvc) | None => {
            let message = "`typed()` reads launchers from DWARF, which MSVC does not write";
            return Err(Error::new(ErrorKind::Unsupported, message).hint(
                "leave `typed()` off the library for this target, and declare them by hand",
            ));
        }
    };
    let stand_in = planned.stand_in.map(|arch| Target::from(Code::Ptx(arch)));
    let targets = Vec::from_iter(planned.targets.iter().copied().chain(stand_in));
    let mut args = set.flags.arch_defines.arguments(&targets, &set.paths)?;
    // Several of these undo what `CXXFLAGS` may have.
    let debug = ["-gdwarf-4", "-g2", whole_classes, "-gno-split-dwarf", "-gz=none", "-fno-lto"];
    args.extend(debug.map(through_nvcc).into_iter().chain(["-c".to_owned()]));
    match targets.iter().map(|target| target.via).min().filter(|_| is_cuda) {
        Some(oldest) => {
            args.extend(arch_defines::arch_list(targets.iter().map(|target| target.via))?);
            args.push(Target::from(Code::Ptx(oldest)).gencode());
            let can_skip = nvcc.toolkit.release() >= SKIPS_DEVICE_CODE;
            args.extend(can_skip.then(|| "-fdevice-syntax-only".to_owned()));
        }
        None => args.extend(AS_PLAIN_CXX.map(str::to_owned)),
    }
    Ok(args)
}
