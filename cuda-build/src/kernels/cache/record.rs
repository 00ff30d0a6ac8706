//! A one-line format for lists of fields, safe in a cargo directive whatever the fields hold.
//!
//! `format;key,field,field;key,field`. In a field, `%XX` stands for a separator, a space, a
//! control character or `%` itself.

use std::fmt::{Display, Write};
use std::str::FromStr;

/// Builds a record.
pub struct Writer(String);

impl Writer {
    /// `format` names the record and its version, such as `selection-1`.
    pub fn new(format: &str) -> Self {
        Self(format.to_owned())
    }

    /// Adds an entry. A key may be used more than once.
    pub fn put<T: Display>(&mut self, key: &str, fields: impl IntoIterator<Item = T>) -> &mut Self {
        self.0.push(';');
        self.0.push_str(key);
        for field in fields {
            self.0.push(',');
            for c in field.to_string().chars() {
                if c.is_ascii_control() || matches!(c, ' ' | '%' | ',' | ';') {
                    let _ = write!(self.0, "%{:02X}", c as u8);
                } else {
                    self.0.push(c);
                }
            }
        }
        self
    }

    /// The record. Its last entry shows that it was not cut short.
    pub fn finish(self) -> String {
        self.0 + ";end"
    }
}

/// A parsed record. Every getter gives `None` for an entry that is missing or malformed.
pub struct Reader<'a>(Vec<(&'a str, Vec<String>)>);

impl<'a> Reader<'a> {
    /// `None` if `text` is not a whole record of this `format`.
    pub fn new(format: &str, text: &'a str) -> Option<Self> {
        let mut entries = text.strip_suffix(";end")?.split(';');
        entries.next().filter(|found| *found == format)?;
        let entries = entries.map(|entry| {
            let mut fields = entry.split(',');
            Some((fields.next()?, fields.map(unescape).collect::<Option<_>>()?))
        });
        entries.collect::<Option<_>>().map(Self)
    }

    /// The fields of each entry with this key.
    pub fn all(&self, key: &str) -> impl Iterator<Item = &[String]> {
        self.0.iter().filter(move |entry| entry.0 == key).map(|entry| entry.1.as_slice())
    }

    /// The fields of one entry.
    pub fn list<T: FromStr>(&self, key: &str) -> Option<Vec<T>> {
        self.all(key).next()?.iter().map(|field| field.parse().ok()).collect()
    }

    /// An entry that was written from an `Option`.
    pub fn optional<T: FromStr>(&self, key: &str) -> Option<Option<T>> {
        Some(self.list(key)?.pop())
    }

    /// An entry of one field.
    pub fn one<T: FromStr>(&self, key: &str) -> Option<T> {
        self.optional(key)?
    }
}

fn unescape(field: &str) -> Option<String> {
    let mut parts = field.split('%');
    let mut text = parts.next()?.to_owned();
    for part in parts {
        let (code, rest) = part.split_at_checked(2)?;
        text.push(u8::from_str_radix(code, 16).ok().filter(u8::is_ascii)? as char);
        text.push_str(rest);
    }
    Some(text)
}
