//! The `nvidia` channel: the archives in NVIDIA's redistrib manifests.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cuda_platform_core::Component::{self, *};
use cuda_platform_core::platform::Platform;
use cuda_platform_select::Channel;
use serde::Deserialize;
use serde_json::Value;

use super::recipe::{Assembly, Part, part};
use super::table::{Package, Purpose, Row};
use super::version::PackageVersion;

const RECIPE: &[Part] = &[
    part(Runtime, "cuda_cudart"),
    part(Runtime, "cuda_cccl").before(13, 3),
    part(Runtime, "cccl").since(13, 3),
    // Before 13 the crt/ headers come with the compiler.
    part(Runtime, "cuda_nvcc").before(13, 0),
    part(Runtime, "cuda_crt").since(13, 0),
    part(Runtime, "cuda_culibos").since(13, 0).linux_only(),
    part(Nvcc, "cuda_nvcc"),
    part(Nvcc, "libnvvm").since(13, 0),
    part(Nvvm, "cuda_nvcc").before(13, 0),
    part(Nvvm, "libnvvm").since(13, 0),
    part(Tileiras, "cuda_tileiras").since(13, 1),
    part(Tools, "cuda_cuobjdump"),
    part(Tools, "cuda_nvdisasm"),
    part(Sanitizer, "cuda_sanitizer_api"),
    part(Nvrtc, "cuda_nvrtc"),
    part(NvJitLink, "libnvjitlink").since(12, 0),
    part(Cublas, "libcublas"),
    part(CublasStatic, "libcublas").linux_only(),
    part(Cusparse, "libcusparse"),
    part(Cusolver, "libcusolver"),
    part(Cufft, "libcufft"),
    part(Curand, "libcurand"),
    part(Cupti, "cuda_cupti"),
    part(Nvtx, "cuda_nvtx"),
    part(Nvml, "cuda_nvml_dev"),
    part(Profiler, "cuda_profiler_api").since(11, 8),
    part(Npp, "libnpp"),
    part(Nvjpeg, "libnvjpeg"),
    part(Cufile, "libcufile").linux_only(),
];

/// A library with manifests of its own.
struct Addon {
    component: Component,
    product: &'static str,
    package: &'static str,
    /// The majors that an archive serves when its manifest does not say.
    implied_majors: &'static [u32],
}

const ADDONS: &[Addon] = &[
    Addon { component: Cudnn, product: "cudnn", package: "cudnn", implied_majors: &[] },
    // Up to 2.2 one archive holds lib/11 and lib/12.
    Addon {
        component: Cutensor,
        product: "cutensor",
        package: "libcutensor",
        implied_majors: &[11, 12],
    },
];

/// Lists the newest manifest of each release in `folder/cuda`, and every manifest of the add-ons.
pub fn rows(folder: &Path) -> Result<Vec<Row>> {
    let mut toolkits = BTreeMap::new();
    for (version, path) in manifests(&folder.join("cuda"))? {
        toolkits.insert(version.toolkit().release, (version.toolkit(), path));
    }

    let mut rows = Vec::new();
    for (label, path) in toolkits.into_values() {
        rows.extend(read(&path, |manifest, platform| {
            let toolkit = Assembly::assemble(RECIPE, label, platform, |name| {
                manifest.archive("cuda", name, platform, None)
            })?;
            Ok(toolkit.finish(label, platform))
        })?);
    }
    for addon in ADDONS {
        for path in manifests(&folder.join(addon.product))?.values() {
            rows.extend(read(path, |manifest, platform| addon_rows(addon, manifest, platform))?);
        }
    }
    Ok(rows)
}

/// Returns the manifests by label, which the older ones have only in their file name.
fn manifests(folder: &Path) -> Result<BTreeMap<PackageVersion, PathBuf>> {
    let context = || format!("cannot list {}", folder.display());
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(folder).with_context(context)? {
        let path = entry.with_context(context)?.path();
        let name = path.file_name().and_then(|name| name.to_str());
        if let Some(label) = name.and_then(|n| n.strip_prefix("redistrib_")?.strip_suffix(".json"))
        {
            let label = label.parse().with_context(|| format!("cannot use {}", path.display()))?;
            found.insert(label, path);
        }
    }
    ensure!(!found.is_empty(), "{} has no redistrib_<label>.json", folder.display());
    Ok(found)
}

/// Collects the rows that `list` finds in one manifest, over all platforms.
fn read(path: &Path, list: impl Fn(&Manifest, Platform) -> Result<Vec<Row>>) -> Result<Vec<Row>> {
    let read = || -> Result<Vec<Row>> {
        let manifest = serde_json::from_slice(&fs::read(path)?)?;
        let mut rows = Vec::new();
        for &platform in super::platforms(Channel::Nvidia) {
            rows.extend(list(&manifest, platform)?);
        }
        ensure!(!rows.is_empty(), "it has no known component");
        Ok(rows)
    };
    read().with_context(|| format!("cannot use {}", path.display()))
}

fn addon_rows(addon: &Addon, manifest: &Manifest, platform: Platform) -> Result<Vec<Row>> {
    let mut majors: Vec<_> =
        manifest.variants(addon.package, platform).map(|major| (major, Some(major))).collect();
    if majors.is_empty() {
        majors.extend(addon.implied_majors.iter().map(|&major| (major, None)));
    }

    let mut rows = Vec::new();
    for (major, variant) in majors {
        let package = manifest.archive(addon.product, addon.package, platform, variant)?;
        rows.extend(package.map(|package| Row {
            platform,
            purpose: Purpose::Addon(major, addon.component),
            package,
        }));
    }
    Ok(rows)
}

/// Loosely typed, because a manifest mixes components with plain fields such as `release_date`,
/// and a component mixes platforms with fields such as `version`.
#[derive(Deserialize)]
struct Manifest(BTreeMap<String, Value>);

#[derive(Deserialize)]
struct Archive {
    relative_path: String,
    sha256: String,
    size: String,
}

impl Manifest {
    fn entry(&self, name: &str, platform: Platform) -> Option<&Value> {
        self.0.get(name)?.get(match platform {
            Platform::LinuxTegra => "linux-aarch64".to_owned(),
            other => other.to_string(),
        })
    }

    /// Returns the CUDA majors that `name` has a separate archive for.
    fn variants(&self, name: &str, platform: Platform) -> impl Iterator<Item = u32> {
        let entry = self.entry(name, platform).and_then(Value::as_object);
        let keys = entry.into_iter().flat_map(|entry| entry.keys());
        keys.filter_map(|key| key.strip_prefix("cuda")?.parse().ok())
    }

    fn archive(
        &self,
        product: &str,
        name: &str,
        platform: Platform,
        variant: Option<u32>,
    ) -> Result<Option<Package>> {
        let entry = self.entry(name, platform).and_then(|entry| match variant {
            Some(major) => entry.get(format!("cuda{major}")),
            None => Some(entry),
        });
        let package = |entry| -> Result<Package> {
            let archive = Archive::deserialize(entry)?;
            let version = self.0.get(name).and_then(|c| c.get("version")?.as_str());
            Ok(Package {
                name: name.to_owned(),
                version: version.context("it has no version")?.parse()?,
                file: Some(format!("{product}/redist/{}", archive.relative_path)),
                size: archive.size.parse().context("its size is not a number")?,
                sha256: [archive.sha256.to_ascii_lowercase()].into(),
            })
        };
        entry
            .map(package)
            .transpose()
            .with_context(|| format!("bad entry for {name} on {platform}"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn archive(path: &str) -> Value {
        json!({ "relative_path": path, "sha256": "a".repeat(64), "size": "7" })
    }

    fn cutensor(tegra: Value) -> Result<Vec<String>> {
        let manifest = json!({
            "release_date": "2025-01-01",
            "libcutensor": { "version": "2.2.0.0", "linux-aarch64": tegra },
        });
        let addon = ADDONS.iter().find(|addon| addon.component == Cutensor).unwrap();
        let rows = addon_rows(addon, &serde_json::from_value(manifest)?, Platform::LinuxTegra)?;
        let describe = |row: Row| format!("{} {}", row.purpose, row.package.file.unwrap());
        Ok(rows.into_iter().map(describe).collect())
    }

    #[test]
    fn repeats_an_archive_that_serves_several_majors() {
        assert_eq!(
            cutensor(archive("a")).unwrap(),
            ["11\tcutensor cutensor/redist/a", "12\tcutensor cutensor/redist/a"]
        );
    }

    #[test]
    fn gives_each_variant_its_major() {
        let variants = json!({ "cuda12": archive("a"), "cuda13": archive("b") });
        assert_eq!(
            cutensor(variants).unwrap(),
            ["12\tcutensor cutensor/redist/a", "13\tcutensor cutensor/redist/b"]
        );
    }

    #[test]
    fn names_a_malformed_entry() {
        let error = cutensor(json!({ "relative_path": "a" })).unwrap_err();
        assert_eq!(error.to_string(), "bad entry for libcutensor on linux-tegra");
    }
}
