//! The modules of a build without CUDA, such as that of docs.rs.
//!
//! They have only the names that a library's public API is likely to mention, so that rustdoc can
//! resolve its imports and signatures. Nothing here is taken from NVIDIA's headers.

use std::fmt::Write;

use cuda_platform_core::Component::{self, *};

/// The handles of a module. Every module has the stream too.
fn handles(component: Component) -> &'static str {
    match component {
        Driver => "CUcontext CUevent CUfunction CUgraph CUgraphExec CUmodule CUstream",
        Runtime => "cudaEvent_t cudaGraph_t cudaGraphExec_t",
        Nvrtc => "nvrtcProgram",
        NvJitLink => "nvJitLinkHandle",
        Cublas => "cublasHandle_t",
        CublasLt => "cublasLtHandle_t",
        Cusparse => "cusparseHandle_t",
        Cusolver => "cusolverDnHandle_t cusolverSpHandle_t",
        Curand => "curandGenerator_t",
        Cudnn => "cudnnHandle_t",
        Cutensor => "cutensorHandle_t",
        Nccl => "ncclComm_t",
        Nvml => "nvmlDevice_t",
        Nvjpeg => "nvjpegHandle_t nvjpegJpegState_t",
        Cufile => "CUfileHandle_t",
        _ => "",
    }
}

fn integers(component: Component) -> &'static [(&'static str, &'static str)] {
    match component {
        Driver => &[("CUdevice", "i32"), ("CUdeviceptr", "u64")],
        Cufft => &[("cufftHandle", "i32")],
        _ => &[],
    }
}

/// The source of `modules`. Each type is defined once, so that glob imports do not clash.
pub fn source(modules: &[Component]) -> String {
    let (mut types, mut code) = (std::collections::BTreeMap::new(), String::new());
    for &component in modules {
        let handles = handles(component).split_whitespace().chain(["cudaStream_t"]);
        let status = component.row().api.as_ref().and_then(|api| api.status.as_ref());
        let own: Vec<(&str, &str)> = (handles.map(|name| (name, "*mut ::core::ffi::c_void")))
            .chain(integers(component).iter().copied())
            .chain(status.map(|status| (status.ty, "u32")))
            .collect();
        let names = cuda_platform_core::list(own.iter().map(|entry| entry.0));
        types.extend(own);
        let _ = writeln!(
            code,
            "/// An outline of the bindings to `{}`, which a build with CUDA generates in full.\n\
             pub mod {component} {{\n\
             pub use crate::types::{{{names}}};\n\
             /// Opens the library.\n\
             ///\n\
             /// # Errors\n\
             ///\n\
             /// If it cannot be opened, as it cannot in this build.\n\
             pub fn load() -> Result<(), crate::LoadError> {{\n\
             crate::LOADER.library(cuda_platform_core::Component::{component:?}).map(drop)\n\
             }}\n\
             }}",
            component.row().headers.join("`, `")
        );
    }
    code += "#[allow(non_camel_case_types, clippy::upper_case_acronyms)]\nmod types {\n";
    for (name, ty) in types {
        let _ =
            writeln!(code, "/// A stand-in for CUDA's type of this name.\npub type {name} = {ty};");
    }
    code + "}\n"
}
