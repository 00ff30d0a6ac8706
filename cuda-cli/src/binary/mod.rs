//! Reading a finished program or library.

mod bytes;
mod device_code;
mod elf;
mod facts;
mod fatbin;
pub mod ptx;
mod read;

pub use device_code::{Image, images_in};
pub use facts::{Binary, Defect};
pub use read::{exported_functions, map};
