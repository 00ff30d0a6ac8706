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
//! What is compiled is kept on disk, and used for as long as the source, the headers that NVRTC
//! looked for, the options, the architecture and the compiler stay the same. A later start that
//! finds it does not load NVRTC.

mod binary;
mod cache;
mod compiler;
#[cfg(watches_nvrtc)]
mod imports;
mod key;
mod lookups;
#[cfg(watches_nvrtc)]
mod watch;

use std::path::PathBuf;

pub use binary::Binary;

use self::compiler::Compiler;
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
        let name = &self.source.name;
        let compile = || {
            let compiler = Compiler::open()?;
            let code = self.target.map_or_else(|| compiler.best_for(gpu), Ok)?;
            log::debug!("compiling `{name}` as {code}");
            compiler.compile(self, code, &toolkit_dirs)
        };
        match compiler::file().and_then(|nvrtc| key::of(self, gpu, &toolkit_dirs, &nvrtc)) {
            Some(key) => cache::get_or_compile(&key, name, compile),
            None => Ok(compile()?.0),
        }
    }

    /// Whether nothing in the program could make NVRTC look for a file. Where its lookups cannot
    /// be watched, only such a program is cached.
    fn is_self_contained(&self) -> bool {
        let codes = [&self.source].into_iter().chain(&self.headers).map(|text| &text.code);
        // A word can be split by a backslash and a line break, or pasted together by a macro.
        codes.chain(&self.options).chain(&self.functions).all(|text| {
            let joined = text.replace(['\\', '\r', '\n'], "");
            !["include", "import", "embed", "pch", "##"].iter().any(|word| joined.contains(word))
        })
    }
}

/// Empties the cache of compiled programs, which is `nvrtc-v2` under the `home` setting.
///
/// # Errors
///
/// [`ErrorKind::Io`] if an entry cannot be removed.
pub fn clear_cache() -> Result<()> {
    cache::clear()
}

#[cfg(test)]
mod tests {
    use super::Program;

    #[test]
    fn a_program_that_might_name_a_file_is_not_self_contained() {
        let plain = || Program::new("k.cu", "#define N 1\n__global__ void k() {}");
        assert!(plain().define("A", "2").is_self_contained());
        assert!(!plain().flag("--pre-include=v.h").is_self_contained());
        for code in ["/**/ #include V", "#inc\\\r\nlude <v>", "#define H __has_inc ## lude"] {
            assert!(!plain().header("h.h", code).is_self_contained(), "{code}");
        }
    }
}
