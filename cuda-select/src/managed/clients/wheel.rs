//! The files of an installed wheel, and their places in a toolkit.

use std::fs;
use std::path::{Component, Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use cuda_platform_core::layout;

use super::{Unpacked, failure, licence_path};
use crate::Result;
use crate::error::Context;
use crate::managed::catalog::Package;

/// Reads the wheel's `RECORD`, whose lines are `path,sha256=<base64>,size`.
pub(super) fn files_of(package: &Package, site: &Path) -> Result<Vec<Unpacked>> {
    let normal = |name: &str| name.to_ascii_lowercase().replace(['-', '.'], "_");
    let is_its_info = |path: &PathBuf| {
        let name = path
            .file_name()
            .and_then(|name| name.to_str()?.strip_suffix(".dist-info")?.rsplit_once('-'));
        name.is_some_and(|(name, _)| normal(name) == normal(&package.name))
    };
    let info = layout::entries(site).into_iter().find(is_its_info);
    let record = info
        .ok_or_else(|| failure(format!("the client did not install {}", package.name)))?
        .join("RECORD");
    let text = fs::read_to_string(&record).cannot("read", &record)?;
    let file = |line: &str| {
        let mut fields = line.rsplitn(3, ',').skip(1);
        let (hash, path) = (fields.next()?, Path::new(fields.next()?.trim_matches('"')));
        let sha256 = hash.strip_prefix("sha256=").and_then(base64_to_hex).unwrap_or_default();
        Some(Unpacked { source: site.join(path), relative: place(package, path)?, sha256 })
    };
    Ok(text.lines().filter_map(file).collect())
}

/// Merges `nvidia/cublas/lib`, `nvidia/cu13/lib` and `cutensor/lib` into one `lib`, and leaves
/// Python's own files out.
fn place(package: &Package, path: &Path) -> Option<PathBuf> {
    let part =
        |component| if let Component::Normal(name) = component { name.to_str() } else { None };
    let parts: Vec<&str> = path.components().map(part).collect::<Option<_>>()?;
    let licence = |name: &str| {
        name.to_ascii_lowercase().starts_with("licen").then(|| licence_path(package, path))
    };
    match parts[..] {
        [.., name] if name.ends_with(".py") || name.ends_with(".pyc") => None,
        [info, .., name] if info.ends_with(".dist-info") => licence(name),
        // cuTENSOR keeps its licence in its own folder.
        [_, name] | ["nvidia", _, name] if licence(name).is_some() => licence(name),
        ["bin" | "Scripts", ..] => None,
        ["nvidia", _, _, ..] => Some(parts[2..].iter().collect()),
        // CMake on Debian does not look in `lib64`, which a toolkit has as a link to `lib`.
        [_, "lib64", _, ..] => Some(["lib"].iter().chain(&parts[2..]).collect()),
        // Here auditwheel puts the system's libraries that a wheel's own ones need.
        [folder, name] if folder.ends_with(".libs") => Some(["lib", name].iter().collect()),
        [_, _, ..] => Some(parts[1..].iter().collect()),
        _ => None,
    }
}

fn base64_to_hex(text: &str) -> Option<String> {
    URL_SAFE_NO_PAD.decode(text.trim_end_matches('=')).ok().map(hex::encode)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_records_hash_decodes() {
        let of_nothing = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
        assert_eq!(
            super::base64_to_hex("47DEQpj8HBSa-_TImW-5JCeuQeRkm5NMpJWZG3hSuFU").as_deref(),
            Some(of_nothing)
        );
    }
}
