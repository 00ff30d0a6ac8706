//! The file that `cache export` writes and `cache import` reads.
//!
//! It is gzip, of a line that names the format, a line of JSON, and then each entry: 64 digits of its
//! key, its length in 8 bytes, and its payload.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use cuda_platform_nvcc::Cache;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};

use crate::project::exact::Exact;

const FORMAT: &str = "cuda-platform-pack-1\n";
const LONGEST_HEADER: u64 = 64 << 10;

#[derive(Serialize, Deserialize)]
pub struct PackHeader {
    pub made_with: Exact,
    pub entries: usize,
}

pub fn write(
    file: &mut File,
    header: &PackHeader,
    entries: impl Iterator<Item = io::Result<(String, Vec<u8>)>>,
) -> io::Result<()> {
    let mut pack = GzEncoder::new(io::BufWriter::new(file), Compression::default());
    writeln!(pack, "{FORMAT}{}", serde_json::to_string(header)?)?;
    for entry in entries {
        let (key, payload) = entry?;
        let parts = [key.as_bytes(), &(payload.len() as u64).to_le_bytes(), &payload];
        parts.iter().try_for_each(|part| pack.write_all(part))?;
    }
    pack.finish()?.flush()
}

pub struct OpenPack {
    pub header: PackHeader,
    rest: BufReader<GzDecoder<File>>,
}

impl OpenPack {
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut rest = BufReader::new(GzDecoder::new(File::open(path)?));
        let mut line = || {
            let mut text = String::new();
            rest.by_ref().take(LONGEST_HEADER).read_line(&mut text).map(|_| text)
        };
        if !line().is_ok_and(|first| first == FORMAT) {
            return Err(io::Error::other("it is no pack, or one of a later release"));
        }
        let header = serde_json::from_str(&line()?)?;
        Ok(Self { header, rest })
    }

    /// Gives each entry to `take`. It fails with `FileTooLarge` once they have over `limit` bytes.
    pub fn for_each(
        mut self,
        limit: u64,
        mut take: impl FnMut(&str, &[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut room = limit;
        for _ in 0..self.header.entries {
            let (mut key, mut length, mut payload) = ([0; 64], [0; 8], Vec::new());
            self.rest.read_exact(&mut key)?;
            self.rest.read_exact(&mut length)?;
            let length = u64::from_le_bytes(length);
            room = room
                .checked_sub(length.saturating_add(key.len() as u64))
                .ok_or(io::ErrorKind::FileTooLarge)?;
            self.rest.by_ref().take(length).read_to_end(&mut payload)?;
            let key = String::from_utf8_lossy(&key);
            if payload.len() as u64 != length || !Cache::is_result(&key, &payload) {
                return Err(io::Error::other("an entry is damaged"));
            }
            take(&key, &payload)?;
        }
        // gzip's checksum is read at the end.
        if self.rest.fill_buf()?.is_empty() {
            Ok(())
        } else {
            Err(io::Error::other("it goes on past its end"))
        }
    }
}
