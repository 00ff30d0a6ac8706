//! The rows themselves.

use super::{Addon, Api, Library, Row, Status};
use crate::Component::{self, *};
use crate::Release;

const fn row(component: Component, name: &'static str, headers: &'static [&'static str]) -> Row {
    Row {
        component,
        name,
        headers,
        header_names: "",
        library: None,
        api: None,
        needs: &[],
        opens: &[],
        since: 0,
        package: component,
        addon: None,
        is_separable: false,
        wheel: None,
    }
}

const fn library(
    stem: &'static str,
    sonames: [&'static [&'static str]; 4],
    archives: &'static [&'static [&'static str]],
) -> Library {
    Library { stem, sonames, sublibraries: None, foundations: &[], parts: &[], archives }
}

const fn api(
    prefix: &'static str,
    files: &'static [&'static str],
    [ty, no_library, no_symbol]: [&'static str; 3],
) -> Option<Api> {
    let status = Some(Status { ty, no_library, no_symbol, within: None });
    Some(Api { prefix: Some(prefix), borrows: &[], files, status })
}

const BY_MAJOR: [&[&str]; 4] = [&["10"], &["11"], &["12"], &["13"]];
const SEARCHED: [&[&str]; 4] = [&[]; 4];
const PROFILER_HEADERS: &[&str] = &["cuda_profiler_api.h", "cudaProfiler.h"];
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
pub static ROWS: [Row; 28] = [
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
        wheel: Some("nvidia-cuda-runtime"),
        ..row(Runtime, "runtime", &["cuda_runtime_api.h", "library_types.h"])
    },
    row(Nvcc, "nvcc", &[]),
    Row { is_separable: true, ..row(Tools, "tools", &[]) },
    Row {
        header_names: "sanitizer.h sanitizer_callbacks.h sanitizer_memory.h sanitizer_patching.h",
        is_separable: true,
        ..row(Sanitizer, "sanitizer", &[])
    },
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
        header_names: "nvJitLink.h",
        wheel: Some("nvidia-nvjitlink"),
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
        header_names: "nvrtc.h",
        wheel: Some("nvidia-cuda-nvrtc"),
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
        header_names: "cublasLt.h",
        wheel: Some("nvidia-cublas"),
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
        header_names: "cublas.h cublas_api.h cublas_v2.h cublasXt.h nvblas.h",
        wheel: Some("nvidia-cublas"),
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
        header_names: "cusparse.h cusparse_v2.h",
        wheel: Some("nvidia-cusparse"),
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
        header_names: "cusolverDn.h cusolverMg.h cusolverRf.h cusolverSp cusolver_common.h",
        wheel: Some("nvidia-cusolver"),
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
        header_names: "cufft.h cufftXt cufftw cudalibxt",
        wheel: Some("nvidia-cufft"),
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
        header_names: "curand.h curand_discrete curand_globals.h curand_kernel.h curand_lognormal.h \
                       curand_mrg32k3a.h curand_mtgp32 curand_normal curand_philox4x32_x.h \
                       curand_poisson.h curand_precalc.h curand_uniform.h",
        wheel: Some("nvidia-curand"),
        ..row(Curand, "curand", &["curand.h"])
    },
    Row {
        library: Some(library("cupti", [&[], &[], &["12"], &["13"]], &[&["cupti_static"]])),
        api: api(
            "cupti",
            &["cupti", "generated_", "Openacc", "Openmp"],
            ["CUptiResult", "CUPTI_ERROR_NOT_INITIALIZED", "CUPTI_ERROR_NOT_SUPPORTED"],
        ),
        header_names: "cupti.h cupti_ nvperf_ generated_cuda generated_nvtx",
        wheel: Some("nvidia-cuda-cupti"),
        ..row(Cupti, "cupti", &["cupti.h"])
    },
    Row {
        api: Some(Api { prefix: Some("nvtx"), borrows: &[], files: &["nvtx"], status: None }),
        header_names: "nvtx3/ nvToolsExt",
        is_separable: true,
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
            wheel_folder: "nvidia/cudnn",
            floors: &[(Release::new(9, 0), 50), (Release::new(9, 11), 75)],
        }),
        api: api(
            "cudnn",
            &["cudnn"],
            ["cudnnStatus_t", "CUDNN_STATUS_NOT_INITIALIZED", "CUDNN_STATUS_NOT_SUPPORTED"],
        ),
        header_names: "cudnn.h cudnn_adv cudnn_backend cudnn_cnn cudnn_graph cudnn_ops cudnn_v",
        wheel: Some("nvidia-cudnn"),
        ..row(Cudnn, "cudnn", &["cudnn.h"])
    },
    Row {
        library: Some(library("cutensor", SEARCHED, &[&["cutensor_static"]])),
        needs: &[Cublas],
        addon: Some(Addon {
            version_header: "cutensor.h",
            macros: "CUTENSOR",
            variables: &["CUTENSOR_ROOT", "CUTENSOR_PATH"],
            wheel_folder: "cutensor",
            floors: &[(Release::new(1, 7), 60), (Release::new(2, 3), 75)],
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
        header_names: "cutensor.h cutensor/ cutensorMg.h cutensorMp.h",
        wheel: Some("cutensor"),
        ..row(Cutensor, "cutensor", &["cutensor.h"])
    },
    Row {
        library: Some(library("nccl", SEARCHED, &[&["nccl_static"]])),
        addon: Some(Addon {
            version_header: "nccl.h",
            macros: "NCCL",
            variables: &["NCCL_HOME", "NCCL_ROOT"],
            wheel_folder: "nvidia/nccl",
            floors: &[(Release::new(2, 28), 60)],
        }),
        api: api("nccl", &["nccl"], ["ncclResult_t", "ncclSystemError", "ncclInvalidUsage"]),
        header_names: "nccl.h nccl_device",
        wheel: Some("nvidia-nccl"),
        ..row(Nccl, "nccl", &["nccl.h"])
    },
    Row {
        api: api(
            "nvml",
            &["nvml"],
            ["nvmlReturn_t", "NVML_ERROR_LIBRARY_NOT_FOUND", "NVML_ERROR_FUNCTION_NOT_FOUND"],
        ),
        header_names: "nvml.h",
        is_separable: true,
        ..row(Nvml, "nvml", &["nvml.h"])
    },
    Row {
        api: Some(Api {
            prefix: None,
            borrows: &["cudaProfiler", "cuProfiler"],
            files: PROFILER_HEADERS,
            status: None,
        }),
        header_names: "cuda_profiler_api.h cudaProfiler.h",
        is_separable: true,
        ..row(Profiler, "profiler", PROFILER_HEADERS)
    },
    Row {
        library: Some(Library {
            parts: &[
                "nppial", "nppicc", "nppidei", "nppif", "nppig", "nppim", "nppist", "nppisu",
                "nppitc", "npps",
            ],
            ..library("nppc", BY_MAJOR, &[&["nppc_static"], &["culibos"]])
        }),
        api: api("npp", &["npp"], ["NppStatus", "NPP_ERROR", "NPP_NOT_IMPLEMENTED_ERROR"]),
        header_names: "npp.h nppcore.h nppdefs.h nppi.h nppi_ npps.h npps_",
        wheel: Some("nvidia-npp"),
        is_separable: true,
        ..row(Npp, "npp", &["npp.h"])
    },
    Row {
        library: Some(library("nvjpeg", BY_MAJOR, &[&["nvjpeg_static"], &["culibos"]])),
        api: api(
            "nvjpeg",
            &["nvjpeg"],
            [
                "nvjpegStatus_t",
                "NVJPEG_STATUS_NOT_INITIALIZED",
                "NVJPEG_STATUS_IMPLEMENTATION_NOT_SUPPORTED",
            ],
        ),
        header_names: "nvjpeg.h",
        wheel: Some("nvidia-nvjpeg"),
        is_separable: true,
        ..row(Nvjpeg, "nvjpeg", &["nvjpeg.h"])
    },
    Row {
        library: Some(library("cufile", [&["0"]; 4], &[&["cufile_static"], &["culibos"]])),
        since: 11,
        api: Some(Api {
            prefix: Some("cuFile"),
            borrows: &[],
            files: &["cufile"],
            status: Some(Status {
                ty: "CUfileOpError",
                no_library: "CU_FILE_DRIVER_NOT_INITIALIZED",
                no_symbol: "CU_FILE_PLATFORM_NOT_SUPPORTED",
                within: Some(("CUfileError_t", "err")),
            }),
        }),
        header_names: "cufile.h",
        wheel: Some("nvidia-cufile"),
        is_separable: true,
        ..row(Cufile, "cufile", &["cufile.h"])
    },
    Row {
        addon: Some(Addon {
            version_header: "cutlass/version.h",
            macros: "CUTLASS",
            variables: &["CUTLASS_DIR", "CUTLASS_PATH", "CUTLASS_HOME"],
            wheel_folder: "cutlass_library/source",
            floors: &[],
        }),
        header_names: "cutlass/ cute/",
        is_separable: true,
        ..row(Cutlass, "cutlass", &["cutlass/cutlass.h"])
    },
    Row { needs: &[Nvcc], ..row(Nvvm, "nvvm", &[]) },
    Row { needs: &[NvJitLink, Nvvm], since: 13, ..row(Tileiras, "tileiras", &[]) },
    // Its libraries have no versions in their names, and the crate finds them through CMake.
    Row {
        needs: &[Nvrtc, Cusolver, Curand, Nccl, Cufile],
        addon: Some(Addon {
            version_header: "cuvs/version_config.h",
            macros: "CUVS_VERSION",
            variables: &["cuvs_ROOT"],
            wheel_folder: "libcuvs",
            floors: &[],
        }),
        header_names: "cuvs/",
        wheel: Some("libcuvs"),
        is_separable: true,
        ..row(Cuvs, "cuvs", &["cuvs/core/c_api.h"])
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
            let mut before = row.needs.iter().chain(row.opens.iter().map(|opened| &opened.0));
            assert!(row.is_separable || before.all(|it| !it.row().is_separable), "{}", row.name);
            for header in row.headers.iter().filter(|_| row.package != Runtime) {
                assert_eq!(
                    Component::missing_in(header, |_| false),
                    Some((row.component, *header))
                );
            }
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
