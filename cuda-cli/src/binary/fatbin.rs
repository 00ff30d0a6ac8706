//! The headers of fatbins and cubins. NVIDIA documents neither, so a test compares with cuobjdump.

use std::io::Read;

use cuda_platform_core::{Arch, Capability, Code, Release, Suffix};
use memchr::memmem;

use super::bytes::number;
use super::ptx;

/// With the only version that there is.
pub const MAGIC: [u8; 6] = [0x50, 0xED, 0x55, 0xBA, 1, 0];

/// A 64-bit, little-endian ELF file.
pub const CUBIN_MAGIC: &[u8] = b"\x7fELF\x02\x01";
const CUDA_MACHINE: usize = 190;

/// The flags of an entry.
const LZ4: usize = 0x2000;
const ZSTD: usize = 0x8000;
const SPECIFIC: usize = 0x10_0000;
const FAMILY: usize = 0x20_0000;

/// The first driver that unpacks zstd.
const ZSTD_DRIVER: Release = Release::new(12, 4);
const LARGEST_UNPACKED: usize = 256 << 20;

pub struct Fatbin<'a> {
    pub size: usize,
    /// Its cubins and its PTX. The driver loads nothing else.
    pub entries: Vec<Member<'a>>,
}

pub struct Member<'a> {
    pub code: Code,
    /// That of the PTX, or of the cubin's format.
    pub version: Release,
    flags: usize,
    payload: &'a [u8],
    unpacked_size: usize,
}

impl<'a> Fatbin<'a> {
    /// The one that `bytes` start with, if it is whole.
    pub fn at(bytes: &'a [u8]) -> Option<Self> {
        let (header, size) = (number::<2>(bytes, 6)?, number::<8>(bytes, 8)?);
        let (mut rest, mut entries) = (bytes.get(header..)?.get(..size)?, Vec::new());
        while !rest.is_empty() {
            let header = number::<4>(rest, 4).filter(|size| *size >= 48)?;
            let (entry, after) =
                rest.split_at_checked(header.checked_add(number::<8>(rest, 8)?)?)?;
            entries.extend(Member::parse(entry, header));
            rest = after;
        }
        (header >= 16).then_some(Self { size: header + size, entries })
    }
}

impl<'a> Member<'a> {
    fn parse(bytes: &'a [u8], header: usize) -> Option<Self> {
        let flags = number::<8>(bytes, 40)?;
        let suffixes = [(SPECIFIC, Suffix::Specific), (FAMILY, Suffix::Family)];
        let suffix = suffixes.into_iter().find(|it| flags & it.0 != 0).map(|it| it.1);
        let small = |at| u32::try_from(number::<2>(bytes, at)?).ok();
        let arch = Arch { capability: Capability::from_sm(small(28)?), suffix };
        let code = match small(0)? {
            1 => Code::Ptx(arch),
            2 => Code::Cubin(arch),
            _ => return None,
        };
        let payload = &bytes[header..];
        let packed = payload.get(..number::<4>(bytes, 16)?).filter(|it| !it.is_empty());
        Some(Self {
            code,
            version: Release::new(small(26)?, small(24)?),
            flags,
            payload: packed.unwrap_or(payload),
            unpacked_size: number::<8>(bytes, 56).unwrap_or(0),
        })
    }

    /// The oldest driver that loads it, as far as its header tells.
    pub fn driver(&self) -> Option<Release> {
        let for_ptx = (!self.code.is_cubin()).then(|| ptx::release_of(self.version));
        for_ptx.max((self.flags & ZSTD != 0).then_some(ZSTD_DRIVER))
    }

    /// Whether it is a cubin with no function, as nvcc adds to each program that it links.
    pub fn is_empty(&self) -> bool {
        let is_small = self.unpacked_size.max(self.payload.len()) < 4096;
        is_small && self.cubin().is_some_and(|cubin| !cubin.has_functions)
    }

    /// The cubin in it, which this unpacks.
    pub fn cubin(&self) -> Option<Cubin> {
        let size = Some(self.unpacked_size).filter(|size| *size <= LARGEST_UNPACKED)?;
        let mut cubin = Vec::new();
        if self.flags & ZSTD != 0 {
            let decoder = ruzstd::decoding::StreamingDecoder::new(self.payload).ok()?;
            decoder.take(size as u64).read_to_end(&mut cubin).ok()?;
        } else if self.flags & LZ4 != 0 {
            cubin = lz4_flex::block::decompress(self.payload, size).ok()?;
        }
        cubin_at(if cubin.is_empty() { self.payload } else { &cubin })
    }
}

pub struct Cubin {
    pub size: usize,
    pub arch: Arch,
    has_functions: bool,
    /// The first of its toolkit's major release, since machine code runs on any of them.
    pub driver: Option<Release>,
}

pub fn is_cubin(bytes: &[u8]) -> bool {
    bytes.starts_with(CUBIN_MAGIC) && number::<2>(bytes, 18) == Some(CUDA_MACHINE)
}

/// The cubin that `bytes` start with, if it is whole. The offsets are those of `Elf64_Ehdr`.
pub fn cubin_at(bytes: &[u8]) -> Option<Cubin> {
    let end = |table, count, size: usize| {
        number::<8>(bytes, table)?.checked_add(number::<2>(bytes, count)? * size)
    };
    let size = end(32, 56, 56)?.max(end(40, 60, 64)?).max(64);
    let bytes = bytes.get(..size).filter(|bytes| is_cubin(bytes))?;
    let flags = u32::try_from(number::<4>(bytes, 48)?).ok()?;
    let word_after = |start: &[u8]| {
        let rest = &bytes[memmem::find(bytes, start)? + start.len()..];
        str::from_utf8(rest.split(|byte| !byte.is_ascii_alphanumeric()).next()?).ok()
    };
    // From version 8 of the format on, a note has the options of ptxas.
    let (arch, major) = if bytes[8] >= 8 {
        let capability = Capability::from_sm(flags >> 8 & 0xff);
        let named = word_after(b"-arch sm_").and_then(|it| it.parse::<Arch>().ok());
        let major = word_after(b"tools, release ").and_then(|it| it.parse().ok());
        (Arch { capability, suffix: named.and_then(|it| it.suffix) }, major)
    } else {
        let suffix = (flags & 0x800 != 0).then_some(Suffix::Specific);
        let major = u32::try_from(number::<4>(bytes, 20)? / 10).ok();
        (Arch { capability: Capability::from_sm(flags & 0xff), suffix }, major)
    };
    let driver = major.filter(|major| (1..100).contains(major)).map(|major| Release::new(major, 0));
    Some(Cubin { size, arch, has_functions: memmem::find(bytes, b".text.").is_some(), driver })
}
