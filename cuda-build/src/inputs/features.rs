//! The cargo features that steer the choice of a toolkit.

use cuda_platform_core::Component;

use super::settings::ToolkitSource;

/// The features of `cuda-platform-build` that are on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Features {
    /// What `local` or `if-installed` makes the default of the `source` setting.
    pub source: Option<ToolkitSource>,
    pub bindings: bool,
    pub components: Vec<Component>,
}

impl Features {
    /// Names that do not affect the choice, such as `default`, are ignored.
    pub fn from_names<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let mut features = Self::default();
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

    /// The features that this crate was compiled with.
    pub fn compiled() -> Self {
        macro_rules! enabled {
            ($($name:literal)*) => { [$((cfg!(feature = $name), $name)),*] };
        }
        let all = enabled!(
            "kernels" "local" "_bindings" "tools" "nvrtc" "nvjitlink" "cublas" "cublaslt" "cusparse"
            "cusolver" "cufft" "curand" "cupti" "nvtx" "cudnn" "cutensor" "nccl" "if-installed"
            "nvml" "profiler" "npp" "nvjpeg" "cufile" "cutlass"
        );
        Self::from_names(all.into_iter().filter_map(|(on, name)| on.then_some(name)))
    }

    pub fn has(&self, component: Component) -> bool {
        self.components.contains(&component)
    }
}
