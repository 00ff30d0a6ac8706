//! The file of one cache entry.
//!
//! Its lines are the checksum of the head, the head, and then the output's bytes. The head is a
//! record of the output followed by one record for each group of headers, with spaces between.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use super::Inputs;
use super::record::{Reader, Writer};
use crate::kernels::checksum;

const FORMAT: &str = "kernel-1";

/// What a tool made and said.
pub struct Output {
    pub bytes: Vec<u8>,
    pub checksum: String,
    pub warnings: String,
}

pub fn encode(inputs: &[Inputs], output: &Output) -> Vec<u8> {
    let mut record = Writer::new(FORMAT);
    record.put("checksum", [&output.checksum]).put("warnings", [&output.warnings]);
    let head = inputs.iter().fold(record.finish(), |head, group| head + " " + &group.record);
    [format!("{}\n{head}\n", checksum::of(head.as_bytes())).as_bytes(), &output.bytes].concat()
}

/// The output at `path`, if it is whole and `is_current` accepts each group of its headers.
pub fn read(path: &Path, is_current: impl FnMut(&str) -> bool) -> Option<Output> {
    let mut file = BufReader::with_capacity(64 * 1024, File::open(path).ok()?);
    let mut line = || {
        let mut line = String::new();
        file.read_line(&mut line).ok()?;
        line.pop().map(|_| line)
    };
    let (sum, head) = (line()?, line()?);
    let mut records = head.split(' ');
    let record = Reader::new(FORMAT, records.next()?)?;
    if sum != checksum::of(head.as_bytes()) || !records.all(is_current) {
        return None;
    }
    let mut output = Output {
        bytes: Vec::new(),
        checksum: record.one("checksum")?,
        warnings: record.one("warnings")?,
    };
    file.read_to_end(&mut output.bytes).ok()?;
    (checksum::of(&output.bytes) == output.checksum).then_some(output)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_flipped_byte_and_no_cut_goes_unnoticed() {
        let bytes = b"line\nof ptx".to_vec();
        let output = Output {
            checksum: checksum::of(&bytes),
            bytes,
            warnings: "a.cu(1): warning\n  x, y;".to_owned(),
        };
        let whole =
            encode(&[Inputs { record: "headers".to_owned(), identity: String::new() }], &output);
        let dir = tempfile::tempdir().unwrap();
        let read_back = |bytes: &[u8]| {
            std::fs::write(dir.path().join("entry"), bytes).unwrap();
            read(&dir.path().join("entry"), |_| true).map(|output| (output.bytes, output.warnings))
        };
        assert_eq!(read_back(&whole), Some((output.bytes, output.warnings)));
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            assert_eq!((read_back(&flipped), read_back(&whole[..at])), (None, None), "byte {at}");
        }
    }
}
