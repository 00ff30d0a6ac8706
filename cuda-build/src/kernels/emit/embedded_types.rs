// The types of `$OUT_DIR/kernels.rs`. This file is copied there, and is not part of this crate.

/// The device code that was built from one source.
#[allow(dead_code, unreachable_pub)]
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    /// The source's name.
    pub name: &'static str,
    /// Its cubins, fatbin and PTX, in that order; none without CUDA.
    pub images: &'static [Image],
}

/// A cubin, a fatbin, or PTX with a NUL at its end.
#[allow(dead_code, unreachable_pub)]
#[derive(Clone, Copy)]
pub struct Image {
    /// What `cuModuleLoadData` takes.
    pub bytes: &'static [u8],
    /// The code in it, such as `sm_90` and `compute_90`.
    pub archs: &'static [&'static str],
}

#[allow(dead_code, unreachable_pub, clippy::pedantic)]
impl Kernel {
    const fn __new(name: &'static str, images: &'static [Image]) -> Self {
        Self { name, images }
    }

    /// The first image, which is the only one of a fatbin or of PTX; `None` if nothing was built.
    pub const fn bytes(&self) -> Option<&'static [u8]> {
        match self.images {
            [first, ..] => Some(first.bytes),
            [] => None,
        }
    }
}

#[allow(dead_code)]
impl Image {
    const fn new(bytes: &'static [u8], archs: &'static [&'static str]) -> Self {
        Self { bytes, archs }
    }
}

impl ::core::fmt::Debug for Image {
    fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
        write!(f, "{} bytes for {:?}", self.bytes.len(), self.archs)
    }
}
