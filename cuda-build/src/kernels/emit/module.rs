//! The Rust source that embeds the kernels.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::path::Path;

use cuda_platform_core::{Code, list};

use crate::cargo::outputs;
use crate::kernels::describe::bad_input;
use crate::kernels::plan::format::Format;
use crate::kernels::plan::sources::SourceFile;
#[cfg(feature = "typed")]
use crate::kernels::typed::rust::{self, Flavour, Linked, TypedSource};
use crate::{Error, Result};

/// The file for `cuda_platform::include_kernels!`, which supplies the types that it uses.
const FOR_RUNTIME_CRATE: &str = "cuda_platform_kernels.rs";
/// The file for crates that do not depend on `cuda-platform`.
const SELF_CONTAINED: &str = "kernels.rs";
const EMBEDDED_TYPES: &str = include_str!("embedded_types.rs");

const ALLOW: &str = "#[allow(dead_code, unreachable_pub, clippy::all, clippy::pedantic, \
                     clippy::nursery, clippy::restriction)]";

/// One source in one format.
#[derive(Debug)]
pub struct Item {
    pub source: SourceFile,
    pub format: Format,
    pub images: Vec<Image>,
    /// The images of the instances that were compiled apart. Only a typed module loads them.
    #[cfg_attr(not(feature = "typed"), expect(dead_code))]
    pub apart: Vec<Image>,
    #[cfg(feature = "typed")]
    pub typed: Option<TypedSource>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Image {
    /// Relative to `OUT_DIR`.
    pub file: String,
    pub bytes: Vec<u8>,
    pub codes: Vec<Code>,
}

/// What the generated code has.
#[derive(Debug, Default)]
pub struct Generated {
    /// The items of each constant, by format.
    constants: BTreeMap<String, Vec<Item>>,
    /// The typed sources of static libraries, by their paths.
    #[cfg(feature = "typed")]
    pub library_sources: BTreeMap<std::path::PathBuf, TypedSource>,
}

/// Adds `items` to what the script's earlier calls have `generated`, and writes both files.
pub fn add(generated: &mut Generated, out_dir: &Path, items: Vec<Item>) -> Result<()> {
    let constants = &mut generated.constants;
    for item in items {
        let formats = constants.entry(constant(&item.source.name)).or_default();
        if let Some(other) = formats.iter().find(|other| other.source.path != item.source.path) {
            return Err(clash(&other.source, &item.source));
        }
        match formats.binary_search_by_key(&item.format, |other| other.format) {
            Err(at) => formats.insert(at, item),
            Ok(at) if formats[at].images == item.images =>
            {
                #[cfg(feature = "typed")]
                if item.typed.is_some() {
                    formats[at] = item;
                }
            }
            Ok(_) => {
                let message = format!(
                    "{} is built twice in one format, with different results",
                    item.source.shown.display()
                );
                return Err(bad_input(
                    message,
                    "give each variant a name with `source(name, code)`, where the code includes \
                     the file",
                ));
            }
        }
    }
    let for_runtime_crate = render(constants, "__Kernel", "__Image");
    let self_contained = format!("{EMBEDDED_TYPES}\n{}", render(constants, "Kernel", "Image"));
    #[cfg(feature = "typed")]
    let (for_runtime_crate, self_contained) = {
        let of_images = constants.values().filter_map(|items| typed_of(items)?.1.typed.as_ref());
        let typed = Vec::from_iter(of_images.chain(generated.library_sources.values()));
        (
            for_runtime_crate + &rust::render(&typed, Flavour::Runtime),
            self_contained + &rust::render(&typed, Flavour::Cudarc),
        )
    };
    outputs::write(out_dir, FOR_RUNTIME_CRATE, for_runtime_crate)?;
    outputs::write(out_dir, SELF_CONTAINED, self_contained)?;
    Ok(())
}

/// The first of a source's formats that is typed, with the range of its images among them all.
#[cfg(feature = "typed")]
fn typed_of(items: &[Item]) -> Option<(std::ops::Range<usize>, &Item)> {
    let at = items.iter().position(|item| item.typed.is_some())?;
    let start = items[..at].iter().map(|item| item.images.len()).sum();
    Some((start..start + items[at].images.len(), &items[at]))
}

/// Fails if two sources would share a constant, and so perhaps a file.
pub fn check_names<'a>(sources: impl Iterator<Item = &'a SourceFile>) -> Result<()> {
    let mut seen = HashMap::new();
    for source in sources {
        if let Some(other) = seen.insert(constant(&source.name), source) {
            return Err(clash(other, source));
        }
    }
    Ok(())
}

fn clash(first: &SourceFile, second: &SourceFile) -> Error {
    let message = format!(
        "{:?} and {:?} would both be the constant {}",
        first.shown,
        second.shown,
        constant(&first.name)
    );
    bad_input(message, "rename or `exclude` one of them")
}

/// The name of a source's constant.
pub fn constant(name: &str) -> String {
    let spell = |c: char| match c {
        _ if c.is_ascii_alphanumeric() => c.to_ascii_uppercase().to_string(),
        _ if c.is_ascii() => "_".to_owned(),
        _ => format!("U{:X}", c as u32),
    };
    let name: String = name.chars().map(spell).collect();
    match name.as_str() {
        "ALL" | "_" => name + "_",
        _ if name.starts_with(|c: char| c.is_ascii_digit()) => format!("_{name}"),
        _ => name,
    }
}

/// Generates the Rust source. A user's text enters it only through [`constant`] or as a literal
/// that `Debug` has escaped, so it cannot inject code.
fn render(constants: &BTreeMap<String, Vec<Item>>, kernel: &str, image: &str) -> String {
    let mut code = format!(
        "// Generated by cuda-platform-build.\n\n\
         {ALLOW}\n\
         #[repr(C, align(16))]\n\
         struct __Aligned<T>(T);\n\n\
         {ALLOW}\n\
         const _: &[{image}] = &[];\n"
    );
    let (mut ptx, mut embedded) = (String::new(), Vec::new());
    for (constant, items) in constants {
        let mut embed = |it| embed(it, image, &mut embedded, &mut code);
        let entries = Vec::from_iter(items.iter().flat_map(|item| &item.images).map(&mut embed));
        let Some(Item { source, .. }) = items.first() else { continue };
        // Another format may have been built with other flags, and so with other signatures.
        #[cfg(feature = "typed")]
        if let Some((images, Item { apart, typed: Some(typed), .. })) = typed_of(items)
            && let TypedSource { name, code: Linked::Images { constant, .. }, .. } = typed
        {
            let each = [list(&entries[images])].into_iter().chain(apart.iter().map(embed));
            let each = list(each.map(|entries| {
                format!(
                    "{{\n    const IMAGES: &[{image}] = &[{entries}];\n    \
                     {kernel}::__new({name:?}, IMAGES)\n}}"
                )
            }));
            let _ = writeln!(code, "\n{ALLOW}\nconst {constant}: &[{kernel}] = &[{each}];");
        }
        let (name, entries) = (&source.name, list(entries));
        let _ = write!(
            code,
            "\n\
             /// A compiled source.\n\
             {ALLOW}\n\
             pub const {constant}: {kernel} = {{\n    \
             const IMAGES: &[{image}] = &[{entries}];\n    \
             {kernel}::__new({name:?}, IMAGES)\n\
             }};\n"
        );
        if let Some(file) = items
            .iter()
            .find(|item| item.format == Format::Ptx)
            .and_then(|_| Format::Ptx.single_file(source))
        {
            let _ = writeln!(
                ptx,
                "    /// The PTX of a source; empty if none was built.\n    \
                 pub const {constant}: &str = include_str!({file:?});"
            );
        }
    }
    let _ = write!(
        code,
        "\n\
         /// Every compiled source.\n\
         {ALLOW}\n\
         pub const ALL: &[{kernel}] = &[{}];\n\n\
         /// The sources that were built with `ptx()`, as text.\n\
         {ALLOW}\n\
         pub mod ptx {{\n\
         {ptx}}}\n",
        list(constants.keys())
    );
    code
}

/// The expression of the type `image` for `it`. Its bytes are added to `code` and to `embedded`,
/// unless they are there.
fn embed<'a>(
    it: &'a Image,
    image: &str,
    embedded: &mut Vec<&'a [u8]>,
    code: &mut String,
) -> String {
    let Image { file, bytes, codes } = it;
    // Unlike a constant, a static is in the program once however often it is used. The sources of a
    // device link all have the same image, and share one.
    let index = embedded.iter().position(|earlier| earlier == bytes).unwrap_or(embedded.len());
    if index == embedded.len() {
        embedded.push(bytes);
        let _ = writeln!(
            code,
            "\n{ALLOW}\n\
             static __IMAGE_{index}: __Aligned<[u8; {}]> = __Aligned(*include_bytes!({file:?}));",
            bytes.len()
        );
    }
    let codes = list(codes.iter().map(|code| format!("\"{code}\"")));
    format!("{image}::new(&__IMAGE_{index}.0, &[{codes}])")
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_name_becomes_an_identifier() {
        for (name, expected) in [
            ("flash-attn.v2", "FLASH_ATTN_V2"),
            ("2d", "_2D"),
            ("all", "ALL_"),
            ("-", "__"),
            ("é", "UE9"),
        ] {
            assert_eq!(super::constant(name), expected);
        }
    }
}
