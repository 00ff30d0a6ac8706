//! NVRTC's output for a program, and its encoding in the cache.

use std::fmt;

use crate::context::Context;
use crate::{Code, Module, Result};

/// A compiled [`Program`](super::Program).
#[derive(Clone)]
pub struct Binary {
    pub(super) name: String,
    pub(super) code: Code,
    pub(super) image: Vec<u8>,
    pub(super) log: String,
    /// C++ names, each with its mangled form.
    pub(super) symbols: Vec<(String, String)>,
    pub(super) is_cached: bool,
}

impl Binary {
    /// The architecture that it was built for, and whether it is a cubin or PTX.
    pub fn code(&self) -> Code {
        self.code
    }

    /// The cubin, or the PTX with a NUL after it, for another crate's loader.
    pub fn image(&self) -> &[u8] {
        &self.image
    }

    /// The compiler's warnings.
    pub fn log(&self) -> &str {
        &self.log
    }

    /// The mangled form of a name that was given to
    /// [`Program::function`](super::Program::function).
    pub fn symbol(&self, name: &str) -> Option<&str> {
        self.symbols.iter().find(|entry| entry.0 == name).map(|entry| entry.1.as_str())
    }

    /// Whether it came from the cache.
    pub fn is_cached(&self) -> bool {
        self.is_cached
    }

    /// Loads it into the calling thread's current context.
    ///
    /// # Errors
    ///
    /// Those of [`Kernel::load`](crate::Kernel::load).
    pub fn load(&self) -> Result<Module> {
        let context = Context::current()?;
        Module::load(&context, &self.name, &self.image, &[self.code], self.symbols.clone())
    }

    /// The code, the log and the symbols as C strings, then an empty string, then the image.
    pub(super) fn encode(&self) -> Vec<u8> {
        let code = self.code.to_string();
        let symbols = self.symbols.iter().flat_map(|(name, symbol)| [name, symbol]);
        let texts = [&code, &self.log].into_iter().chain(symbols);
        let mut bytes = Vec::new();
        texts.map(String::as_str).chain([""]).for_each(|text| push_text(&mut bytes, text));
        bytes.extend(&self.image);
        bytes
    }

    pub(super) fn decode(name: &str, mut bytes: &[u8]) -> Option<Self> {
        let mut text = || take_text(&mut bytes);
        let (code, log) = (text()?.parse().ok()?, text()?);
        let mut symbols = Vec::new();
        while let Some(name) = Some(text()?).filter(|name| !name.is_empty()) {
            symbols.push((name, text()?));
        }
        Some(Self {
            name: name.to_owned(),
            code,
            image: bytes.to_vec(),
            log,
            symbols,
            is_cached: true,
        })
    }
}

/// Appends `text`, which has no NUL in it, as a C string.
pub(super) fn push_text(bytes: &mut Vec<u8>, text: &str) {
    bytes.extend(text.bytes().chain([0]));
}

/// Takes a C string from the start of `bytes`.
pub(super) fn take_text(bytes: &mut &[u8]) -> Option<String> {
    let text = std::ffi::CStr::from_bytes_until_nul(bytes).ok()?.to_str().ok()?;
    *bytes = &bytes[text.len() + 1..];
    Some(text.to_owned())
}

impl fmt::Debug for Binary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut binary = f.debug_struct("Binary");
        binary.field("name", &self.name).field("code", &self.code).finish_non_exhaustive()
    }
}
