//! The preprocessor's output: its code apart from the layout, and the files that went into it.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::bytes;
use super::movable::MovableDirs;
use crate::digest::Digest;

/// Through these builtins the compiler, and not the preprocessor, puts locations into the code.
const LOCATION_BUILTINS: [&str; 4] = ["LINE", "FILE", "COLUMN", "source_location"];
const BUILTIN: &[u8] = b"__builtin_";

/// Where a line of code came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// An index into [`Preprocessed::names`].
    pub file: usize,
    pub line: u32,
    pub indent: usize,
}

/// A file that the preprocessor entered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    pub path: String,
    pub is_system: bool,
}

/// An `#include` that the preprocessor carried out, as its option `-dI` reports it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Include {
    pub name: String,
    /// For a name in quotes, the file beside which the search starts.
    pub beside: Option<String>,
    /// Whether the source itself has it, so that a precompiled header may stand in for it.
    pub is_in_source: bool,
}

#[derive(Debug)]
pub struct Preprocessed {
    /// Covers the whole text.
    pub exact: Digest,
    /// Covers the code, but not file names, line numbers, blank lines or indentation.
    pub code: Digest,
    /// The same two, wherever the [movable directories](MovableDirs) are.
    pub movable_exact: Digest,
    pub movable_code: Digest,
    /// The file names of the line markers.
    pub names: Vec<String>,
    /// The place of each line of code. Two texts with the same `code` have the same lines.
    pub places: Vec<Place>,
    /// In the order in which they were entered, with repeats.
    pub headers: Vec<Header>,
    pub includes: BTreeSet<Include>,
    /// Whether the code can observe its own locations.
    pub sees_locations: bool,
    /// The bytes of code from each of `names`, not counting system headers.
    pub code_bytes: Vec<usize>,
    pub has_assembler_include: bool,
}

/// A line such as `# 12 "a.h" 1 3`.
pub struct Marker<'a> {
    pub line: u32,
    /// As it is written, with escapes.
    pub name: &'a [u8],
    pub flags: &'a [u8],
}

impl<'a> Marker<'a> {
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        let rest = text.strip_prefix(b"# ").or_else(|| text.strip_prefix(b"#line "))?;
        let (line, rest) = bytes::number(rest)?;
        let rest = rest.strip_prefix(b" \"")?;
        let end = rest.iter().rposition(|byte| *byte == b'"')?;
        Some(Self { line, name: &rest[..end], flags: &rest[end + 1..] })
    }

    /// The file's name, unless it is not UTF-8.
    pub fn file(&self) -> Option<Cow<'a, str>> {
        if !self.name.contains(&b'\\') {
            return str::from_utf8(self.name).ok().map(Cow::Borrowed);
        }
        let (mut name, mut rest) = (Vec::new(), self.name);
        loop {
            let (byte, tail) = match rest {
                [] => return String::from_utf8(name).ok().map(Cow::Owned),
                [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', tail @ ..] => {
                    ((a - b'0') * 64 + (b - b'0') * 8 + (c - b'0'), tail)
                }
                [b'\\', b'n', tail @ ..] => (b'\n', tail),
                [b'\\', b't', tail @ ..] => (b'\t', tail),
                [b'\\', byte, tail @ ..] | [byte, tail @ ..] => (*byte, tail),
            };
            name.push(byte);
            rest = tail;
        }
    }
}

/// Tells which lines lie inside a raw string literal, where every byte counts.
pub struct RawStrings(Vec<Range<usize>>);

impl RawStrings {
    /// Takes each `R"delimiter(` for the start of one. A false start only makes more text count.
    pub fn of(text: &[u8]) -> Self {
        const LONGEST_DELIMITER: usize = 16;
        let extent = |at: usize| {
            let rest = &text[at + 2..];
            let open = rest.iter().take(LONGEST_DELIMITER + 1).position(|byte| *byte == b'(')?;
            let delimiter = &rest[..open];
            if delimiter.iter().any(|byte| byte.is_ascii_whitespace() || b")\\".contains(byte)) {
                return None;
            }
            Some(at..at + 2 + bytes::find(rest, &[b")", delimiter, b"\""].concat())? + 1)
        };
        let extents = bytes::find_all(text, b"R\"").filter_map(extent);
        Self(extents.filter(|range| text[range.clone()].contains(&b'\n')).collect())
    }

    pub fn cover(&self, offset: usize) -> bool {
        !self.0.is_empty() && self.0.iter().any(|range| range.contains(&offset))
    }
}

/// The preprocessed `text` with other line markers. `rewrite` is given each, parsed and as it is
/// written, and gives `None` to keep it.
pub fn with_markers(
    text: &[u8],
    rewrite: impl Fn(Marker<'_>, &[u8]) -> Option<Vec<u8>>,
) -> Vec<u8> {
    let raw = RawStrings::of(text);
    let mut result = Vec::with_capacity(text.len());
    for (start, line) in bytes::lines(text) {
        if raw.cover(start) {
            result.extend_from_slice(line);
        } else if let Some(marker) = Marker::parse(line).and_then(|it| rewrite(it, line)) {
            result.extend(marker);
        } else if !line.trim_ascii_start().is_empty() {
            // Not the blank lines: a blanked `#include` is as long as the path that it had.
            result.extend_from_slice(line);
        }
        result.push(b'\n');
    }
    result
}

#[derive(Default)]
struct Reader {
    code: Vec<u8>,
    names: Vec<String>,
    indices: HashMap<String, usize>,
    code_bytes: Vec<usize>,
    places: Vec<Place>,
    headers: Vec<Header>,
    includes: BTreeSet<Include>,
    /// The files that are open. `#line` changes the name in the markers, but not these.
    stack: Vec<usize>,
    file: usize,
    line: u32,
    in_system_header: bool,
    last_code_was_system: bool,
}

impl Reader {
    fn index(&mut self, name: &str) -> usize {
        if let Some(index) = self.indices.get(name) {
            return *index;
        }
        self.indices.insert(name.to_owned(), self.names.len());
        self.names.push(name.to_owned());
        self.code_bytes.push(0);
        self.names.len() - 1
    }

    fn marker(&mut self, marker: &Marker<'_>) -> Option<()> {
        if marker.name != self.names[self.file].as_bytes() || marker.name.contains(&b'\\') {
            self.file = self.index(&marker.file()?);
        }
        self.line = marker.line;
        self.in_system_header = marker.flags.contains(&b'3');
        if marker.flags.starts_with(b" 1") {
            self.stack.push(self.file);
            let path = &self.names[self.file];
            // clang enters these as if they were files.
            if !["<built-in>", "<command line>"].contains(&path.as_str()) {
                self.headers.push(Header { path: path.clone(), is_system: self.in_system_header });
            }
        } else if marker.flags.starts_with(b" 2") {
            self.stack.pop();
        }
        Some(())
    }

    fn include(&mut self, directive: &[u8]) -> Option<()> {
        let open = directive.iter().position(|byte| b"<\"".contains(byte))?;
        let (is_quoted, rest) = (directive[open] == b'"', &directive[open + 1..]);
        let close = bytes::find(rest, if is_quoted { b"\"" } else { b">" })?;
        let includer = &self.names[self.stack.last().copied().unwrap_or(0)];
        self.includes.insert(Include {
            name: str::from_utf8(&rest[..close]).ok()?.to_owned(),
            beside: is_quoted.then(|| includer.clone()),
            is_in_source: self.stack.is_empty(),
        });
        Some(())
    }

    fn code(&mut self, code: &[u8], indent: usize) {
        // Compilers are more lenient in system headers, so that is part of the code.
        if self.in_system_header != self.last_code_was_system {
            self.last_code_was_system = self.in_system_header;
            self.code.push(0);
        }
        self.code.extend_from_slice(code);
        self.code.push(b'\n');
        self.places.push(Place { file: self.file, line: self.line, indent });
        if !self.in_system_header {
            self.code_bytes[self.file] += code.len();
        }
    }
}

impl Preprocessed {
    /// Reads the output for `source`, and blanks the lines that `-dI` added to it. Gives `None` if
    /// a file's name is not UTF-8.
    pub fn read(text: &mut [u8], source: &str, movable: &MovableDirs) -> Option<Self> {
        let raw = RawStrings::of(text);
        let mut reader = Reader { code: Vec::with_capacity(text.len()), ..Reader::default() };
        reader.index(source);
        let mut start = 0;
        while start < text.len() {
            let end = bytes::line_end(text, start);
            let line = &text[start..end];
            if raw.cover(start) || raw.cover(end) {
                reader.code(line, 0);
            } else if let [b'#', ..] = line
                && let Some(marker) = Marker::parse(line)
            {
                reader.marker(&marker)?;
                start = end + 1;
                continue;
            } else if let [b'#', b'i', rest @ ..] = line
                && (rest.starts_with(b"nclude") || rest.starts_with(b"mport"))
            {
                reader.include(line)?;
                text[start..end].fill(b' ');
            } else if !line.is_empty() {
                let code = line.trim_ascii_start();
                if !code.is_empty() {
                    reader.code(code.trim_ascii_end(), line.len() - code.len());
                }
            }
            reader.line = reader.line.wrapping_add(1);
            start = end + 1;
        }
        let Reader { code, names, places, headers, includes, code_bytes, .. } = reader;
        let is_location = |at: usize| {
            LOCATION_BUILTINS
                .iter()
                .any(|name| code[at + BUILTIN.len()..].starts_with(name.as_bytes()))
        };
        let sees_locations = bytes::find_all(&code, BUILTIN).any(is_location);
        let (exact, real_code) = (Digest::of(text), Digest::of(&code));
        let (movable_exact, movable_code) = if movable.is_empty() {
            (exact.clone(), real_code.clone())
        } else {
            (Digest::of(&movable.hide(text)), Digest::of(&movable.hide_in_reports(&code)))
        };
        Some(Self {
            exact,
            code: real_code,
            movable_exact,
            movable_code,
            sees_locations,
            has_assembler_include: [".incbin", ".include"]
                .iter()
                .any(|it| bytes::contains(&code, it)),
            names,
            places,
            headers,
            includes,
            code_bytes,
        })
    }
}

#[cfg(test)]
mod tests;
