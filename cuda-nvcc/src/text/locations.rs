//! Moves the locations in cicc's warnings and host stubs to where the code is now.
//!
//! A cached result serves any text with the same code, so a comment may have moved its lines, and
//! another checkout may name its files differently.

use std::collections::HashMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::bytes;
use super::preprocessed::{Marker, Preprocessed};

/// How a text writes locations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Style {
    /// `a.cu(12): warning`, followed by the line of code.
    Diagnostic,
    /// `# 12 "a.cu"`.
    Marker,
}

/// Ties one location in a text to the lines of code that were there.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Anchor {
    span: Range<usize>,
    /// Indices into [`Preprocessed::places`], each with its indentation.
    lines: Vec<(usize, usize)>,
}

/// The locations in one text.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Anchors {
    style: Style,
    anchors: Vec<Anchor>,
}

type Mention = (Range<usize>, String, u32);

impl Anchors {
    /// Gives `None` if `text` has a location that could not be moved.
    pub fn find(text: &[u8], style: Style, source: &Preprocessed) -> Option<Self> {
        let mentions = match style {
            Style::Diagnostic => in_diagnostics(text)?,
            Style::Marker => in_markers(text)?,
        };
        let mut wanted = vec![HashMap::<u32, Vec<(usize, usize)>>::new(); source.names.len()];
        let file = |name: &String| source.names.iter().position(|known| known == name);
        let files: Vec<usize> = mentions.iter().map(|it| file(&it.1)).collect::<Option<_>>()?;
        for (file, (_, _, line)) in files.iter().zip(&mentions) {
            wanted[*file].insert(*line, Vec::new());
        }
        for (index, place) in source.places.iter().enumerate().take_while(|_| !files.is_empty()) {
            if let Some(lines) = wanted[place.file].get_mut(&place.line) {
                lines.push((index, place.indent));
            }
        }
        let anchors = files.iter().zip(mentions).map(|(file, (span, _, line))| {
            let lines = wanted[*file][&line].clone();
            (!lines.is_empty()).then_some(Anchor { span, lines })
        });
        Some(Self { style, anchors: anchors.collect::<Option<_>>()? })
    }

    /// `text` without the locations, which [`apply`](Self::apply) replaces anyway.
    pub fn cut_from(&mut self, text: &[u8]) -> Vec<u8> {
        let (mut result, mut copied) = (Vec::new(), 0);
        for Anchor { span, .. } in &mut self.anchors {
            result.extend_from_slice(&text[copied.min(span.start)..span.start]);
            copied = span.end;
            *span = result.len()..result.len();
        }
        result.extend_from_slice(&text[copied..]);
        result
    }

    /// `text` as the compiler would write it for `source`, or `None` if that is not certain.
    pub fn apply(&self, text: &[u8], source: &Preprocessed) -> Option<Vec<u8>> {
        let (mut result, mut copied) = (Vec::new(), 0);
        for Anchor { span, lines } in &self.anchors {
            let first = source.places.get(lines.first()?.0)?;
            for (index, indent) in lines {
                let place = source.places.get(*index)?;
                let is_quoted_alike = self.style == Style::Marker || place.indent == *indent;
                if (place.file, place.line) != (first.file, first.line) || !is_quoted_alike {
                    return None;
                }
            }
            let (file, line) = (&source.names[first.file], first.line);
            if file.contains(['"', '\\']) {
                return None;
            }
            result.extend_from_slice(text.get(copied..span.start)?);
            result.extend(match self.style {
                Style::Diagnostic => format!("{file}({line})").into_bytes(),
                Style::Marker => format!("{line} \"{file}\"").into_bytes(),
            });
            copied = span.end;
        }
        result.extend_from_slice(text.get(copied..)?);
        Some(result)
    }
}

fn in_diagnostics(text: &[u8]) -> Option<Vec<Mention>> {
    // Notes such as "instantiation of ... at line 3" leave out the file where it is the same.
    if bytes::find_all(text, b"line ").any(|at| bytes::number(&text[at + 5..]).is_some()) {
        return None;
    }
    let mut mentions = Vec::new();
    for (start, line) in bytes::lines(text) {
        for open in bytes::find_all(line, b"(") {
            if let Some((number, rest)) = bytes::number(&line[open + 1..])
                && rest.starts_with(b"):")
            {
                let span = start..start + line.len() - rest.len() + 1;
                mentions.push((span, str::from_utf8(&line[..open]).ok()?.to_owned(), number));
            }
        }
    }
    Some(mentions)
}

fn in_markers(text: &[u8]) -> Option<Vec<Mention>> {
    let mut mentions = Vec::new();
    for (start, line) in bytes::lines(text) {
        let Some(rest) = line.strip_prefix(b"# ").or_else(|| line.strip_prefix(b"#line ")) else {
            continue;
        };
        let marker = Marker::parse(line)?;
        if !marker.name.ends_with(b".stub.c") {
            let end = start + line.len();
            let span = end - rest.len()..end - marker.flags.len();
            mentions.push((span, marker.file()?.into_owned(), marker.line));
        }
    }
    Some(mentions)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn source(file: &str, line: u32, indent: usize) -> Preprocessed {
        let text =
            format!("# {line} \"{file}\"\nvoid f() {{\n{}int idle;\n}}\n", " ".repeat(indent));
        Preprocessed::read(&mut text.into_bytes(), file, &Default::default()).unwrap()
    }

    #[test]
    fn locations_follow_the_code() {
        let mut rng = fastrand::Rng::with_seed(5);
        let mut place = || (["a.cu", "/x y/a.cu", "f(x)/é.h"][rng.usize(..3)], rng.u32(1..2000));
        let texts = |(file, line): (&str, u32)| {
            let warning = format!("{file}({}): warning: idle\n  int idle;\n", line + 1);
            let stub = format!("# {line} \"{file}\"\nvoid f();\n# 1 \"a.cudafe1.stub.c\"\n");
            [(Style::Diagnostic, warning), (Style::Marker, stub)]
        };
        for _ in 0..1000 {
            let (old, new) = (place(), place());
            for ((style, before), (_, after)) in texts(old).into_iter().zip(texts(new)) {
                let anchors = Anchors::find(before.as_bytes(), style, &source(old.0, old.1, 2));
                let moved = anchors.unwrap().apply(before.as_bytes(), &source(new.0, new.1, 2));
                assert_eq!(String::from_utf8(moved.unwrap()).unwrap(), after);
            }
        }
    }

    #[test]
    fn what_cannot_be_moved_is_refused() {
        let old = source("a.cu", 1, 2);
        let find = |text: &str| Anchors::find(text.as_bytes(), Style::Diagnostic, &old);
        assert!(find("a.cu(2): warning\n   instantiation of \"f\" at line 3\n").is_none());
        assert!(find("a.cu(2): warning\n(3): here\n").is_none());
        assert!(find("a.cu(9): warning\n").is_none());
        let quoting = "a.cu(2): warning\n";
        assert!(find(quoting).unwrap().apply(quoting.as_bytes(), &source("a.cu", 1, 4)).is_none());
    }
}
