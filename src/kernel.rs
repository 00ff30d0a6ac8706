//! Kernels that a build script compiled and the program embeds.

use std::fmt;

use crate::context::Context;
use crate::coverage::{self, Releases};
use crate::embedded::{Embedded, Entry};
use crate::{Capability, Code, Error, ErrorKind, Module, Result};

/// Declares a [`Kernel`] constant for each file that `kernels()` compiled in `build.rs`.
///
/// `kernels/saxpy.cu` gives `SAXPY`. `ALL` lists them, and the module `ptx` has the text of those
/// that were built as PTX. With `typed()` there is also a module `saxpy`, whose `Module` has a
/// method for each kernel.
///
/// ```ignore
/// mod kernels {
///     cuda_platform::include_kernels!();
/// }
/// let saxpy = kernels::SAXPY.load()?.function("saxpy")?;
/// ```
#[macro_export]
macro_rules! include_kernels {
    () => {
        #[allow(unused_imports)]
        use $crate::{
            __private::Image as __Image, __private::typed as __typed, Kernel as __Kernel,
        };
        ::core::include!(::core::concat!(::core::env!("OUT_DIR"), "/cuda_platform_kernels.rs"));
        // Registers these kernels at start-up, so that `check()` can compare them with the GPUs.
        // Only Linux and Windows have CUDA, so other systems need no such section.
        const _: () = {
            use $crate::__private::{Embedded, Entry};
            static ENTRIES: [Entry; Embedded::count(ALL)] = Embedded::entries(ALL);
            static EMBEDDED: Embedded = Embedded::new(&ENTRIES);
            extern "C" fn register() {
                EMBEDDED.register();
            }
            // SAFETY: these sections hold functions to call at load, and this one needs no runtime.
            #[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
            #[cfg_attr(windows, unsafe(link_section = ".CRT$XCU"))]
            #[used]
            static AT_LOAD: extern "C" fn() = register;
        };
    };
}

/// One fatbin, cubin or PTX text, and the names of the code in it.
#[derive(Clone, Copy)]
pub struct Image {
    bytes: &'static [u8],
    pub(crate) codes: &'static [&'static str],
}

impl Image {
    /// [`Kernel::load`] refuses `bytes` unless they are a whole fatbin or cubin, or PTX with a NUL.
    pub const fn new(bytes: &'static [u8], codes: &'static [&'static str]) -> Self {
        Self { bytes, codes }
    }

    fn codes(&self) -> impl Iterator<Item = Code> + use<> {
        self.codes.iter().filter_map(|name| name.parse().ok())
    }
}

/// One compiled source file, from [`include_kernels!`].
///
/// ```no_run
/// # fn launch(kernel: cuda_platform::Kernel) -> cuda_platform::Result<()> {
/// // With a context current, made by `sys::driver`, cudart or cudarc:
/// let saxpy = kernel.load()?.function("saxpy")?;
/// # Ok(()) }
/// ```
#[derive(Clone, Copy)]
pub struct Kernel {
    name: &'static str,
    pub(crate) images: &'static [Image],
}

impl Kernel {
    #[doc(hidden)]
    pub const fn __new(name: &'static str, images: &'static [Image]) -> Self {
        Self { name, images }
    }

    /// The name of its source file, without the extension.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// The code that it was built as. There is none in a build without CUDA, or where the file's
    /// own limits ruled out every architecture of the build.
    pub fn codes(&self) -> Vec<Code> {
        self.images.iter().flat_map(Image::codes).collect()
    }

    /// The fatbin, cubin or NUL-terminated PTX that serves `gpu` best, for another crate's loader.
    pub fn image(&self, gpu: Capability) -> Option<&'static [u8]> {
        let codes =
            self.images.iter().flat_map(|image| image.codes().map(move |code| (code, image)));
        let usable = codes.filter(|(code, _)| code.runs_on(gpu));
        usable.max_by_key(|(code, _)| (code.is_cubin(), code.arch())).map(|(_, image)| image.bytes)
    }

    /// As [`check`](crate::check), and also that this kernel has code for every visible GPU, which
    /// one that was built for only some architectures may not.
    ///
    /// # Errors
    ///
    /// Those of [`check`](crate::check).
    pub fn check(&self) -> Result<()> {
        let machine = crate::check()?;
        let releases = Releases { toolkit: coverage::toolkit()?, driver: machine.driver };
        let codes = self.codes();
        machine.gpus.iter().try_for_each(|gpu| releases.covers_kernel(self.name, &codes, gpu))
    }

    /// Loads the kernel into the calling thread's current context.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Load`] if the driver refuses it, naming the GPU, the driver and what was
    /// embedded; [`ErrorKind::NoContext`]; or the reason why the machine has no CUDA.
    pub fn load(&self) -> Result<Module> {
        let context = Context::current()?;
        // If our table says that no image fits, try one anyway: the driver may know better.
        let image =
            self.image(context.gpu.capability).or(self.images.first().map(|only| only.bytes));
        let Some(image) = image else {
            let message = format!("kernel `{}` was not built for any architecture", self.name);
            return Err(Error::new(ErrorKind::Load, message)
                .details(context.releases.comparison(&[], &context.gpu))
                .hint(
                    "rebuild with an architecture in CUDA_PLATFORM_ARCHS that the file's limits \
                     in build.rs allow",
                ));
        };
        Module::load(&context, self.name, image, &self.codes(), Vec::new())
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let codes: Vec<_> = self.images.iter().flat_map(|image| image.codes).collect();
        f.debug_struct("Kernel").field("name", &self.name).field("codes", &codes).finish()
    }
}

impl Embedded {
    /// The number of images in `kernels`.
    pub const fn count(kernels: &[Kernel]) -> usize {
        let (mut rest, mut count) = (kernels, 0);
        while let [kernel, later @ ..] = rest {
            (rest, count) = (later, count + kernel.images.len());
        }
        count
    }

    /// The entries of `kernels`, whose [count](Self::count) is `N`.
    pub const fn entries<const N: usize>(mut kernels: &[Kernel]) -> [Entry; N] {
        let (mut entries, mut filled): ([Entry; N], _) = ([("", &[]); N], 0);
        while let [kernel, later @ ..] = kernels {
            let mut images = kernel.images;
            while let [image, later @ ..] = images {
                entries[filled] = (kernel.name(), image.codes);
                (images, filled) = (later, filled + 1);
            }
            kernels = later;
        }
        entries
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_cubin_that_runs_beats_ptx() {
        const KERNEL: Kernel = Kernel::__new(
            "k",
            &[
                Image::new(b"ptx", &["compute_86"]),
                Image::new(b"86", &["sm_86"]),
                Image::new(b"80", &["sm_80"]),
            ],
        );
        let image = |sm| {
            KERNEL.image(Capability::from_sm(sm)).map(|bytes| bytes.escape_ascii().to_string())
        };
        assert_eq!(
            [75, 80, 89, 90].map(image).each_ref().map(Option::as_deref),
            [None, Some("80"), Some("86"), Some("ptx")]
        );
    }
}
