//! The keys and values of a flat TOML file.
//!
//! This is the parser of the `toml` crate without its tree of tables, which settings have no use
//! for and every user would have to compile.

use toml_parser::decoder::{IntegerRadix, ScalarKind};
use toml_parser::parser::{Event, EventKind, RecursionGuard, ValidateWhitespace, parse_document};
use toml_parser::{Expected, ParseError, Source};

/// Deeper brackets are an error, and not a stack overflow.
const MAX_DEPTH: u32 = 16;

#[derive(Debug)]
pub struct Entry {
    /// Where the key starts, in bytes.
    pub offset: usize,
    pub key: String,
    pub shape: Shape,
    /// A number is kept as it was typed, so that `12.10` does not become 12.1.
    pub words: Vec<String>,
}

/// Where a value has several shapes, the last of these counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shape {
    Word,
    List,
    /// A date, a number that is not decimal, or a list in a list.
    Other,
    /// A heading, a dotted key or braces.
    Table,
}

/// The entries in order, or the offset and the message of the first syntax error.
pub fn entries(text: &str) -> Result<Vec<Entry>, (usize, String)> {
    let source = Source::new(text);
    let (mut events, mut error) = (Vec::<Event>::new(), None::<ParseError>);
    parse_document(
        &source.lex().into_vec(),
        &mut RecursionGuard::new(&mut ValidateWhitespace::new(&mut events, source), MAX_DEPTH),
        &mut error,
    );
    let mut entries: Vec<Entry> = Vec::new();
    let (mut line_has_key, mut depth) = (false, 0u32);
    for event in events {
        let Some(raw) = source.get(event) else { continue };
        let mut text = String::new();
        let seen = match event.kind() {
            EventKind::SimpleKey if !line_has_key => {
                line_has_key = true;
                raw.decode_key(&mut text, &mut error);
                let offset = event.span().start();
                entries.push(Entry { offset, key: text, shape: Shape::Word, words: Vec::new() });
                Shape::Word
            }
            EventKind::Scalar => {
                let kind = raw.decode_scalar(&mut text, &mut error);
                if let Some(entry) = entries.last_mut() {
                    entry.words.push(text.trim().to_owned());
                }
                match kind {
                    ScalarKind::Integer(radix) if radix != IntegerRadix::Dec => Shape::Other,
                    ScalarKind::DateTime => Shape::Other,
                    _ => Shape::Word,
                }
            }
            EventKind::ArrayOpen => {
                depth += 1;
                if depth == 1 { Shape::List } else { Shape::Other }
            }
            EventKind::ArrayClose => {
                depth = depth.saturating_sub(1);
                continue;
            }
            EventKind::KeySep
            | EventKind::InlineTableOpen
            | EventKind::StdTableClose
            | EventKind::ArrayTableClose => Shape::Table,
            EventKind::Newline if depth == 0 => {
                line_has_key = false;
                continue;
            }
            _ => continue,
        };
        if let Some(entry) = entries.last_mut() {
            entry.shape = entry.shape.max(seen);
        }
    }
    error.map_or(Ok(entries), |error| {
        Err((error.unexpected().map_or(0, |span| span.start()), message(&error)))
    })
}

fn message(error: &ParseError) -> String {
    let mut message = error.description().to_owned();
    for (index, expected) in error.expected().unwrap_or_default().iter().enumerate() {
        message += if index == 0 { ", expected " } else { " or " };
        match expected {
            Expected::Literal("\n") => message += "a new line",
            Expected::Literal(literal) => message += &format!("`{literal}`"),
            Expected::Description(description) => message += description,
            _ => message += "something else",
        }
    }
    message
}

#[cfg(test)]
mod tests {
    use toml::de::{DeTable, DeValue};

    use super::{Shape, entries};

    type Flat = Vec<(String, Vec<String>)>;

    fn by_toml(text: &str) -> Option<Flat> {
        let word = |value: &DeValue<'_>| match value {
            DeValue::String(text) => Some(text.trim().to_owned()),
            DeValue::Integer(number) if number.radix() == 10 => Some(number.as_str().to_owned()),
            DeValue::Float(number) => Some(number.as_str().to_owned()),
            DeValue::Boolean(switch) => Some(switch.to_string()),
            _ => None,
        };
        let words = |value: &DeValue<'_>| match value {
            DeValue::Array(items) => items.iter().map(|item| word(item.get_ref())).collect(),
            other => Some(vec![word(other)?]),
        };
        let table = DeTable::parse(text).ok()?.into_inner();
        table
            .iter()
            .map(|(key, value)| Some((key.get_ref().to_string(), words(value.get_ref())?)))
            .collect()
    }

    fn by_us(text: &str) -> Option<Flat> {
        let flat =
            |entry: super::Entry| (entry.shape <= Shape::List).then_some((entry.key, entry.words));
        let mut flat: Flat = entries(text).ok()?.into_iter().map(flat).collect::<Option<_>>()?;
        flat.sort();
        flat.windows(2).all(|pair| pair[0].0 != pair[1].0).then_some(flat)
    }

    #[test]
    fn a_flat_file_reads_as_the_toml_crate_reads_it_and_no_other_file_does() {
        let pieces = [
            "\na = 12.10",
            "\n'b' = \"x\\ty \"",
            "\nc = [86, '9.0a', true]",
            "\nd = [\n1_0, # e\n]",
            "\ne = '''\nf'''",
            "\n[g]",
            "\n[[g]]",
            "\nh.i = 1",
            "\nj = {k = 1}",
            "\nl = [[1]]",
            "\nm = 0x10",
            "\nn = 2026-01-01",
            "\no = [{p = 1}]",
            "\nq =",
            "\n",
            "\r\n",
            "\r",
            " ",
            "# r",
            "[",
            "]",
            "{",
            ",",
            ".",
            "=",
            "'",
            "1",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        let mut accepted = 0;
        for _ in 0..20_000 {
            let text: String =
                (0..random.usize(1..5)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let ours = by_us(&text);
            assert_eq!(ours, by_toml(&text), "{text:?}");
            accepted += usize::from(ours.is_some_and(|flat| !flat.is_empty()));
        }
        assert!(accepted > 1000, "{accepted}");
        assert!(entries(&format!("a = {}", "[".repeat(100_000))).is_err());
    }
}
