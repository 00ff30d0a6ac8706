//! Knowing CUDA's libraries by their names.

use std::path::Path;

use cuda_platform_build::Component;

/// Prefixes of the names of the toolkit's libraries that no component stands for. A list is needed
/// because a toolkit's directory may be the system's or conda's, and may hold a driver.
pub const OTHER_LIBRARIES: [&str; 11] = [
    "cudnn_",
    "cufftw",
    "cufile",
    "cusolverMg",
    "cusparseLt",
    "npp",
    "nvblas",
    "nvfatbin",
    "nvjpeg",
    "nvToolsExt",
    "nvvm",
];

/// The same for those that only a linker or a profiler needs.
const SUPPORT_LIBRARIES: [&str; 5] = ["cudadevrt", "cufilt", "culibos", "nvperf", "nvptxcompiler"];

/// `cublas` of `libcublas.so.13` and of `libcublas.a`.
pub fn stem_of(file: &Path) -> Option<&str> {
    file.file_name()?.to_str()?.strip_prefix("lib")?.split('.').next()
}

/// Whether `-l<stem>` is a library that comes with a toolkit.
pub fn is_of_toolkit(stem: &str) -> bool {
    let stems =
        Component::all().filter_map(|component| Some(component.row().library.as_ref()?.stem));
    stems.chain(OTHER_LIBRARIES).chain(SUPPORT_LIBRARIES).any(|start| stem.starts_with(start))
}

/// The component that `-l<stem>` needs.
pub fn component_of(stem: &str) -> Option<Component> {
    match stem {
        "cuda" => Some(Component::Driver),
        "nvidia-ml" => Some(Component::Nvml),
        "nvvm" => Some(Component::Nvvm),
        "cublas_static" | "cublasLt_static" => Some(Component::CublasStatic),
        _ => Component::all().find(|component| {
            let library = component.row().library.as_ref();
            library.is_some_and(|library| library.stem == stem || library.parts.contains(&stem))
        }),
    }
}

/// Whether the shared library `name` comes with the driver.
pub fn is_of_driver(name: &str) -> bool {
    let starts = ["libcuda.so", "libnvidia-", "libnvcuvid.so", "nvcuda.dll", "nvml.dll"];
    starts.iter().any(|start| name.to_ascii_lowercase().starts_with(start))
}

/// A C literal for `path`, whatever bytes it has.
pub fn c_string(path: &Path) -> String {
    let escaped = path.as_os_str().as_encoded_bytes().iter().map(|&byte| match byte {
        _ if byte.is_ascii_alphanumeric() || b"/._-".contains(&byte) => char::from(byte).into(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", escaped.collect::<String>())
}
