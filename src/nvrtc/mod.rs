//! Kernels from source at run time, through NVRTC.
//!
//! ```no_run
//! use cuda_platform::nvrtc::Program;
//!
//! let source = "template <typename T> __global__ void scale(T *x) { x[threadIdx.x] *= FACTOR; }";
//! // With a context current:
//! let module = Program::new("scale.cu", source)
//!     .define("FACTOR", "3")
//!     .function("scale<float>")
//!     .load()?;
//! let scale = module.function("scale<float>")?;
//! # Ok::<(), cuda_platform::Error>(())
//! ```
//!
//! What is compiled is kept on disk, keyed on the source, the headers that it includes, the
//! options, the architecture and the compiler. A later start that finds it does not load NVRTC.

mod binary;
mod cache;
mod compiler;
mod includes;
mod key;

use std::path::PathBuf;

pub use binary::Binary;

use self::cache::Cache;
use self::compiler::Compiler;
use self::key::Key;
use crate::context::Context;
use crate::{Capability, Code, Error, ErrorKind, Module, Result, coverage};

/// CUDA C++ source, and how to compile it. The toolkit's headers are found without being named.
#[derive(Clone, Debug)]
pub struct Program {
    source: Text,
    headers: Vec<Text>,
    options: Vec<String>,
    include_dirs: Vec<PathBuf>,
    functions: Vec<String>,
    target: Option<Code>,
}

/// A file that is in memory.
#[derive(Clone, Debug)]
struct Text {
    name: String,
    code: String,
}

impl Program {
    /// The program `source`, which messages call `name`.
    pub fn new(name: impl Into<String>, source: impl Into<String>) -> Self {
        Self {
            source: Text { name: name.into(), code: source.into() },
            headers: Vec::new(),
            options: Vec::new(),
            include_dirs: Vec::new(),
            functions: Vec::new(),
            target: None,
        }
    }

    /// Makes `#include "name"` give `code`.
    pub fn header(&mut self, name: impl Into<String>, code: impl Into<String>) -> &mut Self {
        self.headers.push(Text { name: name.into(), code: code.into() });
        self
    }

    /// Searches `dir` for headers, ahead of the toolkit's folders.
    pub fn include(&mut self, dir: impl Into<PathBuf>) -> &mut Self {
        self.include_dirs.push(dir.into());
        self
    }

    /// Defines the macro `name` as `value`, or as 1 for `None`.
    pub fn define<'v>(&mut self, name: &str, value: impl Into<Option<&'v str>>) -> &mut Self {
        self.flag(format!("--define-macro={name}={}", value.into().unwrap_or("1")))
    }

    /// Passes one option to NVRTC, such as `--use_fast_math`.
    pub fn flag(&mut self, flag: impl Into<String>) -> &mut Self {
        self.options.push(flag.into());
        self
    }

    /// Instantiates the C++ function `name`, such as `math::scale<float>`, and lets
    /// [`Module::function`] find it by that name. An `extern "C"` function does not need this.
    pub fn function(&mut self, name: impl Into<String>) -> &mut Self {
        self.functions.push(name.into());
        self
    }

    /// Builds exactly `code`, such as `sm_90a`, whatever the GPU.
    pub fn target(&mut self, code: Code) -> &mut Self {
        self.target = Some(code);
        self
    }

    /// Compiles the program for the current context's GPU, and loads it there.
    ///
    /// # Errors
    ///
    /// Those of [`Program::compile`] and [`Binary::load`].
    pub fn load(&self) -> Result<Module> {
        self.compile(Context::current()?.gpu.capability)?.load()
    }

    /// Compiles the program for `gpu`, or takes it from the cache. This needs no driver.
    ///
    /// The result is the newest cubin that NVRTC can make and `gpu` can run, else the newest PTX.
    ///
    /// # Errors
    ///
    /// - [`ErrorKind::Compile`], with the compiler's log;
    /// - [`ErrorKind::NoFunction`] if a name given to [`Program::function`] is not in the source;
    /// - [`ErrorKind::UnsupportedGpu`] if NVRTC no longer targets `gpu`;
    /// - [`ErrorKind::Missing`] if NVRTC is not on this machine, or [`ErrorKind::NoCuda`];
    /// - [`ErrorKind::Input`] for text with a NUL in it, or a flag that names an architecture.
    pub fn compile(&self, gpu: Capability) -> Result<Binary> {
        coverage::toolkit()?;
        let names_arch = |flag: &&String| {
            ["-arch", "--gpu-architecture"].iter().any(|name| flag.trim_start().starts_with(name))
        };
        if let Some(flag) = self.options.iter().find(names_arch) {
            let message =
                format!("`{}` would override the choice of architecture", flag.escape_debug());
            return Err(Error::new(ErrorKind::Input, message).hint("use `Program::target`"));
        }
        let toolkit_dirs = crate::include_dirs();
        let key = || Key::of(self, gpu, &toolkit_dirs, &compiler::file()?);
        let slot = Cache::in_home().and_then(|cache| Some((cache, key()?)));
        let name = &self.source.name;
        let stored = slot.as_ref().and_then(|(cache, key)| cache.get(key));
        if let Some(binary) = stored.and_then(|bytes| Binary::decode(name, &bytes)) {
            log::debug!("found `{name}` for {gpu} in the cache");
            return Ok(binary);
        }
        let compiler = Compiler::open()?;
        let code = self.target.map_or_else(|| compiler.best_for(gpu), Ok)?;
        log::debug!("compiling `{name}` as {code}");
        let binary = compiler.compile(self, code, &toolkit_dirs)?;
        // A header that was edited meanwhile would put this code under another's key.
        if let Some((cache, key)) = slot.filter(|(_, before)| key().as_ref() == Some(before)) {
            cache.put(&key, &binary.encode());
        }
        Ok(binary)
    }
}

/// Empties the cache of compiled programs, which is `nvrtc-v1` under the `home` setting.
///
/// # Errors
///
/// [`ErrorKind::Io`] if an entry cannot be removed.
pub fn clear_cache() -> Result<()> {
    Cache::in_home().map_or(Ok(()), |cache| cache.clear())
}
