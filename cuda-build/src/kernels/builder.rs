//! [`Kernels`], the builder with which a build script describes its kernels.

use std::path::{Path, PathBuf};

use super::Built;
use super::compile::engine;
use super::compile::images::{self, Format};
use super::emit::{library, module};
use super::plan::paths::Paths;
use super::plan::session::Session;
use super::plan::sources::Input;
use crate::{Cuda, Result};

/// The default of [`Kernels::split_compile`]. It changes the code that nvcc makes, so it may be on
/// only while `cargo xtask bench split` finds kernels within 2% of their speed.
const SPLIT_COMPILE_BY_DEFAULT: bool = true;

/// A set of kernels and their options, from [`Cuda::kernels`].
///
/// Name the sources, then end with [`fatbin`](Self::fatbin), [`ptx`](Self::ptx),
/// [`cubin`](Self::cubin) or [`static_lib`](Self::static_lib). Relative paths start at the crate's
/// folder. Only what is not in the kernel cache is compiled, and cargo reruns the script when a
/// source or any header that it reads changes.
///
/// ```no_run
/// let cuda = cuda_platform_build::configure()?;
/// cuda.kernels()
///     .dir("kernels")
///     .exclude("*_test.cu")
///     .min_arch("wmma.cu", "80")
///     .define("TILE", "32")
///     .flag("--use_fast_math")
///     .fatbin()?;
/// # Ok::<(), cuda_platform_build::Error>(())
/// ```
///
/// `kernels/saxpy.cu` becomes the constant `SAXPY` of `cuda_platform::include_kernels!()`. A crate
/// that does not depend on `cuda-platform` includes `$OUT_DIR/kernels.rs` instead. In a build
/// without CUDA nothing is compiled, and the constants hold no code.
///
/// # Building several sets together
///
/// Each call returns when its set is built. Sets that are built from different threads share the
/// script's job slots, so one set's last file does not keep the next set waiting:
///
/// ```no_run
/// let cuda = cuda_platform_build::configure()?;
/// std::thread::scope(|scope| {
///     let library = scope.spawn(|| cuda.kernels().dir("host").static_lib("host"));
///     cuda.kernels().dir("kernels").fatbin()?;
///     library.join().unwrap()
/// })?;
/// # Ok::<(), cuda_platform_build::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing is built until `fatbin`, `ptx`, `cubin` or `static_lib` is called"]
pub struct Kernels<'a> {
    cuda: &'a Cuda,
    pub(super) options: Options,
}

/// The arguments of the builder's methods. They are checked only when the kernels are built, so
/// that the methods themselves cannot fail.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub inputs: Vec<Input>,
    pub excluded: Vec<String>,
    pub includes: Vec<PathBuf>,
    pub defines: Vec<(String, Option<String>)>,
    /// The arguments of `define_for`.
    pub arch_defines: Vec<(String, String, Option<String>)>,
    pub flags: Vec<String>,
    pub archs: Option<String>,
    pub excluded_archs: Vec<String>,
    /// Patterns, each with its lowest architecture.
    pub minimums: Vec<(String, String)>,
    pub relocatable: bool,
    pub device_debug: bool,
    pub strict_constexpr: bool,
    split_compile: Option<bool>,
    /// Whether the sources get typed modules, and the file that their signatures are saved in.
    pub typed: bool,
    pub signature_file: Option<PathBuf>,
    #[cfg(feature = "typed")]
    pub mappings: super::typed::rust::Mappings,
}

impl Options {
    pub fn splits_front_end(&self) -> bool {
        self.split_compile.unwrap_or(SPLIT_COMPILE_BY_DEFAULT)
    }
}

impl<'a> Kernels<'a> {
    pub(super) fn new(cuda: &'a Cuda) -> Self {
        Self { cuda, options: Options::default() }
    }

    /// Adds a source file.
    pub fn file(&mut self, path: impl AsRef<Path>) -> &mut Self {
        self.files([path])
    }

    /// Adds several source files.
    pub fn files(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> &mut Self {
        self.options
            .inputs
            .extend(paths.into_iter().map(|path| Input::File(path.as_ref().to_owned())));
        self
    }

    /// Adds every `.cu` file in a folder and below it, and for a static library every `.cpp`, `.cc`
    /// and `.cxx` file too. Names that start with a dot are passed over.
    pub fn dir(&mut self, path: impl AsRef<Path>) -> &mut Self {
        self.options.inputs.push(Input::Dir(path.as_ref().to_owned()));
        self
    }

    /// Adds `code` as if it were the file `<name>.cu`.
    ///
    /// It is also the way to build one file twice:
    ///
    /// ```no_run
    /// # let cuda = cuda_platform_build::configure()?;
    /// let mut kernels = cuda.kernels();
    /// for tile in [16, 32] {
    ///     let code = format!("#define TILE {tile}\n#include \"gemm.cuh\"");
    ///     kernels.source(format!("gemm_{tile}"), code);
    /// }
    /// kernels.include("kernels").fatbin()?;
    /// # Ok::<(), cuda_platform_build::Error>(())
    /// ```
    pub fn source(&mut self, name: impl Into<String>, code: impl Into<String>) -> &mut Self {
        self.options.inputs.push(Input::Inline { name: name.into(), code: code.into() });
        self
    }

    /// Leaves out the sources that `pattern` matches.
    ///
    /// A pattern matches a file's name, a folder's name, or several names of its path with `/`
    /// between them. Within a name, `*` stands for any text and `?` for one character. `**`
    /// stands for any number of folders. A path that is absolute, or that starts with `..` as it
    /// does in [`dir`](Self::dir), works too.
    pub fn exclude(&mut self, pattern: impl Into<String>) -> &mut Self {
        self.options.excluded.push(pattern.into());
        self
    }

    /// Adds a folder to search for headers.
    pub fn include(&mut self, dir: impl AsRef<Path>) -> &mut Self {
        self.options.includes.push(dir.as_ref().to_owned());
        self
    }

    /// Defines a macro. The value reaches the preprocessor as it is, commas and quotes included.
    pub fn define<'v>(&mut self, name: &str, value: impl Into<Option<&'v str>>) -> &mut Self {
        self.options.defines.push((name.to_owned(), value.into().map(str::to_owned)));
        self
    }

    /// Defines a macro only for `archs`, which is like `"<80"`, `">=90"` or `"75, blackwell"`.
    ///
    /// A static library's host code gets it if all of the source's architectures do.
    pub fn define_for<'v>(
        &mut self,
        archs: &str,
        name: &str,
        value: impl Into<Option<&'v str>>,
    ) -> &mut Self {
        let value = value.into().map(str::to_owned);
        self.options.arch_defines.push((archs.to_owned(), name.to_owned(), value));
        self
    }

    /// Passes one argument to nvcc, which reads it by its own rules.
    ///
    /// Flags that choose the architecture, the host compiler or the output are refused.
    pub fn flag(&mut self, flag: impl Into<String>) -> &mut Self {
        self.flags([flag])
    }

    /// Passes several arguments to nvcc.
    pub fn flags(&mut self, flags: impl IntoIterator<Item = impl Into<String>>) -> &mut Self {
        self.options.flags.extend(flags.into_iter().map(Into::into));
        self
    }

    /// Builds for this list, such as `"90a"`, in place of the `archs` setting and in its grammar.
    ///
    /// It is for code that exists only on certain GPUs. GPUs that the list does not reach are
    /// taken to be left out on purpose.
    pub fn archs(&mut self, list: impl Into<String>) -> &mut Self {
        self.options.archs = Some(list.into());
        self
    }

    /// Builds nothing for these architectures or families, such as `"75, blackwell"`.
    pub fn exclude_archs(&mut self, list: impl Into<String>) -> &mut Self {
        self.options.excluded_archs.push(list.into());
        self
    }

    /// Builds the sources that `pattern` matches only for `arch`, such as `"80"`, and later ones.
    ///
    /// Patterns are those of [`exclude`](Self::exclude). If no architecture is left, the source's
    /// constant holds no code.
    pub fn min_arch(&mut self, pattern: impl Into<String>, arch: impl Into<String>) -> &mut Self {
        self.options.minimums.push((pattern.into(), arch.into()));
        self
    }

    /// Makes relocatable device code, so that kernels can call functions of other files and launch
    /// kernels. Off by default.
    ///
    /// The set's sources are device-linked with each other and with `cudadevrt`. With `fatbin` and
    /// `cubin`, each source gets the whole linked image, which has no PTX. `ptx` links nothing.
    pub fn relocatable(&mut self, on: bool) -> &mut Self {
        self.options.relocatable = on;
        self
    }

    /// Makes unoptimised device code for a debugger (`-G`). Off by default, in every profile.
    pub fn device_debug(&mut self, on: bool) -> &mut Self {
        self.options.device_debug = on;
        self
    }

    /// Lets device code call `constexpr` host functions (`--expt-relaxed-constexpr`). On by
    /// default.
    pub fn relaxed_constexpr(&mut self, on: bool) -> &mut Self {
        self.options.strict_constexpr = !on;
        self
    }

    /// Lets nvcc optimise the kernels of one file on several threads. On by default.
    ///
    /// The PTX may differ from that of plain nvcc, but not with the number of threads. It has no
    /// effect on a static library or before CUDA 12.9.
    pub fn split_compile(&mut self, on: bool) -> &mut Self {
        self.options.split_compile = Some(on);
        self
    }

    /// Builds `$OUT_DIR/<name>.fatbin` from each source, with code for every architecture.
    ///
    /// This is the form to prefer: it loads at once, where PTX must be compiled by the driver.
    ///
    /// # Errors
    ///
    /// If an option cannot be used, a source does not compile, or the code would not load on a
    /// GPU that the build is for.
    pub fn fatbin(&self) -> Result<Built> {
        self.images(Format::Fatbin)
    }

    /// Builds `$OUT_DIR/<name>.ptx` from each source, for the lowest architecture.
    ///
    /// # Errors
    ///
    /// As for [`fatbin`](Self::fatbin). A driver older than the toolkit cannot load PTX.
    pub fn ptx(&self) -> Result<Built> {
        self.images(Format::Ptx)
    }

    /// Builds `$OUT_DIR/<name>.sm_<arch>.cubin` from each source, for each architecture.
    ///
    /// # Errors
    ///
    /// As for [`fatbin`](Self::fatbin).
    pub fn cubin(&self) -> Result<Built> {
        self.images(Format::Cubin)
    }

    /// Builds host and device code into the static library `name`, and links it with cudart and
    /// the C++ runtime.
    ///
    /// # Errors
    ///
    /// As for [`fatbin`](Self::fatbin).
    pub fn static_lib(&self, name: &str) -> Result<Built> {
        self.run(|session| Ok((library::build(session, name)?, Vec::new())))
    }

    fn images(&self, format: Format) -> Result<Built> {
        self.run(|session| images::build(session, format))
    }

    fn run(
        &self,
        build: impl FnOnce(&Session<'_>) -> Result<(Built, Vec<module::Item>)>,
    ) -> Result<Built> {
        let Cuda { selection, env } = self.cuda;
        let out_dir = self.cuda.out_dir()?;
        let paths =
            Paths { root: env.from_cargo("CARGO_MANIFEST_DIR")?.into(), out_dir: out_dir.clone() };
        let engine = engine::for_script(selection, env);
        let session = Session::new(selection, env, &self.options, engine, paths)?;
        let outcome = build(&session);
        // The warnings of the files that did compile are worth seeing beside an error.
        let emitted = session.finish().and_then(|directives| self.cuda.emit(directives));
        let (built, items) = outcome?;
        emitted?;
        module::add(&out_dir, items)?;
        Ok(built)
    }
}
