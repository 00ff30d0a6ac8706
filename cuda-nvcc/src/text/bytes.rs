//! Searching megabytes of text.
//!
//! A build script runs this crate unoptimised, where a loop over bytes in Rust, the `memchr`
//! crate's included, is some fifty times slower than the C library's.

/// The offset of the first `needle` in `text`.
#[cfg(unix)]
pub fn find(text: &[u8], needle: &[u8]) -> Option<usize> {
    let start = text.as_ptr();
    // SAFETY: each pointer and length is that of a live slice, which memmem only reads.
    let found =
        unsafe { libc::memmem(start.cast(), text.len(), needle.as_ptr().cast(), needle.len()) };
    if found.is_null() { None } else { Some(found as usize - start as usize) }
}

#[cfg(not(unix))]
pub fn find(text: &[u8], needle: &[u8]) -> Option<usize> {
    text.windows(needle.len()).position(|window| window == needle)
}

pub fn contains(text: &[u8], needle: impl AsRef<[u8]>) -> bool {
    find(text, needle.as_ref()).is_some()
}

/// The offsets of every `needle`, which must not be empty. Matches do not overlap.
pub fn find_all<'a>(text: &'a [u8], needle: &'a [u8]) -> impl Iterator<Item = usize> + 'a {
    let mut from = 0;
    std::iter::from_fn(move || {
        let at = from + find(&text[from..], needle)?;
        from = at + needle.len();
        Some(at)
    })
}

pub fn replace(text: &[u8], old: impl AsRef<[u8]>, new: impl AsRef<[u8]>) -> Vec<u8> {
    let (mut result, mut copied) = (Vec::with_capacity(text.len()), 0);
    for at in find_all(text, old.as_ref()) {
        result.extend_from_slice(&text[copied..at]);
        result.extend_from_slice(new.as_ref());
        copied = at + old.as_ref().len();
    }
    result.extend_from_slice(&text[copied..]);
    result
}

/// The offset of the line break that follows `from`, or the length of the text.
pub fn line_end(text: &[u8], from: usize) -> usize {
    match find(&text[from..], b"\n") {
        Some(length) => from + length,
        None => text.len(),
    }
}

/// Each line's offset and text, without its line break.
pub fn lines(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let mut next = 0;
    std::iter::from_fn(move || {
        if next >= text.len() {
            return None;
        }
        let (start, end) = (next, line_end(text, next));
        next = end + 1;
        Some((start, &text[start..end]))
    })
}

/// The decimal number that `text` starts with, and the rest.
pub fn number(text: &[u8]) -> Option<(u32, &[u8])> {
    let (mut value, mut rest) = (0_u32, text);
    while let [digit @ b'0'..=b'9', tail @ ..] = rest {
        value = value.checked_mul(10)?.checked_add(u32::from(digit - b'0'))?;
        rest = tail;
    }
    (rest.len() < text.len()).then_some((value, rest))
}
