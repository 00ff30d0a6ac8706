//! Selects the toolkit, records the choice, and binds the components that features ask for.

#[cfg(feature = "_bindings")]
mod bindings;
mod config;
mod outline;

use cuda_platform_build::{Cuda, Result};
use cuda_platform_core::{Component, Linkage, files};

fn main() -> Result<()> {
    let cuda = Cuda::forward()?;
    let out_dir = cuda.out_dir()?;
    let selection = cuda.selection();
    let has_feature = |component: &Component| {
        let variable = format!("CARGO_FEATURE_{}", component.row().name.to_uppercase());
        cuda.env().unwatched(&variable).is_some()
    };
    let modules: Vec<Component> =
        Component::all().filter(|c| c.row().api.is_some() && has_feature(c)).collect();

    files::write_if_changed(&out_dir.join("config.rs"), config::source(selection)?)?;

    if modules.contains(&Component::Runtime) && selection.cudart == Some(Linkage::Static) {
        cuda.link_static("runtime")?;
    }
    if cuda.toolkit().is_none() {
        files::write_if_changed(&out_dir.join("bindings.rs"), outline::source(&modules))?;
    }
    #[cfg(feature = "_bindings")]
    if let Some(toolkit) = cuda.toolkit() {
        let source = bindings::source(&cuda, toolkit, &modules)?;
        files::write_if_changed(&out_dir.join("bindings.rs"), source)?;
        #[cfg(feature = "nvtx")]
        compile_nvtx(toolkit)?;
    }
    Ok(())
}

/// NVTX has no library: its functions are defined in its headers.
#[cfg(feature = "nvtx")]
fn compile_nvtx(toolkit: &cuda_platform_build::Toolkit) -> Result<()> {
    use cuda_platform_build::{Error, ErrorKind};

    let mut build = cc::Build::new();
    build.file("build/nvtx.c").includes(toolkit.include_dirs()).warnings(false);
    build.try_compile("cuda_platform_nvtx").map_err(|cause| {
        Error::new(ErrorKind::Compile, "cannot compile NVTX's functions")
            .details([cause])
            .hint("the `nvtx` feature needs a C compiler for the target: install one, or set CC")
    })
}
