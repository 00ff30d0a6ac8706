//! Checks that an image is whole before the driver sees it.
//!
//! `cuModuleLoadData` takes a pointer and no length. It reads as far as the image's own headers
//! say, or for PTX up to a NUL, so an image that was cut short would be read past its end.

use std::fmt;

const FATBIN_MAGIC: [u8; 4] = 0xBA55_ED50_u32.to_le_bytes();
/// A 64-bit, little-endian ELF file, which every cubin is.
const CUBIN_MAGIC: &[u8] = b"\x7fELF\x02\x01";
/// The driver reads the headers of a cubin or a fatbin in place.
const ALIGNMENT: usize = 16;

/// Why bytes cannot be given to the driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Defect {
    Truncated,
    Unterminated,
    UnknownFormat,
}

impl fmt::Display for Defect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Truncated => "its image is shorter than its headers say",
            Self::Unterminated => "its PTX does not end in a NUL",
            Self::UnknownFormat => "its image is not a fatbin, a cubin or PTX",
        })
    }
}

/// Calls `load` with an aligned copy of `bytes`, or with `bytes` themselves, if they are whole.
pub fn with_checked<T>(bytes: &[u8], load: impl FnOnce(&[u8]) -> T) -> Result<T, Defect> {
    check(bytes)?;
    if bytes.as_ptr().addr().is_multiple_of(ALIGNMENT) {
        return Ok(load(bytes));
    }
    let mut buffer = vec![0; bytes.len() + ALIGNMENT];
    let start = buffer.as_ptr().addr().wrapping_neg() % ALIGNMENT;
    let copy = &mut buffer[start..][..bytes.len()];
    copy.copy_from_slice(bytes);
    Ok(load(copy))
}

fn check(bytes: &[u8]) -> Result<(), Defect> {
    // The driver also takes formats that hold pointers, and none of those starts with text.
    let is_text = |byte: &u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    if bytes.starts_with(&FATBIN_MAGIC) {
        fatbin_fits(bytes).ok_or(Defect::Truncated)
    } else if bytes.starts_with(CUBIN_MAGIC) {
        cubin_fits(bytes).ok_or(Defect::Truncated)
    } else if !bytes.first_chunk::<4>().is_some_and(|start| start.iter().all(is_text)) {
        Err(Defect::UnknownFormat)
    } else if bytes.ends_with(&[0]) {
        Ok(())
    } else {
        Err(Defect::Unterminated)
    }
}

/// A fatbin is a header, and then entries that each have a header and a payload.
fn fatbin_fits(bytes: &[u8]) -> Option<()> {
    const SHORTEST_ENTRY_HEADER: usize = 64;
    let (header_size, size) = (number::<2>(bytes, 6)?, number::<8>(bytes, 8)?);
    let mut entries = range(bytes, header_size, size)?;
    while !entries.is_empty() {
        let (header_size, size) = (number::<4>(entries, 4)?, number::<8>(entries, 8)?);
        entries = entries.get(header_size.max(SHORTEST_ENTRY_HEADER).checked_add(size)?..)?;
    }
    Some(())
}

/// The offsets are those of `Elf64_Ehdr` and `Elf64_Shdr`.
fn cubin_fits(bytes: &[u8]) -> Option<()> {
    const PROGRAM_HEADER_SIZE: usize = 56;
    const SECTION_HEADER_SIZE: usize = 64;
    let table = |offset, count, size| {
        range(bytes, number::<8>(bytes, offset)?, number::<2>(bytes, count)? * size)
    };
    range(bytes, 0, 64)?;
    table(32, 56, PROGRAM_HEADER_SIZE)?;
    for section in table(40, 60, SECTION_HEADER_SIZE)?.chunks(SECTION_HEADER_SIZE) {
        // These are `SHT_PROGBITS` to `SHT_NOTE`, and `SHT_REL`. Other types, such as NVIDIA's for
        // shared memory, may have a size and no bytes in the file.
        if matches!(number::<4>(section, 4)?, 1..=7 | 9) {
            range(bytes, number::<8>(section, 24)?, number::<8>(section, 32)?)?;
        }
    }
    Some(())
}

fn range(bytes: &[u8], start: usize, length: usize) -> Option<&[u8]> {
    bytes.get(start..)?.get(..length)
}

/// The little-endian number of `N` bytes at `offset`.
fn number<const N: usize>(bytes: &[u8], offset: usize) -> Option<usize> {
    let mut padded = [0; 8];
    padded[..N].copy_from_slice(range(bytes, offset, N)?);
    u64::from_le_bytes(padded).try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_terminated_text_counts_as_ptx() {
        assert_eq!(check(b"// ptx\0"), Ok(()));
        assert_eq!(check(b"// ptx"), Err(Defect::Unterminated));
        // The last is the start of cudart's wrapper, whose next field is a pointer.
        for bytes in [&b""[..], b"\0", b"\xb1CbF\x01\0\0\0"] {
            assert_eq!(check(bytes), Err(Defect::UnknownFormat));
        }
    }

    #[test]
    fn an_image_is_aligned_wherever_it_was() {
        let bytes = b"/////////////////////\0";
        for start in 0..ALIGNMENT {
            let seen = |image: &[u8]| (image.as_ptr().addr() % ALIGNMENT, image.to_vec());
            assert_eq!(with_checked(&bytes[start..], seen), Ok((0, bytes[start..].to_vec())));
        }
    }

    #[test]
    fn what_passes_has_the_length_that_its_header_gives() {
        let mut random = fastrand::Rng::with_seed(10);
        let mut passed = 0;
        for _ in 0..20_000 {
            let byte = |_| if random.u8(..12) == 0 { random.u8(..) } else { 0 };
            let rest: Vec<u8> = (0..150).map(byte).collect();
            let rest = &rest[..random.usize(..150)];
            for (magic, field) in [(&FATBIN_MAGIC[..], 8), (CUBIN_MAGIC, 40)] {
                let bytes = [magic, rest].concat();
                if check(&bytes).is_ok() {
                    passed += 1;
                    assert!(number::<8>(&bytes, field).unwrap() <= bytes.len(), "{bytes:?}");
                }
            }
        }
        assert!(passed > 1000, "{passed}");
    }
}
