//! What a launcher returns for a `cudaError_t`.

use ::core::ffi::{CStr, c_char};
use ::core::fmt;

/// The `cudaError_t` of a launcher. It displays as `cudaErrorNoDevice (100)`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[must_use = "call `result()` to learn whether the launcher failed"]
pub struct Status {
    code: u32,
    name: &'static str,
}

impl Status {
    /// `cudaSuccess`.
    pub const SUCCESS: Self = Self { code: 0, name: "cudaSuccess" };

    /// # Safety
    ///
    /// `describe` must be `cudaGetErrorName`.
    #[doc(hidden)]
    #[inline]
    pub unsafe fn __new(
        code: u32,
        describe: unsafe extern "C-unwind" fn(u32) -> *const c_char,
    ) -> Self {
        if code == 0 {
            return Self::SUCCESS;
        }
        // SAFETY: cudart gives a static string for any code, and a stub of it may give none.
        let name = unsafe {
            Some(describe(code)).filter(|name| !name.is_null()).map(|name| CStr::from_ptr(name))
        };
        Self { code, name: name.and_then(|name| name.to_str().ok()).unwrap_or("unknown error") }
    }

    /// The number that the CUDA runtime has for it.
    pub fn code(self) -> u32 {
        self.code
    }

    /// Whether it is `cudaSuccess`.
    pub fn is_ok(self) -> bool {
        self.code == 0
    }

    /// For `?`.
    ///
    /// # Errors
    ///
    /// The status itself, unless it is `cudaSuccess`.
    pub fn result(self) -> Result<(), Self> {
        if self.is_ok() { Ok(()) } else { Err(self) }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.name, self.code)
    }
}

impl fmt::Debug for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl ::std::error::Error for Status {}
