//! A registry of the program's kernels and their architectures, from every crate that uses
//! `include_kernels!`.
//!
//! The `inventory` crate does this too, but its macro raises warnings in the user's crate.

use std::sync::{Mutex, OnceLock, PoisonError};

use crate::Code;

/// A kernel's name, and the names of the code in one of its images.
///
/// It does not refer to the image, so the linker can still drop a kernel that is never used.
pub type Entry = (&'static str, &'static [&'static str]);

/// The entries of one `include_kernels!`.
pub struct Embedded {
    entries: &'static [Entry],
    /// The set that was registered before this one. Registration runs before `main`, where the
    /// program's allocator may not be ready, so the sets form a linked list.
    earlier: OnceLock<&'static Self>,
}

static LATEST: Mutex<Option<&'static Embedded>> = Mutex::new(None);

impl Embedded {
    /// A set that is not registered yet.
    pub const fn new(entries: &'static [Entry]) -> Self {
        Self { entries, earlier: OnceLock::new() }
    }

    /// Makes the set known to [`check`](crate::check). It must be called only once.
    pub fn register(&'static self) {
        let mut latest = LATEST.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(earlier) = latest.replace(self) {
            self.earlier.get_or_init(|| earlier);
        }
    }
}

/// The name and code of each kernel that has any code.
pub(crate) fn kernels() -> Vec<(&'static str, Vec<Code>)> {
    let latest = *LATEST.lock().unwrap_or_else(PoisonError::into_inner);
    let sets = std::iter::successors(latest, |set| set.earlier.get().copied());
    let kernels = sets.flat_map(|set| set.entries.chunk_by(|a, b| a.0 == b.0));
    let codes = |images: &[Entry]| {
        images.iter().flat_map(|image| image.1).filter_map(|name| name.parse().ok()).collect()
    };
    kernels.map(|images| (images[0].0, codes(images))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernels_of_every_crate_are_gathered() {
        static FIRST: Embedded = Embedded::new(&[("a", &["sm_80"]), ("a", &["compute_80"])]);
        static SECOND: Embedded = Embedded::new(&[("a", &["sm_90"])]);
        FIRST.register();
        SECOND.register();
        let counts: Vec<_> = kernels().iter().map(|(name, codes)| (*name, codes.len())).collect();
        assert_eq!(counts, [("a", 1), ("a", 2)]);
    }
}
