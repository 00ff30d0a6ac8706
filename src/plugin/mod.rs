//! Backends in shared libraries, so that one program ships for CUDA 12, CUDA 13 and no GPU.
//!
//! A build has one toolkit, so each plugin is a `cdylib` that is built on its own. The program and
//! its plugins share an [`Interface`]; a plugin implements [`Backend`] and calls
//! [`export_backend!`](crate::export_backend); the program finds them with a [`Search`].
//!
//! ```
//! use cuda_platform::plugin::{Backend, BackendError, Interface, Search};
//!
//! // In a crate that both sides depend on:
//! struct Doubler;
//! // SAFETY: `f32` means the same to every compiler.
//! unsafe impl Interface for Doubler {
//!     const ID: &str = "doubler/1";
//!     type Call<'a> = f32;
//! }
//!
//! // In a plugin:
//! struct Cpu;
//! impl Backend for Cpu {
//!     type Interface = Doubler;
//!     const NAME: &str = "cpu";
//!     const NEEDS_CUDA: bool = false;
//!     fn create() -> Result<Self, BackendError> {
//!         Ok(Self)
//!     }
//!     fn call(&mut self, value: &mut f32) -> Result<(), BackendError> {
//!         *value *= 2.0;
//!         Ok(())
//!     }
//! }
//! cuda_platform::export_backend!(Cpu);
//!
//! // In the program:
//! fn double(mut value: f32) -> cuda_platform::Result<f32> {
//!     // SAFETY: only our own plugins are installed in `doubler-backends`.
//!     let plugins = unsafe { Search::new("doubler-backends").load::<Doubler>() }?;
//!     plugins.create_at(0)?.call(&mut value)?;
//!     Ok(value)
//! }
//! ```

pub(crate) mod abi;
mod export;
mod host;
mod inspect;
mod search;

pub use export::{Backend, BackendError, Interface};
pub use host::{Instance, Plugin, Plugins, Skipped};
pub use search::Search;
