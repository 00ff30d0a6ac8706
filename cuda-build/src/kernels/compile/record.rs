//! How a set of kernels was compiled, for reading its signatures and for the command line's tools.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use cuda_platform_core::{Arch, Code};
use cuda_platform_nvcc::Invocation;
use cuda_platform_select::Context;
use serde::{Deserialize, Serialize};

use super::nvcc::Nvcc;
use super::runner::Runner;
use crate::cargo::outputs;
use crate::kernels::plan::format::Format;
use crate::kernels::plan::paths::Paths;
use crate::kernels::plan::set::{CheckedSet, Planned};
use crate::kernels::plan::{arch_defines, instances};
use crate::{Error, ErrorKind, Result};

/// The directory in `OUT_DIR`. Its name has the format's version.
const DIR: &str = "cuda-platform-sets-v1";

/// One call of `fatbin`, `ptx`, `cubin` or `static_lib`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KernelSet {
    /// The crate's folder, in which nvcc runs.
    pub root: PathBuf,
    /// The build script's `OUT_DIR`.
    pub out_dir: PathBuf,
    /// The folder of the toolkit.
    pub toolkit_root: PathBuf,
    /// The toolkit's header folders.
    pub toolkit_includes: Vec<PathBuf>,
    /// The compiler.
    pub nvcc: PathBuf,
    /// What each of its command lines starts with.
    pub arguments: Vec<String>,
    /// The variables that the host compiler needs.
    pub host_env: Vec<(String, String)>,
    /// The crate's search folders, macros and language standard, as gcc and clang take them.
    pub preprocessor_arguments: Vec<String>,
    /// Whether the engine may split nvcc's front end.
    pub splits_front_end: bool,
    /// Whether the code was built with `-G`.
    pub is_debug: bool,
    /// The file that `Kernels::signatures` named.
    pub signature_file: Option<PathBuf>,
    /// Whether it is a static library.
    #[serde(default)]
    pub is_library: bool,
    /// The sources.
    pub sources: Vec<RecordedSource>,
}

/// One source of a [`KernelSet`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordedSource {
    /// The file's stem, or the name of an inline source.
    pub name: String,
    /// Absolute.
    pub path: PathBuf,
    /// The path as nvcc is given it.
    pub argument: String,
    /// The path that messages give.
    pub shown: PathBuf,
    /// False for a library's plain C++.
    pub is_cuda: bool,
    /// Oldest first. A source that limits left out has one, with no codes.
    pub variants: Vec<Variant>,
    /// The C++ that `instantiate` adds to it.
    #[serde(default)]
    pub instances: String,
    /// What `typed()` has read: its kernels, or in a library its launchers.
    #[cfg(feature = "typed")]
    #[serde(default)]
    pub signatures: Option<crate::kernels::typed::model::Signatures>,
    /// The time of all its stages, when they ran.
    pub compile_seconds: f64,
}

/// A source as it is for one value of `__CUDA_ARCH__`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Variant {
    /// The virtual architecture, such as `90a`.
    pub arch: String,
    /// What was built from it, such as `sm_90a` and `compute_90a`.
    pub codes: Vec<String>,
    /// The macros that only some architectures have, as `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    /// The arguments with which nvcc, building this variant alone, has the real build's macros.
    pub arguments: Vec<String>,
}

impl KernelSet {
    /// The set that `nvcc` is to build, as yet without compile times. A library has no `format`.
    pub(crate) fn new(
        set: &CheckedSet<'_>,
        nvcc: &Nvcc<'_>,
        plan: &[Planned],
        format: Option<Format>,
    ) -> Result<Self> {
        let CheckedSet { paths, flags, description, selection, .. } = set;
        let mut sources = Vec::new();
        for Planned { source, targets, stand_in, .. } in plan {
            let is_cuda = source.is_cuda() || flags.forces_cuda() || format.is_some();
            let archs: BTreeSet<Arch> =
                targets.iter().map(|target| target.via).chain(*stand_in).collect();
            // Each cubin is a compile of its own, unless it comes from a device link.
            let is_one_compile = format != Some(Format::Cubin) || flags.is_relocatable();
            let arch_list =
                arch_defines::arch_list(archs.iter().copied().filter(|_| is_one_compile))?;
            let variant = |arch: Arch| {
                let macros = flags.arch_defines.arguments(&[Code::Ptx(arch).into()], paths)?;
                let own = targets.iter().filter(|target| target.via == arch);
                Ok(Variant {
                    arch: arch.to_string(),
                    codes: own.map(|target| target.code.to_string()).collect(),
                    defines: flags.arch_defines.of(arch),
                    arguments: [macros, arch_list.clone()].concat(),
                })
            };
            sources.push(RecordedSource {
                name: source.name.clone(),
                path: source.path.clone(),
                argument: paths.argument(&source.path)?,
                shown: source.shown.clone(),
                is_cuda,
                variants: archs
                    .into_iter()
                    .filter(|_| is_cuda)
                    .map(variant)
                    .collect::<Result<_>>()?,
                instances: String::new(),
                #[cfg(feature = "typed")]
                signatures: None,
                compile_seconds: 0.0,
            });
        }
        Ok(Self {
            root: paths.root.clone(),
            out_dir: paths.out_dir.clone(),
            toolkit_root: nvcc.toolkit.root().to_owned(),
            toolkit_includes: nvcc.toolkit.include_dirs().to_vec(),
            nvcc: nvcc.common.nvcc.clone(),
            arguments: nvcc.common.args.iter().map(|it| it.to_string_lossy().into()).collect(),
            host_env: selection.host_compiler.iter().flat_map(|host| host.env.clone()).collect(),
            preprocessor_arguments: flags.for_preprocessor(description),
            splits_front_end: flags.splits_front_end,
            is_debug: flags.is_device_debug(),
            signature_file: description.signature_file.as_ref().map(|file| paths.absolute(file)),
            is_library: format.is_none(),
            sources,
        })
    }

    /// Keeps the signatures that were `read` of each source.
    #[cfg(feature = "typed")]
    pub(crate) fn add_signatures(
        &mut self,
        read: &[Result<crate::kernels::typed::model::Signatures>],
    ) {
        for (source, signatures) in self.sources.iter_mut().zip(read) {
            source.signatures = signatures.as_ref().ok().cloned();
        }
    }

    /// Adds this set, with the times of its compiles, to those in `OUT_DIR`, which `number` orders.
    pub(crate) fn write(mut self, number: usize, runner: &Runner<'_>) -> Result<()> {
        for source in &mut self.sources {
            source.compile_seconds = runner.compile_time(&source.path).as_secs_f64();
        }
        // A path that is not UTF-8 has no JSON form, which is no reason to fail a build.
        let Ok(json) = serde_json::to_vec(&self) else { return Ok(()) };
        let name = format!("{DIR}/{number:04}.json");
        outputs::write(&self.out_dir, &name, json)
    }

    /// The sets that the last run of a build script compiled, in that order.
    pub fn read_all(out_dir: &Path) -> Result<Vec<Self>> {
        let read = |path: PathBuf| {
            serde_json::from_slice(&std::fs::read(&path).cannot("read", &path)?).map_err(|why| {
                Error::new(ErrorKind::Io, format!("cannot read {}: {why}", path.display()))
                    .hint("run `cargo clean`")
            })
        };
        cuda_platform_core::layout::entries(&out_dir.join(DIR)).into_iter().map(read).collect()
    }

    /// The arguments that give nvcc `source` with all its instances.
    pub fn input(&self, source: &RecordedSource) -> Result<Vec<String>> {
        let paths = Paths { root: self.root.clone(), out_dir: self.out_dir.clone() };
        instances::input(&paths, &source.argument, &source.instances)
    }

    /// The start of the set's command lines, in this process's environment.
    pub fn invocation(&self) -> Result<Invocation> {
        let mut invocation = Invocation::new(&self.nvcc, &self.arguments)?;
        invocation.cwd.clone_from(&self.root);
        invocation
            .env
            .extend(self.host_env.iter().map(|(name, value)| (name.into(), value.into())));
        invocation.split_front_end = self.splits_front_end;
        Ok(invocation)
    }
}
