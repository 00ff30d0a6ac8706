//! The format of an entry: a checksum, then parts that each start with their length.
//!
//! The checksum also covers the key, so an entry under another name counts as damaged.

const CHECKSUM: usize = blake3::OUT_LEN;

fn checksum(key: &str, body: &[u8]) -> blake3::Hash {
    blake3::Hasher::new().update(key.as_bytes()).update(body).finalize()
}

pub fn encode<'a>(key: &str, parts: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut bytes = vec![0; CHECKSUM];
    for part in parts {
        bytes.extend_from_slice(&(part.len() as u64).to_le_bytes());
        bytes.extend_from_slice(part);
    }
    let checksum = checksum(key, &bytes[CHECKSUM..]);
    bytes[..CHECKSUM].copy_from_slice(checksum.as_bytes());
    bytes
}

/// The parts, or `None` if the entry is damaged.
pub fn decode<'a>(key: &str, bytes: &'a [u8]) -> Option<Vec<&'a [u8]>> {
    let (expected, mut rest) = bytes.split_first_chunk::<CHECKSUM>()?;
    if checksum(key, rest) != *expected {
        return None;
    }
    let mut parts = Vec::new();
    while let Some((length, tail)) = rest.split_first_chunk() {
        let (part, tail) = tail.split_at_checked(u64::from_le_bytes(*length).try_into().ok()?)?;
        parts.push(part);
        rest = tail;
    }
    Some(parts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_read_back_and_any_damage_is_seen() {
        let mut rng = fastrand::Rng::with_seed(8);
        for _ in 0..2000 {
            let parts =
                Vec::from_iter((0..rng.usize(..4)).map(|_| vec![rng.u8(..); rng.usize(..40)]));
            let mut bytes = encode("key", parts.iter().map(Vec::as_slice));
            assert_eq!(decode("key", &bytes).unwrap(), parts);
            assert_eq!(decode("other", &bytes), None);
            let at = rng.usize(..bytes.len());
            assert_eq!(decode("key", &bytes[..at]), None);
            bytes[at] ^= rng.u8(1..);
            assert_eq!(decode("key", &bytes), None);
        }
    }
}
