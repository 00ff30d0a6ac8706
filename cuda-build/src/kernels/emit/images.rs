//! Putting PTX, cubins and fatbins in `OUT_DIR`.

use std::path::Path;

use super::built::BuiltSource;
use super::module::{Image, Item};
use crate::Result;
use crate::cargo::outputs;
use crate::kernels::compile::images::CompiledImage;
use crate::kernels::plan::format::Format;
use crate::kernels::plan::set::Planned;

/// Writes what was `made` of each source, and gives what the script and the module are told of it.
pub fn install_all(
    plan: Vec<Planned>,
    mut made: Vec<CompiledImage>,
    format: Format,
    out_dir: &Path,
) -> Result<(Vec<BuiltSource>, Vec<Item>)> {
    let (mut sources, mut items) = (Vec::new(), Vec::new());
    for (index, Planned { source, .. }) in plan.into_iter().enumerate() {
        let (mut files, mut images, mut apart) = (Vec::new(), Vec::new(), Vec::new());
        for made in made.extract_if(.., |made| made.index == index) {
            files.push(out_dir.join(&made.name));
            let list = if made.instance.is_some() { &mut apart } else { &mut images };
            list.push(install(made, format, out_dir)?);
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
            apart,
            #[cfg(feature = "typed")]
            typed: None,
        });
    }
    Ok((sources, items))
}

/// Writes an image to `OUT_DIR`, and gives what the generated code is to embed.
fn install(made: CompiledImage, format: Format, out_dir: &Path) -> Result<Image> {
    let CompiledImage { mut name, mut bytes, codes, .. } = made;
    outputs::write(out_dir, &name, &bytes)?;
    if format == Format::Ptx {
        // The driver reads PTX up to a NUL.
        bytes.push(0);
        name = format!("cuda-platform-ptx/{name}");
        outputs::write(out_dir, &name, &bytes)?;
    }
    Ok(Image { file: name, bytes, codes })
}
