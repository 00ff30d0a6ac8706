//! Saved images, which a crate ships so that its users need not compile.
//!
//! | Module | Job |
//! |---|---|
//! | [`manifest`] | The file that says what the images are, and what they were made from |
//! | [`origin`] | The options and files that decide the code |
//! | [`load`] | Whether saved images serve a build |
//! | [`save`] | The toolkits to save with, and what the command line is handed |

pub mod load;
pub mod manifest;
mod origin;
pub mod save;

/// The signatures that were saved with the images of `set`, for a build without CUDA.
#[cfg(feature = "typed")]
pub fn signatures(
    set: &super::plan::set::CheckedSet<'_>,
) -> crate::Result<Option<super::typed::saved::SignatureFile>> {
    let dir = set.description.prebuilt.as_ref().map(|dir| set.paths.absolute(dir));
    let Some(dir) = dir.filter(|dir| dir.join(manifest::FILE).exists()) else { return Ok(None) };
    let sources = manifest::Manifest::read(&dir)?.sets.into_iter().flat_map(|set| set.sources);
    let mut file = super::typed::saved::SignatureFile::default();
    file.sources.extend(sources.filter_map(|it| Some((it.name, it.signatures?))));
    Ok(Some(file))
}
