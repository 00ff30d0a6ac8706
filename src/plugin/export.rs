//! The plugin's side: the traits to implement and the macro that exports them.

/// Why a backend failed. Only its text reaches the program.
pub type BackendError = Box<dyn std::error::Error + Send + Sync>;

/// What a program asks of its backends.
///
/// # Safety
///
/// The program and a plugin may come from different compilers and have different allocators. So
/// `Call` must have a defined layout throughout (`#[repr(C)]`, numbers, pointers, references to
/// such types), must own no allocation, and must be the same type wherever `ID` is the same.
pub unsafe trait Interface: 'static {
    /// Names the interface and its version, such as `solver/2`, in at most 64 bytes.
    const ID: &str;

    /// One request, with room for its answer. A `#[repr(C)]` enum gives several operations.
    type Call<'a>;
}

/// One way of serving an [`Interface`].
///
/// A panic in any method, or in `Drop`, becomes an error in the program, unless the plugin is built
/// with `panic = "abort"`.
pub trait Backend: Sized + Send + 'static {
    /// What it serves.
    type Interface: Interface;

    /// Its name, in lower-case letters, digits, `-` and `_`. Builds of one backend for different
    /// toolkits share a name. The one named `cpu` cannot be masked.
    const NAME: &str;

    /// Whether it uses the toolkit that it is built with.
    const NEEDS_CUDA: bool;

    /// Whether it can run on this machine. The default asks [`check`](crate::check) if it needs
    /// CUDA.
    ///
    /// # Errors
    ///
    /// The reason for which the plugin is skipped.
    fn check() -> Result<(), BackendError> {
        if Self::NEEDS_CUDA {
            crate::check()?;
        }
        Ok(())
    }

    /// Makes an instance.
    ///
    /// # Errors
    ///
    /// Any, for the program to report.
    fn create() -> Result<Self, BackendError>;

    /// Serves one request. Calls may come from different threads, one at a time.
    ///
    /// # Errors
    ///
    /// Any, for the program to report.
    fn call(
        &mut self,
        call: &mut <Self::Interface as Interface>::Call<'_>,
    ) -> Result<(), BackendError>;
}

/// Makes this `cdylib` the plugin for a [`Backend`](crate::plugin::Backend).
///
/// It exports the backend's name, its interface, the version of the plugin ABI, the embedded
/// configuration and the constructor. See [`plugin`](crate::plugin) for an example.
#[macro_export]
macro_rules! export_backend {
    ($backend:ty) => {
        const _: () = {
            use $crate::__private::{Header as __Header, Table as __Table};
            #[unsafe(no_mangle)]
            static CUDA_PLATFORM_BACKEND: __Header = __Header::of::<$backend>();
            #[unsafe(no_mangle)]
            static CUDA_PLATFORM_BACKEND_TABLE: __Table = __Table::of::<$backend>();
        };
    };
}
