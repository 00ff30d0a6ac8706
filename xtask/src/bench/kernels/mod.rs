//! Compiling kernels, beside cudaforge, bindgen_cuda, sccache and plain nvcc.

mod candle;
pub mod front;
pub mod gpu;
pub mod ptx;
pub mod same_code;
mod sccache;
pub mod script;
mod setup;
pub mod typed;
pub mod whole_crate;
