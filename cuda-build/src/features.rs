//! This crate's cargo features, as the value that the selection takes.

use cuda_platform_core::Component;
use cuda_platform_select::{Features, ToolkitSource};

/// The features that this crate was compiled with.
pub fn compiled() -> Features {
    macro_rules! enabled {
        ($($name:literal)*) => { [$((cfg!(feature = $name), $name)),*] };
    }
    let all = enabled!(
        "kernels" "local" "_bindings" "tools" "nvrtc" "nvjitlink" "cublas" "cublaslt" "cusparse"
        "cusolver" "cufft" "curand" "cupti" "nvtx" "cudnn" "cutensor" "nccl" "if-installed"
        "nvml" "profiler" "npp" "nvjpeg" "cufile" "cutlass"
    );
    features_named(all.into_iter().filter_map(|(on, name)| on.then_some(name)))
}

/// What this crate's features of these `names` ask for. Others, such as `default`, are ignored.
pub fn features_named<'a>(names: impl IntoIterator<Item = &'a str>) -> Features {
    let mut features = Features {
        #[cfg(feature = "kernels")]
        find_compiler: Some(ask_cc),
        ..Features::default()
    };
    for name in names {
        match name {
            "local" => features.source = Some(ToolkitSource::Local),
            // A crate that asks for `local` cannot do without CUDA, so that one wins.
            "if-installed" => drop(features.source.get_or_insert(ToolkitSource::IfInstalled)),
            "_bindings" => features.bindings = true,
            "kernels" => features.components.push(Component::Nvcc),
            other => features.components.extend(other.parse::<Component>()),
        }
    }
    features
}

#[cfg(feature = "kernels")]
fn ask_cc(target: &str, host: &str) -> Result<cuda_platform_select::CompilerCommand, String> {
    let mut build = cc::Build::new();
    build.cpp(true).target(target).host(host).opt_level(0).debug(false);
    build.cargo_metadata(false).cargo_warnings(false);
    let tool = build.try_get_compiler().map_err(|error| error.to_string())?;
    let vars = tool
        .get_envs()
        .map(|(name, value)| (name.display().to_string(), value.display().to_string()));
    Ok((tool.path().to_owned(), vars.collect()))
}
