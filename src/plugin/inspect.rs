//! Reads a plugin's header from its file.
//!
//! Loading a library runs its code, and loading a truncated one kills the process. So a file is
//! loaded only after its header shows that it is complete and is a plugin that the program wants.

use std::fs::File;
use std::path::Path;

use object::{Object, ObjectSegment, ReadCache, ReadRef};

use super::abi::{HEADER_SYMBOL, Header, VERSION};

/// The header in the file at `path`, or why it has none that we can use.
pub(super) fn header(path: &Path) -> Result<Header, String> {
    let unreadable = |error| format!("it cannot be read: {error}");
    // Opening a pipe would wait for ever.
    let metadata = path.metadata().map_err(unreadable)?;
    if !metadata.is_file() {
        return Err("it is not a file".to_owned());
    }
    let data = ReadCache::new(File::open(path).map_err(unreadable)?);
    let broken = |error| format!("it is damaged, or not a library for this system ({error})");
    let file = object::File::parse(&data).map_err(broken)?;
    let mut extents = file.segments().map(|segment| segment.file_range());
    if extents.any(|(start, size)| start.saturating_add(size) > metadata.len()) {
        return Err("it is truncated".to_owned());
    }
    let exports = file.exports().map_err(broken)?;
    // macOS starts each name with an underscore.
    let is_header =
        |name: &[u8]| name.strip_prefix(b"_").unwrap_or(name) == HEADER_SYMBOL.to_bytes();
    let address =
        exports.iter().find(|export| is_header(export.name())).map(|export| export.address());
    let address = address.ok_or("it is not a plugin: it does not call `export_backend!`")?;
    let offset = file.segments().find_map(|segment| {
        let (start, size) = segment.file_range();
        address
            .checked_sub(segment.address())
            .filter(|within| *within < size)
            .map(|within| start + within)
    });
    let version = read(&data, offset).map(|bytes| u32::from_ne_bytes(*bytes))?;
    if version != VERSION {
        return Err(format!(
            "it has plugin ABI {version} and this program has {VERSION}; build both with the same \
             cuda-platform"
        ));
    }
    read(&data, offset).map(Header::from_bytes)
}

fn read<const N: usize>(data: &ReadCache<File>, offset: Option<u64>) -> Result<&[u8; N], String> {
    let bytes = offset.and_then(|offset| data.read_bytes_at(offset, N as u64).ok());
    bytes.and_then(<[u8]>::first_chunk).ok_or_else(|| "its header is damaged".to_owned())
}
