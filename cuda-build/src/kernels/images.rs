//! PTX, cubins and fatbins: device code that a program loads through the driver.
//!
//! nvcc makes PTX for each virtual architecture, ptxas a cubin for each real one, and fatbinary
//! packs them. Run apart, the architectures are parallel jobs and are cached one by one.

use std::collections::HashMap;
use std::fs;

use cuda_platform_core::{Code, files};

use super::module::{self, Image, Item};
use super::session::Session;
use super::sources::{self, Source};
use super::step::{Action, Step};
use super::{Built, BuiltSource};
use crate::Result;
use crate::error::Context;
use crate::inputs::archs::Target;

/// In the order in which a program should prefer them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Format {
    Cubin,
    Fatbin,
    Ptx,
}

/// A file for `OUT_DIR`, and the step that makes it.
struct Wanted {
    file: String,
    codes: Vec<Code>,
    step: usize,
}

pub fn build(session: &mut Session<'_>, format: Format) -> Result<(Built, Vec<Item>)> {
    let plan = session.plan(sources::DEVICE, format)?;
    module::check_names(plan.iter().map(|entry| &entry.0))?;
    let mut steps = Vec::new();
    let wanted: Vec<Vec<Wanted>> = plan
        .iter()
        .map(|(source, targets)| add_steps(&mut steps, source, targets, format))
        .collect();
    let made = session.run(&steps)?;

    let out_dir = &session.places.out_dir;
    let (mut sources, mut items) = (Vec::new(), Vec::new());
    for ((source, targets), wanted) in plan.iter().zip(wanted) {
        let files = wanted.iter().map(|wanted| out_dir.join(&wanted.file)).collect();
        let mut images = Vec::new();
        for Wanted { file, codes, step } in wanted {
            let mut bytes = fs::read(&made.files[step]).cannot("read", &made.files[step])?;
            files::write_if_changed(&out_dir.join(&file), &bytes)?;
            let mut embedded = file;
            if format == Format::Ptx {
                // The driver reads PTX up to a NUL.
                bytes.push(0);
                embedded = format!("cuda-platform-ptx/{embedded}");
                files::write_if_changed(&out_dir.join(&embedded), &bytes)?;
            }
            images.push(Image {
                file: embedded,
                size: bytes.len(),
                checksum: super::checksum::of(&bytes),
                codes,
            });
        }
        if let Some(file) = single_file(source, format).filter(|_| images.is_empty()) {
            // The crate's own `include_bytes!` must compile without CUDA too.
            files::write_if_changed(&out_dir.join(file), "")?;
        }
        sources.push(BuiltSource {
            name: source.name.clone(),
            archs: targets.iter().map(|target| target.code).collect(),
            files,
        });
        items.push(Item { source: source.clone(), format, images });
    }
    Ok((Built { sources, library: None, compiled: made.compiled }, items))
}

/// The name in `OUT_DIR`, for the formats that have one file.
pub fn single_file(source: &Source, format: Format) -> Option<String> {
    match format {
        Format::Ptx => Some(format!("{}.ptx", source.name)),
        Format::Fatbin => Some(format!("{}.fatbin", source.name)),
        Format::Cubin => None,
    }
}

fn add_steps<'a>(
    steps: &mut Vec<Step<'a>>,
    source: &'a Source,
    targets: &[Target],
    format: Format,
) -> Vec<Wanted> {
    let mut add = |action, needs| {
        steps.push(Step { action, source, needs });
        steps.len() - 1
    };
    let mut ptx_steps = HashMap::new();
    let mut parts = Vec::new();
    for target in targets {
        let ptx = *ptx_steps
            .entry(target.via)
            .or_insert_with(|| add(Action::Ptx(target.via), Vec::new()));
        parts.push(if target.code.is_cubin() {
            add(Action::Assemble(target.code.arch()), vec![ptx])
        } else {
            ptx
        });
    }
    let codes: Vec<Code> = targets.iter().map(|target| target.code).collect();
    if format == Format::Fatbin && !parts.is_empty() {
        parts = vec![add(Action::Pack(codes.clone()), parts)];
    }
    let wanted = |(step, code): (usize, &Code)| match single_file(source, format) {
        Some(file) => Wanted { file, codes: codes.clone(), step },
        None => Wanted { file: format!("{}.{code}.cubin", source.name), codes: vec![*code], step },
    };
    parts.into_iter().zip(&codes).map(wanted).collect()
}
