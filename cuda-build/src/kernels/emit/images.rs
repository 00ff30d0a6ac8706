//! Putting PTX, cubins and fatbins in `OUT_DIR`.

use std::fs;
use std::path::Path;

use cuda_platform_select::Context;

use super::built::BuiltSource;
use super::module::{Image, Item};
use crate::Result;
use crate::cargo::outputs;
use crate::kernels::compile::images::CompiledFile;
use crate::kernels::plan::format::Format;
use crate::kernels::plan::set::Planned;

/// Copies what was `made` of each source, and gives what the script and the module are told of it.
pub fn install_all(
    plan: Vec<Planned>,
    made: &[CompiledFile],
    format: Format,
    out_dir: &Path,
) -> Result<(Vec<BuiltSource>, Vec<Item>)> {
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
            typed: None,
        });
    }
    Ok((sources, items))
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
