//! The payload of an entry: parts that each start with their length.

pub fn encode<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for part in parts {
        bytes.extend_from_slice(&(part.len() as u64).to_le_bytes());
        bytes.extend_from_slice(part);
    }
    bytes
}

pub fn decode(mut rest: &[u8]) -> Option<Vec<&[u8]>> {
    let mut parts = Vec::new();
    while let Some((length, tail)) = rest.split_first_chunk() {
        let (part, tail) = tail.split_at_checked(u64::from_le_bytes(*length).try_into().ok()?)?;
        parts.push(part);
        rest = tail;
    }
    Some(parts)
}
