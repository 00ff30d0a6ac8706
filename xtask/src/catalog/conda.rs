//! The `conda` channel: conda-forge's packages.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use cuda_platform_core::Component::{self, *};
use cuda_platform_core::Release;
use cuda_platform_core::platform::Platform;
use cuda_platform_select::Channel;

use super::addon::{CUTLASS_SERIES, SERIES, Series};
use super::meta::{self, Pins};
use super::micromamba::{Index, Record};
use super::recipe::{Assembly, Part, part};
use super::table::{Package, Purpose, Row};
use super::uv::Uv;
use super::version::PackageVersion;

/// The packages of CUDA 12 and later. A final `_` stands for `_<subdir>`: those packages hold the
/// files, while the packages without the suffix hold only links to them.
const RECIPE: &[Part] = &[
    part(Runtime, "cuda-cudart_"),
    part(Runtime, "cuda-cudart-dev_"),
    part(Runtime, "cuda-cudart-static_"),
    part(Runtime, "cuda-driver-dev_").linux_only(),
    part(Runtime, "cuda-cccl_"),
    // The crt/ headers got a package of their own in 12.2.
    part(Runtime, "cuda-nvcc-dev_").before(12, 2),
    part(Runtime, "cuda-crt-dev_").since(12, 2),
    // Only the static math libraries need it.
    part(Runtime, "cuda-culibos-static").since(13, 0).linux_only().optional(),
    part(Nvcc, "cuda-nvcc-tools"),
    part(Nvcc, "cuda-nvcc-dev_"),
    part(Nvcc, "cuda-nvcc-impl").before(12, 2),
    part(Nvcc, "cuda-crt-tools").since(12, 2),
    part(Nvcc, "cuda-nvvm-tools").since(12, 2),
    // From 12.6 nvcc finds cicc only through a link in this package.
    part(Nvcc, "cuda-nvvm-dev_").since(12, 2),
    part(Nvvm, "cuda-nvcc-impl").before(12, 2).unranked(),
    part(Nvvm, "cuda-nvvm-impl").since(12, 2).unranked(),
    part(Tileiras, "cuda-tileiras").since(13, 1).unranked(),
    part(Tools, "cuda-cuobjdump"),
    part(Tools, "cuda-nvdisasm"),
    part(Sanitizer, "cuda-sanitizer-api").optional(),
    part(Nvrtc, "cuda-nvrtc"),
    part(Nvrtc, "cuda-nvrtc-dev"),
    part(NvJitLink, "libnvjitlink"),
    part(NvJitLink, "libnvjitlink-dev"),
    part(Cublas, "libcublas"),
    part(Cublas, "libcublas-dev"),
    part(CublasStatic, "libcublas-static").linux_only().optional(),
    part(Cusparse, "libcusparse"),
    part(Cusparse, "libcusparse-dev"),
    part(Cusolver, "libcusolver"),
    part(Cusolver, "libcusolver-dev"),
    part(Cufft, "libcufft"),
    part(Cufft, "libcufft-dev"),
    part(Curand, "libcurand"),
    part(Curand, "libcurand-dev"),
    part(Cupti, "cuda-cupti"),
    part(Cupti, "cuda-cupti-dev"),
    part(Nvtx, "cuda-nvtx").linux_only(),
    part(Nvtx, "cuda-nvtx-dev"),
    part(Nvml, "cuda-nvml-dev").unranked(),
    part(Profiler, "cuda-profiler-api").unranked(),
    part(Npp, "libnpp").unranked(),
    part(Npp, "libnpp-dev").unranked(),
    part(Nvjpeg, "libnvjpeg").unranked(),
    part(Nvjpeg, "libnvjpeg-dev").unranked(),
    part(Cufile, "libcufile").linux_only().unranked(),
    part(Cufile, "libcufile-dev").linux_only().unranked(),
];

/// Pairs of a package name's prefix and the wheel whose version such packages share.
const VERSIONED_AS: &[(&str, &str)] = &[
    ("cuda-cudart", "nvidia-cuda-runtime"),
    ("cuda-driver", "nvidia-cuda-runtime"),
    ("cuda-cccl", "nvidia-cuda-cccl"),
    ("cuda-culibos", "nvidia-cuda-culibos"),
    ("cuda-nvcc", "nvidia-cuda-nvcc"),
    ("cuda-crt", "nvidia-cuda-nvcc"),
    ("cuda-nvvm", "nvidia-cuda-nvcc"),
    ("cuda-tileiras", "nvidia-cuda-tileiras"),
    ("cuda-cuobjdump", "nvidia-cuda-cuobjdump"),
    ("cuda-nvdisasm", "nvidia-cuda-nvdisasm"),
    ("cuda-sanitizer", "nvidia-cuda-sanitizer-api"),
    ("cuda-nvrtc", "nvidia-cuda-nvrtc"),
    ("cuda-cupti", "nvidia-cuda-cupti"),
    ("cuda-nvtx", "nvidia-nvtx"),
    ("libnvjitlink", "nvidia-nvjitlink"),
    ("libcublas", "nvidia-cublas"),
    ("libcusparse", "nvidia-cusparse"),
    ("libcusolver", "nvidia-cusolver"),
    ("libcufft", "nvidia-cufft"),
    ("libcurand", "nvidia-curand"),
    ("cuda-nvml", "nvidia-nvml-dev"),
    ("cuda-profiler", "nvidia-cuda-profiler-api"),
    ("libnpp", "nvidia-npp"),
    ("libnvjpeg", "nvidia-nvjpeg"),
    ("libcufile", "nvidia-cufile"),
];

/// Before CUDA 12 this one package has all the libraries, and neither headers nor compiler.
const MONOLITH: &str = "cudatoolkit";
const MONOLITH_HOLDS: &[Component] =
    &[Runtime, Nvrtc, Cublas, Cusparse, Cusolver, Cufft, Curand, Cupti, Nvtx, Npp, Nvjpeg];

const OLDEST: Release = Release::new(10, 2);

/// Later versions need more packages than these two.
const LIBCLANG: [&str; 2] = ["libclang13", "libllvm14"];
const LIBCLANG_VERSION: &[u32] = &[14, 0, 6];

const OUTSIDE_THE_RECIPE: &[&str] = &[
    MONOLITH,
    "cudnn",
    "libcudnn",
    "libcudnn-dev",
    "cutensor",
    "nccl",
    CUTLASS,
    LIBCLANG[0],
    LIBCLANG[1],
];
const CUTLASS: &str = "cutlass";

/// Lists every release that has a whole runtime, the add-on libraries, libclang and gcc.
pub fn rows() -> Result<Vec<Row>> {
    let platforms = super::platforms(Channel::Conda);
    let indexes: BTreeMap<Platform, Index> = platforms
        .iter()
        .map(|&platform| Ok((platform, search(platform)?)))
        .collect::<Result<_>>()?;

    let mut releases = meta::releases(&mut Uv::new()?)?;
    releases.retain(|pins| pins.label.release >= Release::new(12, 0));
    meta::keep_listed_patches(&mut releases, Channel::Conda)?;
    let mut rows = meta::best_patches(&releases, platforms, |pins, platform| {
        Assembly::assemble(RECIPE, pins.label, platform, |name| {
            Ok(indexes.get(&platform).and_then(|index| find(index, pins, platform, name)))
        })
    })?;

    let monoliths = indexes.get(&Platform::LinuxX86_64).map(monolith_versions).unwrap_or_default();
    let labels =
        releases.iter().map(|pins| pins.label).chain(monoliths.iter().map(PackageVersion::toolkit));
    let majors: BTreeSet<u32> = labels.map(|label| label.release.major).collect();

    for (&platform, index) in &indexes {
        let mut add = |purpose, packages: &[Package]| {
            let row = |package| Row { platform, purpose, package };
            rows.extend(packages.iter().cloned().map(row));
        };
        for version in &monoliths {
            let package = index.newest(MONOLITH, |_, found| found == version);
            for &component in MONOLITH_HOLDS {
                add(Purpose::Toolkit(version.toolkit(), component), package.as_slice());
            }
        }
        for &major in &majors {
            for series in SERIES {
                add(Purpose::Addon(major, series.component), &addon(index, series, major));
            }
        }
        for series in CUTLASS_SERIES {
            let package = index.newest(CUTLASS, |_, version| version.starts_with(series.prefix));
            add(Purpose::ForAnyMajor(series.component), package.as_slice());
        }
        let libclang = all_of(index, &LIBCLANG, |_, version| version.starts_with(LIBCLANG_VERSION));
        add(Purpose::Libclang, &libclang.unwrap_or_default());
    }
    rows.extend(super::gcc::rows()?);
    Ok(rows)
}

fn search(platform: Platform) -> Result<Index> {
    let in_recipe =
        BTreeSet::from_iter(RECIPE.iter().map(|part| full_name(part.package(), platform)));
    let names = in_recipe.iter().map(String::as_str).chain(OUTSIDE_THE_RECIPE.iter().copied());
    Index::search(platform.conda_subdir(), &Vec::from_iter(names))
}

fn full_name(name: &str, platform: Platform) -> String {
    let suffix = if name.ends_with('_') { platform.conda_subdir() } else { "" };
    format!("{name}{suffix}")
}

/// Finds the build of a [`RECIPE`] package that belongs to the release.
fn find(index: &Index, pins: &Pins, platform: Platform, name: &str) -> Option<Package> {
    let (_, wheel) = VERSIONED_AS.iter().find(|(stem, _)| name.starts_with(stem))?;
    index.newest(&full_name(name, platform), |record, version| {
        // linux-aarch64 has builds for Jetson beside those for servers.
        let is_tegra = record.dependency("arm-variant").is_some_and(|c| c.contains("tegra"));
        !is_tegra
            && match pins.get(wheel) {
                Some((_, pinned)) => version == pinned,
                // cuFile had no wheel before 12.6, and has version numbers of its own.
                None if name.starts_with("libcufile") => {
                    record.oldest_toolkit() == Some(pins.label.release)
                }
                // The tools had no wheels before 13.2, but their versions start with the release.
                None => version.toolkit().release == pins.label.release,
            }
    })
}

/// Returns the newest version of each release.
fn monolith_versions(index: &Index) -> Vec<PackageVersion> {
    let records = index.0.iter().filter(|record| record.name == MONOLITH);
    let ascending: BTreeSet<PackageVersion> = records.filter_map(Record::version).collect();
    let newest: BTreeMap<Release, PackageVersion> =
        ascending.into_iter().map(|v| (v.toolkit().release, v)).collect();
    newest.range(OLDEST..Release::new(12, 0)).map(|(_, version)| version.clone()).collect()
}

/// Returns the packages of the newest whole version in `series`.
fn addon(index: &Index, series: &Series, major: u32) -> Vec<Package> {
    let name = series.component.to_string();
    let (library, headers) = (format!("lib{name}"), format!("lib{name}-dev"));
    let fits = |record: &Record, version: &PackageVersion| {
        // Builds for 10.0 or 10.1 do not load with 10.2.
        let is_for_major = |oldest: Release| oldest.major == major && oldest >= OLDEST;
        version.starts_with(series.prefix) && record.oldest_toolkit().is_some_and(is_for_major)
    };
    // Once a library is split in two, the package with the plain name is empty.
    let single = all_of(index, &[&name], |record, version| {
        fits(record, version) && record.dependency(&headers).is_none()
    });
    let split = all_of(index, &[&library, &headers], fits);
    [single, split]
        .into_iter()
        .flatten()
        .max_by_key(|packages| packages.first().map(|package| package.version.clone()))
        .unwrap_or_default()
}

/// Returns `names` at the newest version that all of them have.
fn all_of(
    index: &Index,
    names: &[&str],
    accept: impl Fn(&Record, &PackageVersion) -> bool,
) -> Option<Vec<Package>> {
    let records = index.0.iter().filter(|record| names.contains(&record.name.as_str()));
    let versions: BTreeSet<PackageVersion> = records.filter_map(Record::version).collect();
    versions.iter().rev().find_map(|wanted| {
        let accept = |record: &Record, version: &PackageVersion| {
            version == wanted && accept(record, version)
        };
        names.iter().map(|name| index.newest(name, accept)).collect()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn describe(package: &Package) -> String {
        format!("{} {}", package.name, package.version)
    }

    #[test]
    fn takes_the_version_of_the_release_over_a_newer_one() {
        let index = Index(vec![
            Record::example("cuda-crt-dev_linux-64", "12.4.99", 0, &[]),
            Record::example("cuda-crt-dev_linux-64", "12.4.131", 0, &[]),
            Record::example("cuda-nvdisasm", "12.4.127", 0, &[]),
            Record::example("cuda-nvdisasm", "12.6.77", 0, &[]),
        ]);
        let label = "12.4.0".parse::<PackageVersion>().unwrap().toolkit();
        let pins = Pins::parse(label, "Requires-Dist: nvidia-cuda-nvcc-cu12==12.4.99.*");
        let found = |name| describe(&find(&index, &pins, Platform::LinuxX86_64, name).unwrap());
        assert_eq!(found("cuda-crt-dev_"), "cuda-crt-dev_linux-64 12.4.99");
        assert_eq!(found("cuda-nvdisasm"), "cuda-nvdisasm 12.4.127");
    }

    #[test]
    fn lists_an_addon_only_with_its_library_and_headers() {
        let cuda = "cuda-version >=12,<13.0a0";
        let index = Index(vec![
            Record::example("cudnn", "8.9", 0, &[cuda]),
            Record::example("libcudnn", "9.10", 0, &[cuda]),
            Record::example("libcudnn-dev", "9.10", 0, &[cuda]),
            Record::example("libcudnn", "9.11", 0, &[cuda]),
            Record::example("cudnn", "9.11", 0, &[cuda, "libcudnn-dev 9.11 h_0"]),
        ]);
        let listed = |prefix, major| {
            let series = Series { component: Cudnn, prefix };
            Vec::from_iter(addon(&index, &series, major).iter().map(describe))
        };
        assert_eq!(listed(&[], 12), ["libcudnn 9.10", "libcudnn-dev 9.10"]);
        assert_eq!(listed(&[8], 12), ["cudnn 8.9"]);
        assert!(listed(&[], 13).is_empty());
    }
}
