//! PTX, cubins and fatbins: device code that a program loads through the driver.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use cuda_platform_core::Code;
use cuda_platform_select::{Context, Target};

use super::nvcc::{Nvcc, Output};
use super::record::KernelSet;
use crate::Result;
use crate::cargo::outputs;
use crate::kernels::emit::module::{self, Image, Item};
use crate::kernels::plan::session::{Planned, Session};
use crate::kernels::plan::sources::{self, SourceFile};
use crate::kernels::{Built, BuiltSource};

/// The kinds of image, in the order in which a program should prefer them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Format {
    Cubin,
    Fatbin,
    Ptx,
}

impl Format {
    /// The name in `OUT_DIR`, for the formats that have one file for each source.
    pub fn single_file(self, source: &SourceFile) -> Option<String> {
        match self {
            Self::Ptx => Some(format!("{}.ptx", source.name)),
            Self::Fatbin => Some(format!("{}.fatbin", source.name)),
            Self::Cubin => None,
        }
    }

    fn output(self) -> Output {
        match self {
            Self::Cubin => Output::Cubin,
            Self::Fatbin => Output::Fatbin,
            Self::Ptx => Output::Ptx,
        }
    }

    /// The targets of each file: a cubin has one, and the other formats have them all.
    fn files(self, targets: &[Target]) -> impl Iterator<Item = &[Target]> {
        targets.chunks(if self == Self::Cubin { 1 } else { usize::MAX })
    }
}

/// A file that nvcc made for the source at `index` in the plan.
struct CompiledFile {
    index: usize,
    codes: Vec<Code>,
    file: PathBuf,
}

pub fn build(session: &Session<'_>, format: Format) -> Result<(Built, Vec<Item>)> {
    let plan = session.plan(sources::DEVICE, format)?;
    module::check_names(plan.iter().map(|planned| &planned.source))?;
    let nvcc = session.nvcc(&plan)?;
    let has_cubins = plan.iter().flat_map(|it| &it.targets).any(|target| target.code.is_cubin());
    let set = nvcc.as_ref().map(|nvcc| KernelSet::new(session, nvcc, &plan)).transpose()?;
    let make = || match &nvcc {
        // Only machine code can be linked ahead of time.
        Some(nvcc) if has_cubins && session.flags.is_relocatable() => {
            compile_and_link(session, nvcc, &plan, format)
        }
        Some(nvcc) => compile(session, nvcc, &plan, format),
        None => Ok(Vec::new()),
    };
    #[cfg(feature = "typed")]
    let (made, mut typed) =
        crate::kernels::typed::beside(session, &plan, nvcc.as_ref().zip(set.as_ref()), make)?;
    #[cfg(not(feature = "typed"))]
    let made = make()?;
    set.map(|set| set.write(session)).transpose()?;

    let out_dir = &session.paths.out_dir;
    let (mut sources, mut items) = (Vec::new(), Vec::new());
    for (index, Planned { source, .. }) in plan.into_iter().enumerate() {
        let (mut files, mut images) = (Vec::new(), Vec::new());
        for made in made.iter().filter(|made| made.index == index) {
            let cubin = || format!("{}.{}.cubin", source.name, made.codes[0]);
            let name = format.single_file(&source).unwrap_or_else(cubin);
            files.push(out_dir.join(&name));
            images.push(install(made, name, format, out_dir)?);
        }
        if let Some(name) = format.single_file(&source).filter(|_| images.is_empty()) {
            // The crate's own `include_bytes!` must compile without CUDA too.
            outputs::write(out_dir, &name, "")?;
        }
        let archs = images.iter().flat_map(|image| image.codes.iter().copied()).collect();
        sources.push(BuiltSource { name: source.name.clone(), archs, files });
        items.push(Item {
            source,
            format,
            images,
            #[cfg(feature = "typed")]
            typed: typed.next(),
        });
    }
    Ok((Built { sources, library: None, compiled: session.compiled() }, items))
}

/// Compiles each source by itself.
fn compile(
    session: &Session<'_>,
    nvcc: &Nvcc<'_>,
    plan: &[Planned],
    format: Format,
) -> Result<Vec<CompiledFile>> {
    let (mut jobs, mut made) = (Vec::new(), Vec::new());
    for (index, Planned { source, targets, .. }) in plan.iter().enumerate() {
        for targets in format.files(targets) {
            let job = nvcc.compile(source, format.output(), targets)?;
            made.push(CompiledFile { index, codes: codes(targets), file: job.output.clone() });
            jobs.push(job);
        }
    }
    session.run(&jobs)?;
    Ok(made)
}

/// Links the relocatable code of all the sources, and gives each of them the linked image.
fn compile_and_link(
    session: &Session<'_>,
    nvcc: &Nvcc<'_>,
    plan: &[Planned],
    format: Format,
) -> Result<Vec<CompiledFile>> {
    // The link leaves no PTX, so the cubins alone must serve every GPU.
    for Planned { source, targets, .. } in plan {
        let cubins = Vec::from_iter(targets.iter().copied().filter(|it| it.code.is_cubin()));
        session.check_loads(source, &cubins, format)?;
    }
    let parts = compile(session, nvcc, plan, Format::Fatbin)?;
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
        let job = nvcc.device_link(&inputs, format.output(), targets)?;
        made[first..].iter_mut().for_each(|made| made.file.clone_from(&job.output));
        jobs.push(job);
    }
    session.run(&jobs)?;
    Ok(made)
}

fn codes(targets: &[Target]) -> Vec<Code> {
    targets.iter().map(|target| target.code).collect()
}

/// Copies a file into `OUT_DIR` as `name`, and gives what the generated code is to embed.
fn install(made: &CompiledFile, mut name: String, format: Format, out_dir: &Path) -> Result<Image> {
    let mut bytes = fs::read(&made.file).cannot("read", &made.file)?;
    outputs::write(out_dir, &name, &bytes)?;
    if format == Format::Ptx {
        // The driver reads PTX up to a NUL.
        bytes.push(0);
        name = format!("cuda-platform-ptx/{name}");
        outputs::write(out_dir, &name, &bytes)?;
    }
    Ok(Image { file: name, bytes, codes: made.codes.clone() })
}
