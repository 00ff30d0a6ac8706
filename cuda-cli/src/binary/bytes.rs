//! Numbers, ranges and names in a file that may be damaged.

use std::ops::Range;

/// The little-endian number of `N` bytes at `offset`.
pub fn number<const N: usize>(bytes: &[u8], offset: usize) -> Option<usize> {
    let mut padded = [0; 8];
    padded[..N].copy_from_slice(bytes.get(offset..)?.get(..N)?);
    u64::from_le_bytes(padded).try_into().ok()
}

pub fn range((start, size): (u64, u64)) -> Range<usize> {
    let number = |value| usize::try_from(value).unwrap_or(usize::MAX);
    number(start)..number(start.saturating_add(size))
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
