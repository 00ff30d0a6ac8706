//! The `pip` channel: NVIDIA's wheels.

use std::collections::BTreeSet;

use anyhow::Result;
use cuda_platform_core::Component::*;
use cuda_platform_core::Release;
use cuda_platform_core::platform::Platform;
use cuda_platform_select::Channel;

use super::addon::{CUTLASS_SERIES, CUVS_SERIES, SERIES, Series};
use super::meta::{self, Pins};
use super::recipe::{Assembly, Part, part};
use super::table::{Package, Purpose, Row};
use super::uv::Uv;

/// Names are given without the `-cu11` or `-cu12` that they have before CUDA 13.
const RECIPE: &[Part] = &[
    part(Runtime, "nvidia-cuda-runtime"),
    part(Runtime, "nvidia-cuda-cccl"),
    // Before 13 this wheel holds the crt/ headers, and no nvcc.
    part(Runtime, "nvidia-cuda-nvcc").before(13, 0),
    part(Runtime, "nvidia-cuda-crt").since(13, 0),
    part(Runtime, "nvidia-cuda-culibos").since(13, 0).linux_only(),
    part(Nvcc, "nvidia-cuda-nvcc").since(13, 0),
    part(Nvcc, "nvidia-nvvm").since(13, 0),
    part(Nvvm, "nvidia-nvvm").since(13, 0).unranked(),
    part(Tileiras, "nvidia-cuda-tileiras").since(13, 1).unranked(),
    part(Tools, "nvidia-cuda-cuobjdump").since(13, 2),
    part(Tools, "nvidia-cuda-nvdisasm").since(13, 2),
    part(Sanitizer, SANITIZER).since(13, 0),
    part(Nvrtc, "nvidia-cuda-nvrtc"),
    part(NvJitLink, "nvidia-nvjitlink").since(12, 0),
    part(Cublas, "nvidia-cublas"),
    part(Cusparse, "nvidia-cusparse"),
    part(Cusolver, "nvidia-cusolver"),
    part(Cufft, "nvidia-cufft"),
    part(Curand, "nvidia-curand"),
    part(Cupti, "nvidia-cuda-cupti"),
    part(Nvtx, "nvidia-nvtx"),
    part(Nvml, "nvidia-nvml-dev").unranked(),
    part(Profiler, "nvidia-cuda-profiler-api").unranked(),
    part(Npp, "nvidia-npp").unranked(),
    part(Nvjpeg, "nvidia-nvjpeg").unranked(),
    part(Cufile, "nvidia-cufile").linux_only().unranked(),
];

/// Its wheels up to 13.3 lack `TreeLauncherSubreaper`, without which it starts no program. Those
/// releases get the first whole wheel, which is of the same major.
const SANITIZER: &str = "nvidia-cuda-sanitizer-api";
const FIRST_WHOLE_SANITIZER: Release = Release::new(13, 4);

const CUTLASS: &str = "nvidia-cutlass";
const LIBCLANG: &str = "libclang==18.1.1.*";

/// Lists every release that the meta package has, the add-on libraries and libclang.
pub fn rows() -> Result<Vec<Row>> {
    let mut uv = Uv::new()?;
    let mut releases = meta::releases(&mut uv)?;
    meta::keep_listed_patches(&mut releases, Channel::Pip)?;
    let platforms = super::platforms(Channel::Pip);
    let mut rows = meta::best_patches(&releases, platforms, |pins, platform| {
        toolkit(&mut uv, pins, platform)
    })?;

    let majors: BTreeSet<u32> = releases.iter().map(|pins| pins.label.release.major).collect();
    for &platform in platforms {
        let mut add = |purpose, package: Option<Package>| {
            rows.extend(package.map(|package| Row { platform, purpose, package }));
        };
        for &major in &majors {
            for series in SERIES {
                let package = addon(&mut uv, series, major, platform)?;
                add(Purpose::Addon(major, series.component), package);
            }
        }
        for series in CUTLASS_SERIES {
            let package = newest_for(&mut uv, &requirement(CUTLASS, series), platform)?;
            add(Purpose::ForAnyMajor(series.component), package);
        }
        add(Purpose::Libclang, newest_for(&mut uv, LIBCLANG, platform)?);
        for &major in majors.iter().filter(|_| !platform.is_windows()) {
            for series in CUVS_SERIES {
                rows.extend(cuvs(&mut uv, series, major, platform)?);
            }
        }
    }
    Ok(rows)
}

fn toolkit(uv: &mut Uv, pins: &Pins, platform: Platform) -> Result<Assembly> {
    Assembly::assemble(RECIPE, pins.label, platform, |wheel| {
        match pins.get(wheel) {
            _ if wheel == SANITIZER && pins.label.release < FIRST_WHOLE_SANITIZER => {
                newest_for(uv, &format!("{wheel}=={FIRST_WHOLE_SANITIZER}.*"), platform)
            }
            // The wildcard admits the `.postN` that replaces a yanked wheel.
            Some((name, version)) => newest_for(uv, &format!("{name}=={version}.*"), platform),
            None => Ok(None),
        }
    })
}

fn addon(uv: &mut Uv, series: &Series, major: u32, platform: Platform) -> Result<Option<Package>> {
    let is_built = series.component != Nccl || !platform.is_windows();
    let Some(wheel) = series.component.row().wheel.filter(|_| is_built) else { return Ok(None) };
    newest_for(uv, &requirement(&format!("{wheel}-cu{major}"), series), platform)
}

/// cuVS with the libraries of RAPIDS that it needs, which are not the toolkit's.
fn cuvs(uv: &mut Uv, series: &Series, major: u32, platform: Platform) -> Result<Vec<Row>> {
    let Some(package) = addon(uv, series, major, platform)? else { return Ok(Vec::new()) };
    let companion = Purpose::Companion(major, Cuvs, package.version.toolkit());
    let mut rows = Vec::new();
    for needed in uv.with_dependencies(&package)? {
        let is_of_rapids = ["lib", "rapids"].iter().any(|start| needed.name.starts_with(start));
        if is_of_rapids && needed.name != package.name {
            let Some(package) = needed.package(platform) else { return Ok(Vec::new()) };
            rows.push(Row { platform, purpose: companion, package });
        }
    }
    rows.push(Row { platform, purpose: Purpose::Addon(major, Cuvs), package });
    Ok(rows)
}

fn requirement(wheel: &str, series: &Series) -> String {
    match series.prefix {
        // Versions below 1 are placeholders that hold the name.
        [] => format!("{wheel}>=1"),
        prefix => {
            format!("{wheel}=={}*", String::from_iter(prefix.iter().map(|n| format!("{n}."))))
        }
    }
}

/// Returns the newest version that meets `requirement` and has a wheel for `platform`.
fn newest_for(uv: &mut Uv, requirement: &str, platform: Platform) -> Result<Option<Package>> {
    let mut narrowed = requirement.to_owned();
    while let Some(found) = uv.newest(&narrowed)? {
        if let Some(package) = found.package(platform) {
            return Ok(Some(package));
        }
        narrowed = format!("{narrowed},!={}", found.version);
    }
    Ok(None)
}
