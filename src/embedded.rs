//! What code the program's kernels were built as, gathered from every crate that includes any.

use crate::{Code, Kernel};

/// A kernel's name, and the names of the code in one of its images.
///
/// It does not refer to the image, so the linker can still drop a kernel that is never used.
pub type Entry = (&'static str, &'static [&'static str]);

/// The entries of one `include_kernels!`.
pub struct Embedded(pub &'static [Entry]);

inventory::collect!(Embedded);

impl Embedded {
    /// The number of images in `kernels`.
    pub const fn count(kernels: &[Kernel]) -> usize {
        let (mut rest, mut count) = (kernels, 0);
        while let [kernel, later @ ..] = rest {
            (rest, count) = (later, count + kernel.images.len());
        }
        count
    }

    /// The entries of `kernels`, whose [count](Self::count) is `N`.
    pub const fn entries<const N: usize>(mut kernels: &[Kernel]) -> [Entry; N] {
        let (mut entries, mut filled): ([Entry; N], _) = ([("", &[]); N], 0);
        while let [kernel, later @ ..] = kernels {
            let mut images = kernel.images;
            while let [image, later @ ..] = images {
                entries[filled] = (kernel.name(), image.codes);
                (images, filled) = (later, filled + 1);
            }
            kernels = later;
        }
        entries
    }
}

/// The name and code of each kernel that has any code.
pub(crate) fn kernels() -> Vec<(&'static str, Vec<Code>)> {
    let sets = inventory::iter::<Embedded>.into_iter();
    let kernels = sets.flat_map(|set| set.0.chunk_by(|a, b| a.0 == b.0));
    let codes = |images: &[Entry]| {
        images.iter().flat_map(|image| image.1).filter_map(|name| name.parse().ok()).collect()
    };
    kernels.map(|images| (images[0].0, codes(images))).collect()
}
