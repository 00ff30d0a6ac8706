//! Passes the selection of `cuda-platform-sys` on to this crate's dependents.

use cuda_platform_build::{Component, Cuda, Result};

fn main() -> Result<()> {
    let cuda = Cuda::forward()?;
    // `check()` must not refuse a GPU for lack of code in a program that only calls libraries.
    println!("cargo::rustc-check-cfg=cfg(builds_kernels)");
    if cuda.selection().requested.contains(&Component::Nvcc) {
        println!("cargo::rustc-cfg=builds_kernels");
    }
    // The NVRTC cache sees which files NVRTC reads only where it knows the linker's tables.
    println!("cargo::rustc-check-cfg=cfg(watches_nvrtc)");
    let target = std::env::var("TARGET").unwrap_or_default();
    if ["x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"].contains(&target.as_str()) {
        println!("cargo::rustc-cfg=watches_nvrtc");
    }
    Ok(())
}
