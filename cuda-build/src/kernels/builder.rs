//! [`Kernels`], the builder with which a build script describes its kernels.

use std::path::Path;

use super::describe::{Description, Input};
use super::emit::built::Built;
use super::plan::format::Format;
use super::route::Route;
use crate::Result;

/// A set of kernels and their options, from [`Cuda::kernels`](crate::Cuda::kernels) or
/// [`kernels`](crate::kernels()).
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
    route: Route<'a>,
    description: Description,
}

impl<'a> Kernels<'a> {
    pub(crate) fn new(route: Route<'a>) -> Self {
        Self { route, description: Description::default() }
    }

    /// Adds a source file.
    pub fn file(&mut self, path: impl AsRef<Path>) -> &mut Self {
        self.files([path])
    }

    /// Adds several source files.
    pub fn files(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> &mut Self {
        self.description
            .inputs
            .extend(paths.into_iter().map(|path| Input::File(path.as_ref().to_owned())));
        self
    }

    /// Adds every `.cu` file in a folder and below it, and for a static library every `.cpp`, `.cc`
    /// and `.cxx` file too. Names that start with a dot are passed over.
    pub fn dir(&mut self, path: impl AsRef<Path>) -> &mut Self {
        self.description.inputs.push(Input::Dir(path.as_ref().to_owned()));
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
        self.description.inputs.push(Input::Inline { name: name.into(), code: code.into() });
        self
    }

    /// Leaves out the sources that `pattern` matches.
    ///
    /// A pattern matches a file's name, a folder's name, or several names of its path with `/`
    /// between them. Within a name, `*` stands for any text and `?` for one character. `**`
    /// stands for any number of folders. A path that is absolute, or that starts with `..` as it
    /// does in [`dir`](Self::dir), works too.
    pub fn exclude(&mut self, pattern: impl Into<String>) -> &mut Self {
        self.description.excluded.push(pattern.into());
        self
    }

    /// Adds a folder to search for headers.
    pub fn include(&mut self, dir: impl AsRef<Path>) -> &mut Self {
        self.description.includes.push(dir.as_ref().to_owned());
        self
    }

    /// Defines a macro. The value reaches the preprocessor as it is, commas and quotes included.
    pub fn define<'v>(&mut self, name: &str, value: impl Into<Option<&'v str>>) -> &mut Self {
        self.description.defines.push((name.to_owned(), value.into().map(str::to_owned)));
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
        self.description.arch_defines.push((archs.to_owned(), name.to_owned(), value));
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
        self.description.flags.extend(flags.into_iter().map(Into::into));
        self
    }

    /// Builds for this list, such as `"90a"`, in place of the `archs` setting and in its grammar.
    ///
    /// It is for code that exists only on certain GPUs. GPUs that the list does not reach are
    /// taken to be left out on purpose.
    pub fn archs(&mut self, list: impl Into<String>) -> &mut Self {
        self.description.archs = Some(list.into());
        self
    }

    /// Builds nothing for these architectures or families, such as `"75, blackwell"`.
    pub fn exclude_archs(&mut self, list: impl Into<String>) -> &mut Self {
        self.description.excluded_archs.push(list.into());
        self
    }

    /// Builds the sources that `pattern` matches only for `arch`, such as `"80"`, and later ones.
    ///
    /// Patterns are those of [`exclude`](Self::exclude). If no architecture is left, the source's
    /// constant holds no code.
    pub fn min_arch(&mut self, pattern: impl Into<String>, arch: impl Into<String>) -> &mut Self {
        self.description.minimums.push((pattern.into(), arch.into()));
        self
    }

    /// Makes relocatable device code, so that kernels can call functions of other files and launch
    /// kernels. Off by default.
    ///
    /// The set's sources are device-linked with each other and with `cudadevrt`. With `fatbin` and
    /// `cubin`, each source gets the whole linked image, which has no PTX. `ptx` links nothing.
    pub fn relocatable(&mut self, on: bool) -> &mut Self {
        self.description.relocatable = on;
        self
    }

    /// Makes unoptimised device code for a debugger (`-G`). Off by default, in every profile.
    pub fn device_debug(&mut self, on: bool) -> &mut Self {
        self.description.device_debug = on;
        self
    }

    /// Lets device code call `constexpr` host functions (`--expt-relaxed-constexpr`). On by
    /// default.
    pub fn relaxed_constexpr(&mut self, on: bool) -> &mut Self {
        self.description.strict_constexpr = !on;
        self
    }

    /// Lets nvcc optimise the kernels of one file on several threads. On by default.
    ///
    /// The PTX may differ from that of plain nvcc, but not with the number of threads. It has no
    /// effect on a static library or before CUDA 12.9.
    pub fn split_compile(&mut self, on: bool) -> &mut Self {
        self.description.split_compile = Some(on);
        self
    }

    /// Names the folder of the images that the crate ships, which `cargo cuda-platform kernels
    /// --save` writes.
    ///
    /// They are used if the sources, the crate's headers and these options are those that were
    /// saved, and they load on the driver and GPUs that the build is for. Otherwise the kernels are
    /// compiled, and a warning says why. Start with [`kernels`](crate::kernels()), so that a build
    /// which uses them needs no toolkit.
    pub fn prebuilt(&mut self, dir: impl AsRef<Path>) -> &mut Self {
        self.description.prebuilt = Some(dir.as_ref().to_owned());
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
        self.route.images(&self.description, Format::Fatbin)
    }

    /// Builds `$OUT_DIR/<name>.ptx` from each source, for the lowest architecture.
    ///
    /// # Errors
    ///
    /// As for [`fatbin`](Self::fatbin). A driver older than the toolkit cannot load PTX.
    pub fn ptx(&self) -> Result<Built> {
        self.route.images(&self.description, Format::Ptx)
    }

    /// Builds `$OUT_DIR/<name>.sm_<arch>.cubin` from each source, for each architecture.
    ///
    /// # Errors
    ///
    /// As for [`fatbin`](Self::fatbin).
    pub fn cubin(&self) -> Result<Built> {
        self.route.images(&self.description, Format::Cubin)
    }

    /// Builds host and device code into the static library `name`, and links it with cudart and
    /// the C++ runtime.
    ///
    /// # Errors
    ///
    /// As for [`fatbin`](Self::fatbin).
    pub fn static_lib(&self, name: &str) -> Result<Built> {
        self.route.library(&self.description, name)
    }
}

#[cfg(feature = "typed")]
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
    ///
    /// With [`static_lib`](Self::static_lib), the module has a function for each `extern "C"`
    /// function that the source defines.
    pub fn typed(&mut self) -> &mut Self {
        self.description.typed = true;
        self
    }

    /// Builds the `__global__` template `name` for every combination of `arguments`, which has a
    /// list of C++ types or values for each of its parameters.
    ///
    /// ```no_run
    /// # let cuda = cuda_platform_build::configure()?;
    /// cuda.kernels()
    ///     .dir("kernels")
    ///     .instantiate("rms", &[&["float", "__half"], &["64", "128"]])
    ///     .typed()
    ///     .fatbin()?;
    /// # Ok::<(), cuda_platform_build::Error>(())
    /// ```
    ///
    /// With [`typed`](Self::typed) the instances are one generic method, as in
    /// `ops.rms::<f32, 128>(launch, x, y)`. Further calls for one template add to its instances.
    pub fn instantiate(&mut self, name: impl Into<String>, arguments: &[&[&str]]) -> &mut Self {
        let owned = |choices: &&[&str]| choices.iter().map(|it| (*it).to_owned()).collect();
        self.description.instantiations.push((name.into(), arguments.iter().map(owned).collect()));
        self
    }

    /// Uses the Rust type at `path`, such as `half::f16`, for the C++ type `name`, such as
    /// `__half`. It implies [`typed`](Self::typed).
    ///
    /// `name` has its namespaces and is no typedef. The Rust type must be `Copy`, `Debug`, and
    /// valid for any bytes that C++ may store, zeros included. Its size and alignment are checked.
    pub fn map_type(&mut self, name: impl Into<String>, path: impl Into<String>) -> &mut Self {
        self.description.mappings.insert(name.into(), path.into());
        self.typed()
    }

    /// Names the file of signatures from which a build without CUDA, such as that of docs.rs, makes
    /// the typed modules. It implies [`typed`](Self::typed).
    ///
    /// `cargo cuda-platform kernels --save` writes the file. A build with CUDA warns if it is out
    /// of date.
    pub fn signatures(&mut self, path: impl AsRef<Path>) -> &mut Self {
        self.description.signature_file = Some(path.as_ref().to_owned());
        self.typed()
    }
}
