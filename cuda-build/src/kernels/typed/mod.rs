//! Typed kernels: a Rust module for each source, with a method for each kernel.
//!
//! | Module | Job |
//! |---|---|
//! | [`read`] | One source and architecture: from the compiler's debug information to the [`model`] |
//! | [`merge`] | What all of a source's architectures agree on |
//! | [`describe`] | Runs those two for a set of kernels |
//! | [`saved`] | The signature file, for builds without CUDA |
//! | [`rust`] | The generated code |

pub mod demangle;
mod display;
pub mod merge;
pub mod model;
pub mod read;
#[allow(missing_docs)]
pub mod rust;
pub mod saved;

use std::path::Path;
use std::{panic, thread, vec};

use cuda_platform_core::list;

use self::rust::TypedSource;
use self::saved::{SAVE_HINT, SignatureFile};
use super::Kernels;
use super::compile::nvcc::Nvcc;
use super::compile::record::KernelSet;
use super::compile::signatures::Described;
use super::emit::module;
use super::plan::session::{Planned, Session};
use crate::Result;

impl Kernels<'_> {
    /// Gives each source a Rust module, with a method for each kernel and variable, so that rustc
    /// checks every launch. It needs the feature `typed`.
    ///
    /// ```no_run
    /// let cuda = cuda_platform_build::configure()?;
    /// cuda.kernels().dir("kernels").typed().fatbin()?;
    /// # Ok::<(), cuda_platform_build::Error>(())
    /// ```
    ///
    /// `kernels/ops.cu` becomes the module `ops` of `cuda_platform::include_kernels!()`. In
    /// `$OUT_DIR/kernels.rs` the same module uses the crate's own cudarc. What Rust cannot express
    /// is left out or made opaque, with a warning.
    pub fn typed(&mut self) -> &mut Self {
        self.options.typed = true;
        self
    }

    /// Uses the Rust type at `path`, such as `half::f16`, for the C++ type `name`, such as
    /// `__half`. It implies [`typed`](Self::typed).
    ///
    /// `name` has its namespaces and is no typedef. The Rust type must be `Copy`, `Debug`, and
    /// valid for any bytes that C++ may store, zeros included. Its size and alignment are checked.
    pub fn map_type(&mut self, name: impl Into<String>, path: impl Into<String>) -> &mut Self {
        self.options.mappings.insert(name.into(), path.into());
        self.typed()
    }

    /// Names the file of signatures from which a build without CUDA, such as that of docs.rs, makes
    /// the typed modules. It implies [`typed`](Self::typed).
    ///
    /// `cargo cuda-platform kernels --save` writes the file. A build with CUDA warns if it is out
    /// of date.
    pub fn signatures(&mut self, path: impl AsRef<Path>) -> &mut Self {
        self.options.signature_file = Some(path.as_ref().to_owned());
        self.typed()
    }
}

/// Calls `build`, and meanwhile works out the module of each source, if the set is typed.
pub(super) fn beside<T>(
    session: &Session<'_>,
    plan: &[Planned],
    compiler: Option<(&Nvcc<'_>, &KernelSet)>,
    build: impl FnOnce() -> Result<T>,
) -> Result<(T, vec::IntoIter<TypedSource>)> {
    if !session.options.typed {
        return Ok((build()?, Vec::new().into_iter()));
    }
    let engine = session.engine;
    let (built, described) = thread::scope(|scope| {
        let reader = compiler.map(|(Nvcc { common, .. }, set)| {
            scope.spawn(move || (set, super::compile::signatures::describe(engine, common, set)))
        });
        (build(), reader.map(|it| it.join().unwrap_or_else(|panic| panic::resume_unwind(panic))))
    });
    session.count_compiles(described.as_ref().map_or(0, |(_, described)| described.compiled));
    Ok((built?, modules(session, plan, described)?.into_iter()))
}

/// The module of each source in `plan`. `described` is `None` in a build without CUDA.
fn modules(
    session: &Session<'_>,
    plan: &[Planned],
    described: Option<(&KernelSet, Described)>,
) -> Result<Vec<TypedSource>> {
    let options = session.options;
    let path = options.signature_file.as_ref().map(|path| session.paths.absolute(path));
    let saved = match path.as_deref().map(SignatureFile::read).transpose() {
        // With CUDA the file is only checked, and this build may be the one that is to make it.
        Err(error) if described.is_some() => {
            session.warn(error.to_string());
            None
        }
        saved => saved?,
    };
    let mut built = described.map(|(set, described)| set.sources.iter().zip(described.sources));
    let mut modules = Vec::new();
    for Planned { source, .. } in plan {
        let shown = source.shown.display().to_string();
        let from_file =
            saved.as_ref().map(|file| file.sources.get(&source.name).cloned().unwrap_or_default());
        let signatures = match built.as_mut().and_then(Iterator::next) {
            None => from_file.unwrap_or_default(),
            Some((_, Err(error))) => {
                session.warn(format!("the kernels of {shown} get no methods: {error}"));
                Default::default()
            }
            Some((recorded, Ok(mut signatures))) => {
                let archs: Vec<&str> = recorded.variants.iter().map(|it| &*it.arch).collect();
                let changed =
                    from_file.map(|saved| saved::reconcile(&mut signatures, &archs, &saved));
                if let (Some(path), Some(names)) =
                    (&options.signature_file, changed.filter(|it| !it.is_empty()))
                {
                    session.warn(format!(
                        "{} is out of date: in {shown}, these differ: {}\nhint: {SAVE_HINT}",
                        path.display(),
                        list(names)
                    ));
                }
                signatures
            }
        };
        let (name, constant) =
            (source.name.clone(), format!("__TYPED_{}", module::constant(&source.name)));
        let typed = TypedSource { name, constant, signatures, mappings: options.mappings.clone() };
        rust::warnings(&shown, &typed).into_iter().for_each(|warning| session.warn(warning));
        modules.push(typed);
    }
    let is_unused =
        |name: &&String| !modules.iter().any(|it| it.signatures.types.contains_key(*name));
    for name in options.mappings.keys().filter(is_unused).filter(|_| built.is_some()) {
        session.warn(format!(
            "no kernel or variable has the type {name:?} of `map_type`\n\
             hint: give its name with namespaces and without typedefs, such as \"__half\""
        ));
    }
    Ok(modules)
}
