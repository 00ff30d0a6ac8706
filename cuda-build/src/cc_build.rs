//! The chosen nvcc for build scripts that compile with the `cc` crate.

use cuda_platform_core::{Component, Linkage, Tool};

use crate::cargo::link;
use crate::kernels::compile::nvcc;
use crate::{Cuda, Result};

impl Cuda {
    /// A [`cc::Build`] that compiles CUDA with this build's nvcc, host compiler and architectures;
    /// `None` in a build without CUDA. It links cudart to this crate.
    ///
    /// It is for crates whose own API hands out a `cc::Build`. What it compiles is not cached, so
    /// prefer [`Kernels::static_lib`](crate::kernels::Kernels::static_lib) where you can. Debug information
    /// is off, because with it `cc` passes `-G`.
    ///
    /// ```no_run
    /// let cuda = cuda_platform_build::configure()?;
    /// if let Some(mut nvcc) = cuda.cc_build()? {
    ///     nvcc.file("cuda/msm.cu").compile("msm");
    /// }
    /// # Ok::<(), cuda_platform_build::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the toolkit lacks nvcc or cudart.
    pub fn cc_build(&self) -> Result<Option<cc::Build>> {
        let selection = &self.selection;
        let (Some(toolkit), Some(host)) = (&selection.toolkit, &selection.host_compiler) else {
            return Ok(None);
        };
        // cc takes both compilers only from variables, and prefers those that name the target.
        // `Build::compiler` would make it pass the host compiler's flags straight to nvcc.
        let target = self.env.from_cargo("TARGET")?.to_string_lossy();
        let compilers = [("NVCC", toolkit.tool(Tool::Nvcc)?), ("CXX", host.path.clone())];
        let mut variables = host.nvcc_variables(&self.env);
        variables
            .extend(compilers.map(|(name, path)| (format!("{name}_{target}").into(), path.into())));

        let mut build = cc::Build::new();
        build.set_envs_snapshot(variables).cuda(true).debug(false);
        // Naming a directory that the host compiler searches anyway would break `#include_next`.
        build.includes(toolkit.include_dirs().iter().filter(|dir| !dir.ends_with("usr/include")));
        build.flags(nvcc::gencode(&selection.targets)).flag("-Wno-deprecated-gpu-targets");
        build.flags(host.nvcc_arguments(toolkit.release()));
        // cc looks for cudart only where NVIDIA's installers put it, and wheels differ.
        build.cudart("none");
        self.emit(link::library(selection, &self.env, Component::Runtime, Linkage::Shared)?)?;
        if selection.cudart != Some(Linkage::Static) {
            self.emit_rpath()?;
        }
        Ok(Some(build))
    }
}
