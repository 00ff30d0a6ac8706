//! PTX that a program embeds as text, and the label by which machine code is matched to it.

use cuda_platform_core::{Arch, Release};
use memchr::memmem;
use object::read::archive::ArchiveFile;

use super::bytes::{number, text};
use super::elf;

pub const TARGET: &[u8] = b".target";

/// The directives with which all PTX starts.
#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub version: Release,
    pub arch: Arch,
    pub is_for_debugger: bool,
}

impl Header {
    /// That whose `.target` is at `at`.
    pub fn at(bytes: &[u8], at: usize) -> Option<Self> {
        let line = |bytes: &[u8]| {
            let line = bytes.split(|byte| b"\n\0".contains(byte)).next().unwrap_or_default();
            text(line)
        };
        let (before, after) = (&bytes[at.saturating_sub(256)..at], &bytes[at + TARGET.len()..]);
        let before = before.rsplit(|byte| *byte == 0).next()?;
        let target = line(&after[..after.len().min(80)]);
        let words =
            Vec::from_iter(target.split([' ', '\t', '\r', ',']).filter(|it| !it.is_empty()));
        let arch = words.first()?.strip_prefix("sm_")?.parse().ok()?;
        let version = line(&before[memmem::rfind(before, b".version")?..]);
        let version = version.split_whitespace().nth(1)?.parse().ok()?;
        Some(Self { version, arch, is_for_debugger: words.contains(&"debug") })
    }
}

/// The first CUDA that reads this `version` of PTX.
pub fn release_of(version: Release) -> Release {
    let (major, minor) = match (version.major, version.minor) {
        // 12.6 brought no new version.
        (8, minor @ 6..) => (12, minor + 1),
        (6, minor @ 3..) => (10, minor - 3),
        (..=6, _) => (9, 0),
        (major, minor) => (major.saturating_add(4), minor),
    };
    Release::new(major, minor)
}

/// A whole text of PTX, as the driver would be given it.
#[derive(Clone, Copy, Debug)]
pub struct Text<'a> {
    pub bytes: &'a [u8],
    pub header: Header,
    target_at: usize,
}

impl<'a> Text<'a> {
    /// Those in `data`, each of which ends where `data` does, or at a NUL.
    pub fn all_in(data: &'a [u8]) -> impl Iterator<Item = Self> {
        let mut end = 0;
        memmem::find_iter(data, TARGET).filter_map(move |at| {
            let header = Header::at(data, at).filter(|_| at >= end)?;
            let start = memchr::memrchr(0, &data[..at]).map_or(0, |nul| nul + 1);
            end = memchr::memchr(0, &data[at..]).map_or(data.len(), |nul| at + nul);
            Some(Self { bytes: &data[start..end], header, target_at: at - start })
        })
    }

    /// Those in an object or an archive. The compiler gives each constant a section of its own, which
    /// is all that shows where a Rust string ends.
    pub fn all_in_input(bytes: &'a [u8]) -> Vec<Self> {
        let objects = match ArchiveFile::parse(bytes) {
            Ok(archive) => archive.members().filter_map(|it| it.ok()?.data(bytes).ok()).collect(),
            Err(_) => vec![bytes],
        };
        let sections = objects.into_iter().flat_map(elf::data_of);
        sections.filter(|data| data.len() > 32).flat_map(Self::all_in).collect()
    }

    pub fn label(&self) -> Label {
        Label { hash: hash(self.bytes), length: self.bytes.len(), target_at: self.target_at }
    }
}

/// What stands before the fatbin that was assembled from a text, and names that text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Label {
    hash: u128,
    length: usize,
    target_at: usize,
}

impl Label {
    const MAGIC: &[u8; 16] = b"cuda-platform-1\0";
    const SIZE: usize = 48;

    /// The bytes of `struct label` in `loaders.c`.
    pub fn to_bytes(self) -> Vec<u8> {
        let sizes = [self.length, self.target_at].map(|size| (size as u64).to_le_bytes());
        [&Self::MAGIC[..], &self.hash.to_le_bytes(), &sizes[0], &sizes[1]].concat()
    }

    /// That which `bytes` end with.
    pub fn at_end_of(bytes: &[u8]) -> Option<Self> {
        let label = bytes.last_chunk::<{ Self::SIZE }>()?.strip_prefix(Self::MAGIC)?;
        let hash = u128::from_le_bytes(*label.first_chunk()?);
        Some(Self { hash, length: number::<8>(label, 16)?, target_at: number::<8>(label, 24)? })
    }

    /// Whether it names the text in `data` whose `.target` is at `at`.
    pub fn names(&self, data: &[u8], at: usize) -> bool {
        let text = || data.get(at.checked_sub(self.target_at)?..)?.get(..self.length);
        text().is_some_and(|text| hash(text) == self.hash)
    }
}

/// As `hash` in `loaders.c`, which must be quick with megabytes and small.
fn hash(text: &[u8]) -> u128 {
    const FACTOR: u128 = 0x2360_ED05_1FC6_5DA4_4385_DF64_9FCC_F645;
    text.chunks(16).fold(FACTOR, |hash, chunk| {
        let mut word = [0; 16];
        word[..chunk.len()].copy_from_slice(chunk);
        let product = (hash ^ u128::from_le_bytes(word)).wrapping_mul(FACTOR);
        (product ^ product >> 64).wrapping_mul(FACTOR)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_found_whole_however_it_was_saved() {
        let saved = "\u{feff}// by hand\r\n.version\t8.7 // new\r\n\r\n  .target sm_90a, debug\r\n";
        let data = format!("other\0{saved}\0.target sm_80\0.version %s\n.target sm_%d");
        let [text] = Vec::from_iter(Text::all_in(data.as_bytes()))[..] else { panic!() };
        assert_eq!(text.bytes, saved.as_bytes());
        let Header { version, arch, is_for_debugger } = text.header;
        assert_eq!(format!("{} {arch} {is_for_debugger}", release_of(version)), "12.8 90a true");
        assert_eq!(Label::at_end_of(&text.label().to_bytes()), Some(text.label()));
    }
}
