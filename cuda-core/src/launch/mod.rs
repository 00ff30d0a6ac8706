//! Launching a typed kernel, for the runtime crate and for the code that cudarc's users get.
//!
//! That code may not depend on our crates, so it holds a copy of the modules here. They must
//! use only std, have no doc tests, and compile in every edition from 2018 on.

#[cfg(feature = "loader")]
mod shape;
#[cfg(feature = "loader")]
mod status;
#[cfg(feature = "loader")]
mod submit;

#[cfg(feature = "loader")]
pub use shape::{Dimensions, Launch};
#[cfg(feature = "loader")]
pub use status::Status;
#[cfg(feature = "loader")]
pub use submit::{Config, Driver, Function, Refusal};

/// The name and the text of each module.
pub const SOURCES: [(&str, &str); 3] = [
    ("shape", include_str!("shape.rs")),
    ("status", include_str!("status.rs")),
    ("submit", include_str!("submit.rs")),
];

// With cudarc the stream is an argument of its own, so this is not in the copy.
#[cfg(feature = "loader")]
impl Launch {
    /// Runs on this `CUstream` or `cudaStream_t` in place of the default stream.
    pub fn stream<T>(mut self, stream: *mut T) -> Self {
        self.stream = stream.expose_provenance();
        self
    }
}
