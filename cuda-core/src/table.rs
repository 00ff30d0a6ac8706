//! What is known about each component: one row of data apiece.

use crate::Component::{self, *};
use crate::Release;

/// One component.
#[derive(Debug)]
pub struct Row {
    pub component: Component,
    /// Its feature, its module in `sys` and its value in `cfg(cuda_has)`.
    pub name: &'static str,
    /// The headers to bind. The first shows that the component is installed.
    pub headers: &'static [&'static str],
    /// Its shared library, unless it has none or the driver supplies it.
    pub library: Option<Library>,
    /// How its headers become a module, unless it has no headers.
    pub api: Option<Api>,
    /// What must be installed with it and loaded before it.
    pub needs: &'static [Component],
    /// Libraries that it opens by name, which are loaded before it if the program has them. Each
    /// comes with the release, if any, from which NVIDIA's packages require it.
    pub opens: &'static [(Component, Option<Release>)],
    /// The first CUDA major that has it.
    pub since: u32,
    /// The component whose catalog rows hold its files.
    pub package: Component,
    /// Set for a library that is released apart from the toolkit.
    pub addon: Option<Addon>,
}

/// A shared library and its static form.
#[derive(Debug)]
pub struct Library {
    /// `cublas` in `libcublas.so.12` and `cublas64_12.dll`.
    pub stem: &'static str,
    /// What may follow `.so.` in CUDA 10, 11, 12 and 13. Where it is empty, the folder is searched.
    pub sonames: [&'static [&'static str]; 4],
    /// The start of the names of libraries that it opens by name, which are loaded ahead of it.
    pub sublibraries: Option<&'static str>,
    /// How the names start of those that others depend on, in order. They are loaded first, or the
    /// system's loader would look for them and might find another version's.
    pub foundations: &'static [&'static str],
    /// Its archives in link order. Each entry lists the names that one archive has had; only the
    /// first entry exists in every release.
    pub archives: &'static [&'static [&'static str]],
}

/// A component's share of the bindings.
#[derive(Debug)]
pub struct Api {
    /// How the names of its functions start. A function belongs to the longest prefix that it has.
    pub prefix: &'static str,
    /// How the names of its own headers, or of their folders, start. Its module shows what they
    /// declare.
    pub files: &'static [&'static str],
    /// `None` where there is no library to be missing.
    pub status: Option<Status>,
}

/// The type that a library's functions return, and the names of the values that stand for its
/// absence. The numbers differ between releases.
#[derive(Debug)]
pub struct Status {
    pub ty: &'static str,
    pub no_library: &'static str,
    pub no_symbol: &'static str,
}

/// How to find an add-on library and learn its version.
#[derive(Debug)]
pub struct Addon {
    /// The header that defines `<macros>_MAJOR`, `<macros>_MINOR` and the patch level.
    pub version_header: &'static str,
    pub macros: &'static str,
    /// Other tools' variables that name its folder.
    pub variables: &'static [&'static str],
}

const fn row(component: Component, name: &'static str, headers: &'static [&'static str]) -> Row {
    Row {
        component,
        name,
        headers,
        library: None,
        api: None,
        needs: &[],
        opens: &[],
        since: 0,
        package: component,
        addon: None,
    }
}

const fn library(
    stem: &'static str,
    sonames: [&'static [&'static str]; 4],
    archives: &'static [&'static [&'static str]],
) -> Library {
    Library { stem, sonames, sublibraries: None, foundations: &[], archives }
}

const fn api(
    prefix: &'static str,
    files: &'static [&'static str],
    [ty, no_library, no_symbol]: [&'static str; 3],
) -> Option<Api> {
    Some(Api { prefix, files, status: Some(Status { ty, no_library, no_symbol }) })
}

const BY_MAJOR: [&[&str]; 4] = [&["10"], &["11"], &["12"], &["13"]];
const SEARCHED: [&[&str]; 4] = [&[]; 4];
const RUNTIME_FILES: &[&str] = &[
    "cuda_runtime_api",
    "cuda_device_runtime_api",
    "device_types",
    "driver_types",
    "library_types",
    "surface_types",
    "texture_types",
    "vector_types",
];

/// The rows, in the order in which [`Component`] declares them.
pub static ROWS: [Row; 19] = [
    Row {
        package: Runtime,
        api: api("cu", &["cuda.h"], ["CUresult", "CUDA_ERROR_NO_DEVICE", "CUDA_ERROR_NOT_FOUND"]),
        ..row(Driver, "driver", &["cuda.h"])
    },
    Row {
        library: Some(library(
            "cudart",
            [&["10.2", "10.1", "10.0"], &["11.0"], &["12"], &["13"]],
            &[&["cudart_static"]],
        )),
        api: api(
            "cuda",
            RUNTIME_FILES,
            ["cudaError_t", "cudaErrorInitializationError", "cudaErrorSymbolNotFound"],
        ),
        ..row(Runtime, "runtime", &["cuda_runtime_api.h", "library_types.h"])
    },
    row(Nvcc, "nvcc", &[]),
    row(Tools, "tools", &[]),
    row(Sanitizer, "sanitizer", &[]),
    Row {
        library: Some(library(
            "nvJitLink",
            BY_MAJOR,
            &[&["nvJitLink_static"], &["nvptxcompiler_static"]],
        )),
        since: 12,
        api: api(
            "nvJitLink",
            &["nvJitLink"],
            ["nvJitLinkResult", "NVJITLINK_ERROR_INTERNAL", "NVJITLINK_ERROR_INTERNAL"],
        ),
        ..row(NvJitLink, "nvjitlink", &["nvJitLink.h"])
    },
    Row {
        library: Some(Library {
            sublibraries: Some("nvrtc-builtins"),
            ..library(
                "nvrtc",
                [&["10.2", "10.1", "10.0"], &["11.2", "11.1", "11.0"], &["12"], &["13"]],
                &[&["nvrtc_static"], &["nvrtc-builtins_static"], &["nvptxcompiler_static"]],
            )
        }),
        api: api(
            "nvrtc",
            &["nvrtc"],
            ["nvrtcResult", "NVRTC_ERROR_INTERNAL_ERROR", "NVRTC_ERROR_INTERNAL_ERROR"],
        ),
        ..row(Nvrtc, "nvrtc", &["nvrtc.h"])
    },
    Row {
        library: Some(library("cublasLt", BY_MAJOR, &[&["cublasLt_static"], &["culibos"]])),
        opens: &[(Nvrtc, Some(Release::new(13, 2)))],
        package: Cublas,
        api: api(
            "cublasLt",
            &["cublasLt", "cublas_api"],
            ["cublasStatus_t", "CUBLAS_STATUS_NOT_INITIALIZED", "CUBLAS_STATUS_NOT_SUPPORTED"],
        ),
        ..row(CublasLt, "cublaslt", &["cublasLt.h"])
    },
    Row {
        library: Some(library("cublas", BY_MAJOR, &[&["cublas_static"]])),
        needs: &[CublasLt],
        api: api(
            "cublas",
            &["cublas_"],
            ["cublasStatus_t", "CUBLAS_STATUS_NOT_INITIALIZED", "CUBLAS_STATUS_NOT_SUPPORTED"],
        ),
        ..row(Cublas, "cublas", &["cublas_v2.h"])
    },
    Row { needs: &[Cublas], ..row(CublasStatic, "cublas-static", &[]) },
    Row {
        library: Some(library(
            "cusparse",
            [&["10"], &["11"], &["12"], &["12"]],
            &[&["cusparse_static"], &["culibos"]],
        )),
        needs: &[NvJitLink],
        api: api(
            "cusparse",
            &["cusparse"],
            [
                "cusparseStatus_t",
                "CUSPARSE_STATUS_NOT_INITIALIZED",
                "CUSPARSE_STATUS_NOT_SUPPORTED",
            ],
        ),
        ..row(Cusparse, "cusparse", &["cusparse.h"])
    },
    Row {
        library: Some(library(
            "cusolver",
            [&["10"], &["11", "10"], &["11"], &["12"]],
            &[
                &["cusolver_static"],
                &["cusolver_lapack_static", "lapack_static"],
                &["cusolver_metis_static", "metis_static"],
            ],
        )),
        needs: &[Cublas, Cusparse],
        api: api(
            "cusolver",
            &["cusolver"],
            [
                "cusolverStatus_t",
                "CUSOLVER_STATUS_NOT_INITIALIZED",
                "CUSOLVER_STATUS_NOT_SUPPORTED",
            ],
        ),
        ..row(Cusolver, "cusolver", &["cusolverDn.h", "cusolverSp.h", "cusolverRf.h"])
    },
    Row {
        library: Some(library(
            "cufft",
            [&["10"], &["10"], &["11"], &["12"]],
            &[&["cufft_static_nocallback", "cufft_static"], &["culibos"]],
        )),
        opens: &[(NvJitLink, Some(Release::new(12, 6))), (Nvrtc, None)],
        api: api(
            "cufft",
            &["cufft", "cudalibxt"],
            ["cufftResult", "CUFFT_SETUP_FAILED", "CUFFT_NOT_SUPPORTED"],
        ),
        ..row(Cufft, "cufft", &["cufft.h", "cufftXt.h"])
    },
    Row {
        library: Some(library(
            "curand",
            [&["10"], &["10"], &["10"], &["10", "11"]],
            &[&["curand_static"], &["culibos"]],
        )),
        api: api(
            "curand",
            &["curand"],
            [
                "curandStatus_t",
                "CURAND_STATUS_INITIALIZATION_FAILED",
                "CURAND_STATUS_VERSION_MISMATCH",
            ],
        ),
        ..row(Curand, "curand", &["curand.h"])
    },
    Row {
        library: Some(library("cupti", [&[], &[], &["12"], &["13"]], &[&["cupti_static"]])),
        api: api(
            "cupti",
            &["cupti", "generated_", "Openacc", "Openmp"],
            ["CUptiResult", "CUPTI_ERROR_NOT_INITIALIZED", "CUPTI_ERROR_NOT_SUPPORTED"],
        ),
        ..row(Cupti, "cupti", &["cupti.h"])
    },
    Row {
        api: Some(Api { prefix: "nvtx", files: &["nvtx"], status: None }),
        ..row(Nvtx, "nvtx", &["nvtx3/nvToolsExt.h"])
    },
    Row {
        library: Some(Library {
            sublibraries: Some("cudnn_"),
            foundations: &["cudnn_graph", "cudnn_ops"],
            ..library("cudnn", SEARCHED, &[&["cudnn_static"]])
        }),
        needs: &[Nvrtc, Cublas],
        addon: Some(Addon {
            version_header: "cudnn_version.h",
            macros: "CUDNN",
            variables: &["CUDNN_PATH", "CUDNN_HOME", "CUDNN_ROOT"],
        }),
        api: api(
            "cudnn",
            &["cudnn"],
            ["cudnnStatus_t", "CUDNN_STATUS_NOT_INITIALIZED", "CUDNN_STATUS_NOT_SUPPORTED"],
        ),
        ..row(Cudnn, "cudnn", &["cudnn.h"])
    },
    Row {
        library: Some(library("cutensor", SEARCHED, &[&["cutensor_static"]])),
        needs: &[Cublas],
        addon: Some(Addon {
            version_header: "cutensor.h",
            macros: "CUTENSOR",
            variables: &["CUTENSOR_ROOT", "CUTENSOR_PATH"],
        }),
        api: api(
            "cutensor",
            &["cutensor"],
            [
                "cutensorStatus_t",
                "CUTENSOR_STATUS_NOT_INITIALIZED",
                "CUTENSOR_STATUS_NOT_SUPPORTED",
            ],
        ),
        ..row(Cutensor, "cutensor", &["cutensor.h"])
    },
    Row {
        library: Some(library("nccl", SEARCHED, &[&["nccl_static"]])),
        addon: Some(Addon {
            version_header: "nccl.h",
            macros: "NCCL",
            variables: &["NCCL_HOME", "NCCL_ROOT"],
        }),
        api: api("nccl", &["nccl"], ["ncclResult_t", "ncclSystemError", "ncclInvalidUsage"]),
        ..row(Nccl, "nccl", &["nccl.h"])
    },
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_follow_the_enum_and_come_after_what_they_need() {
        for (index, row) in ROWS.iter().enumerate() {
            assert_eq!(row.component as usize, index, "{}", row.name);
            assert!(row.needs.iter().all(|need| *need < row.component), "{}", row.name);
            assert!(row.opens.iter().all(|opened| opened.0 < row.component), "{}", row.name);
            assert_eq!(row.name.parse(), Ok(row.component));
        }
    }

    #[test]
    fn needs_are_followed_through_and_depend_on_the_release() {
        let in_12 = Component::with_needs(&[Cusolver], Release::new(12, 4));
        assert_eq!(in_12, [NvJitLink, CublasLt, Cublas, Cusparse, Cusolver]);
        assert_eq!(Component::with_needs(&[Cusolver], Release::new(11, 8)), in_12[1..]);
        assert_eq!(Component::with_needs(&[Cublas], Release::new(13, 1)), [CublasLt, Cublas]);
        assert_eq!(
            Component::with_needs(&[Cublas], Release::new(13, 2)),
            [Nvrtc, CublasLt, Cublas]
        );
    }
}
