//! Passes the selection of `cuda-platform-sys` on to this crate's dependents.

use cuda_platform_build::{Component, Cuda, Result};

fn main() -> Result<()> {
    let cuda = Cuda::forward()?;
    // `check()` must not refuse a GPU for lack of code in a program that only calls libraries.
    println!("cargo::rustc-check-cfg=cfg(builds_kernels)");
    if cuda.selection().requested.contains(&Component::Nvcc) {
        println!("cargo::rustc-cfg=builds_kernels");
    }
    Ok(())
}
