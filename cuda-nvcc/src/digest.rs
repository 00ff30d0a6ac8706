//! BLAKE3 digests. Its assembly keeps it fast in a build script, which is not optimised.

use serde::{Deserialize, Serialize};

/// A digest, as hexadecimal text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Digest(String);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        blake3::hash(bytes).into()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<blake3::Hash> for Digest {
    fn from(hash: blake3::Hash) -> Self {
        Self(hash.to_hex().to_string())
    }
}

impl AsRef<[u8]> for Digest {
    fn as_ref(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

/// Makes the digest of a list of values. Each is framed, so `["ab", "c"]` and `["a", "bc"]` differ.
#[derive(Clone, Debug)]
pub struct Key(Vec<u8>);

impl Key {
    /// `purpose` keeps keys of different kinds apart.
    pub fn new(purpose: &str) -> Self {
        let mut key = Self(Vec::new());
        key.add(purpose);
        key
    }

    pub fn add(&mut self, value: impl AsRef<[u8]>) -> &mut Self {
        self.0.extend_from_slice(&(value.as_ref().len() as u64).to_le_bytes());
        self.0.extend_from_slice(value.as_ref());
        self
    }

    /// Adds a list, framed as a whole.
    pub fn add_all(&mut self, values: impl IntoIterator<Item = impl AsRef<[u8]>>) -> &mut Self {
        for value in values {
            self.add(value);
        }
        self.0.extend_from_slice(&u64::MAX.to_le_bytes());
        self
    }

    pub fn finish(&self) -> Digest {
        Digest::of(&self.0)
    }
}
