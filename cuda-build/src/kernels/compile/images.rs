//! PTX, cubins and fatbins: device code that a program loads through the driver.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use cuda_platform_core::Code;
use cuda_platform_select::{Context, Target};

use super::nvcc::Nvcc;
use super::runner::Runner;
use crate::Result;
use crate::kernels::plan::format::Format;
use crate::kernels::plan::set::Planned;

/// An image of the source at `index` in the plan.
pub struct CompiledImage {
    pub index: usize,
    /// Its name in `OUT_DIR`.
    pub name: String,
    pub codes: Vec<Code>,
    /// The symbol of the instance that it is for, unless it is the source's own.
    pub instance: Option<String>,
    pub bytes: Vec<u8>,
}

/// The same as a file that lasts as long as the `Nvcc` which made it.
struct CompiledFile {
    index: usize,
    codes: Vec<Code>,
    /// Its place among the instances that are compiled apart.
    instance: Option<usize>,
    file: PathBuf,
}

/// Makes the images of `plan`.
pub fn compile(
    runner: &Runner<'_>,
    nvcc: &Nvcc<'_>,
    plan: &[Planned],
    format: Format,
) -> Result<Vec<CompiledImage>> {
    let has_cubins = plan.iter().flat_map(|it| &it.targets).any(|target| target.code.is_cubin());
    // Only machine code can be linked ahead of time.
    let files = if has_cubins && runner.set.flags.is_relocatable() {
        compile_and_link(runner, nvcc, plan, format)
    } else {
        compile_each(runner, nvcc, plan, format)
    };
    let read = |CompiledFile { index, codes, instance, file }| {
        let Planned { source, instances, .. } = &plan[index];
        let name = match instance {
            Some(number) => format!("{}.instance-{number}.fatbin", source.name),
            None => format.file_name(source, &codes),
        };
        let instance = instance.map(|number| instances.apart[number].1.clone());
        Ok(CompiledImage {
            index,
            name,
            codes,
            instance,
            bytes: fs::read(&file).cannot("read", &file)?,
        })
    };
    files?.into_iter().map(read).collect()
}

/// Compiles each source by itself.
fn compile_each(
    runner: &Runner<'_>,
    nvcc: &Nvcc<'_>,
    plan: &[Planned],
    format: Format,
) -> Result<Vec<CompiledFile>> {
    let (mut jobs, mut made) = (Vec::new(), Vec::new());
    for (index, Planned { source, targets, instances, .. }) in plan.iter().enumerate() {
        let apart = instances.apart.iter().enumerate();
        let apart = apart.map(|(number, (one, _))| (Some(number), std::slice::from_ref(one)));
        for (instance, added) in [(None, &instances.together[..])].into_iter().chain(apart) {
            for targets in format.files(targets) {
                let job = nvcc.compile(source, added, format.into(), targets)?;
                let (codes, file) = (codes(targets), job.output.clone());
                made.push(CompiledFile { index, codes, instance, file });
                jobs.push(job);
            }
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
                made.push(CompiledFile { codes, file: PathBuf::new(), ..*part });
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
