//! Replaces the file names in preprocessed text by aliases that are the same in every checkout.

use std::collections::HashMap;

use super::bytes;
use super::preprocessed::{Preprocessed, with_markers};

pub struct Aliases<'a> {
    names: &'a [String],
    /// An alias is this and an index. It has the code's digest, so the code cannot contain it.
    prefix: String,
}

impl<'a> Aliases<'a> {
    pub fn of(text: &'a Preprocessed) -> Self {
        Self { names: &text.names, prefix: format!("file-{}-", &text.code.as_str()[..16]) }
    }

    /// The preprocessed `text` with aliases in its line markers.
    pub fn hide(&self, text: &[u8]) -> Vec<u8> {
        let indices: HashMap<&str, usize> =
            self.names.iter().map(String::as_str).zip(0..).collect();
        with_markers(text, |marker, _| {
            let index = indices.get(&*marker.file()?)?;
            let head = format!("# {} \"{}{index}\"", marker.line, self.prefix);
            Some([head.as_bytes(), marker.flags].concat())
        })
    }

    /// A tool's output with the real names.
    pub fn show(&self, text: &[u8]) -> Vec<u8> {
        let (mut result, mut copied) = (Vec::with_capacity(text.len()), 0);
        for at in bytes::find_all(text, self.prefix.as_bytes()) {
            if let Some((index, rest)) = bytes::number(&text[at + self.prefix.len()..])
                && let Some(name) = self.names.get(index as usize)
            {
                result.extend_from_slice(&text[copied..at]);
                result.extend_from_slice(name.as_bytes());
                copied = text.len() - rest.len();
            }
        }
        result.extend_from_slice(&text[copied..]);
        result
    }
}
