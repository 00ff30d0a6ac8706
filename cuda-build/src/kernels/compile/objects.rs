//! The objects of a static library: host code with device code in it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::job::Output;
use super::nvcc::Nvcc;
use super::runner::Runner;
use crate::Result;
use crate::kernels::plan::set::Planned;

/// They last as long as the [`Nvcc`] that made them.
pub struct Objects {
    pub of_sources: Vec<PathBuf>,
    /// For relocatable code, the object that joins the device code of the others.
    pub device_link: Option<PathBuf>,
}

pub fn compile(runner: &Runner<'_>, nvcc: &Nvcc<'_>, plan: &[Planned]) -> Result<Objects> {
    let wanted = plan.iter().filter(|planned| !planned.targets.is_empty());
    let jobs =
        wanted.map(|planned| nvcc.compile(&planned.source, &[], Output::Object, &planned.targets));
    let of_sources = runner.run(&jobs.collect::<Result<Vec<_>>>()?)?;
    let mut device_link = None;
    if runner.set.flags.is_relocatable() && !of_sources.is_empty() {
        let targets: BTreeSet<_> = plan.iter().flat_map(|it| it.targets.iter().copied()).collect();
        let job = nvcc.device_link(&of_sources, Output::Object, &Vec::from_iter(targets))?;
        device_link = runner.run(&[job])?.pop();
    }
    Ok(Objects { of_sources, device_link })
}
