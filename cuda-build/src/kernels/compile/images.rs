//! PTX, cubins and fatbins: device code that a program loads through the driver.

use std::collections::BTreeSet;
use std::path::PathBuf;

use cuda_platform_core::Code;
use cuda_platform_select::Target;

use super::nvcc::Nvcc;
use super::runner::Runner;
use crate::Result;
use crate::kernels::plan::format::Format;
use crate::kernels::plan::set::Planned;

/// A file that nvcc made for the source at `index` in the plan.
pub struct CompiledFile {
    pub index: usize,
    pub codes: Vec<Code>,
    pub file: PathBuf,
}

/// Makes the images of `plan`, which last as long as `nvcc`.
pub fn compile(
    runner: &Runner<'_>,
    nvcc: &Nvcc<'_>,
    plan: &[Planned],
    format: Format,
) -> Result<Vec<CompiledFile>> {
    let has_cubins = plan.iter().flat_map(|it| &it.targets).any(|target| target.code.is_cubin());
    // Only machine code can be linked ahead of time.
    if has_cubins && runner.set.flags.is_relocatable() {
        compile_and_link(runner, nvcc, plan, format)
    } else {
        compile_each(runner, nvcc, plan, format)
    }
}

/// Compiles each source by itself.
fn compile_each(
    runner: &Runner<'_>,
    nvcc: &Nvcc<'_>,
    plan: &[Planned],
    format: Format,
) -> Result<Vec<CompiledFile>> {
    let (mut jobs, mut made) = (Vec::new(), Vec::new());
    for (index, Planned { source, targets, .. }) in plan.iter().enumerate() {
        for targets in format.files(targets) {
            let job = nvcc.compile(source, format.into(), targets)?;
            made.push(CompiledFile { index, codes: codes(targets), file: job.output.clone() });
            jobs.push(job);
        }
    }
    runner.run(&jobs)?;
    Ok(made)
}

/// Links the relocatable code of all the sources, and gives each of them the linked image.
fn compile_and_link(
    runner: &Runner<'_>,
    nvcc: &Nvcc<'_>,
    plan: &[Planned],
    format: Format,
) -> Result<Vec<CompiledFile>> {
    // The link leaves no PTX, so the cubins alone must serve every GPU.
    for Planned { source, targets, .. } in plan {
        let cubins = Vec::from_iter(targets.iter().copied().filter(|it| it.code.is_cubin()));
        runner.set.check_loads(source, &cubins, format)?;
    }
    let parts = compile_each(runner, nvcc, plan, Format::Fatbin)?;
    let all = plan.iter().flat_map(|planned| &planned.targets).filter(|it| it.code.is_cubin());
    let all = Vec::from_iter(all.copied().collect::<BTreeSet<_>>());
    let (mut jobs, mut made) = (Vec::new(), Vec::new());
    for targets in format.files(&all) {
        let mut inputs = Vec::new();
        let first = made.len();
        for part in &parts {
            let mut codes = codes(targets);
            codes.retain(|code| part.codes.contains(code));
            if !codes.is_empty() {
                inputs.push(part.file.clone());
                made.push(CompiledFile { index: part.index, codes, file: PathBuf::new() });
            }
        }
        let job = nvcc.device_link(&inputs, format.into(), targets)?;
        made[first..].iter_mut().for_each(|made| made.file.clone_from(&job.output));
        jobs.push(job);
    }
    runner.run(&jobs)?;
    Ok(made)
}

fn codes(targets: &[Target]) -> Vec<Code> {
    targets.iter().map(|target| target.code).collect()
}
