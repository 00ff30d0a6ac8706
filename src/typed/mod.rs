//! What the modules that `typed()` generates are made of.

mod module;
mod pointer;
mod variable;

pub use module::TypedModule;
pub use pointer::{DevicePtr, DevicePtrMut};
pub use variable::Variable;
