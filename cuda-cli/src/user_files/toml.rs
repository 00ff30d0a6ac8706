//! Editing the user's TOML files.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{fs, io};

use cuda_platform_build::{Error, ErrorKind, Result};
use cuda_platform_select::{Context, file_text};
use toml_edit::{DocumentMut, Item, Table, TableLike, Value};

use super::save::save;

pub const BYTE_ORDER_MARK: &str = "\u{feff}";

/// A TOML file, which keeps its comments, kind of line end, owner and permissions when it is saved.
#[derive(Clone)]
pub struct TomlFile {
    pub path: PathBuf,
    pub document: DocumentMut,
    original: String,
}

impl TomlFile {
    /// A file that does not exist is empty.
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read.cannot("read", path)?,
        };
        // One in UTF-8 keeps its byte order mark, and one in UTF-16 is saved as UTF-8.
        let original = String::from_utf8(bytes).or_else(|it| file_text(it.as_bytes(), path))?;
        Self::parse(path, original)
    }

    /// The file at `path`, if it held `original`.
    pub fn parse(path: &Path, original: String) -> Result<Self> {
        let text = original.trim_start_matches(BYTE_ORDER_MARK);
        // The line's text is left out, as it may hold a token.
        let document = text.parse().map_err(|error: toml_edit::TomlError| {
            let line = line_at(text, error.span());
            let message = format!("{}:{line}: {}", path.display(), error.message().trim());
            Error::new(ErrorKind::Setting, message).hint("correct the file's TOML")
        })?;
        Ok(Self { path: path.to_owned(), document, original })
    }

    /// The item that the dotted `keys` lead to.
    pub fn get(&self, keys: &[&str]) -> Option<&Item> {
        keys.iter().try_fold(self.document.as_item(), |item, key| item.get(key))
    }

    /// The file's text as it was read.
    pub fn text(&self) -> &str {
        &self.original
    }

    /// How the file's first line ends.
    pub fn line_end(&self) -> &'static str {
        let first = self.original.split_inclusive('\n').next().unwrap_or_default();
        if first.ends_with("\r\n") { "\r\n" } else { "\n" }
    }

    /// The paths under `include`, if this is a configuration file of cargo's.
    pub fn includes(&self) -> Vec<String> {
        let list = self.get(&["include"]).and_then(|item| item.clone().into_value().ok());
        let path = |entry: &Value| {
            let path = entry.as_str().or_else(|| entry.as_inline_table()?.get("path")?.as_str());
            path.map(str::to_owned)
        };
        list.iter().filter_map(Value::as_array).flatten().filter_map(path).collect()
    }

    /// The top-level table `name`, added if there is none.
    pub fn table(&mut self, name: &str) -> Result<&mut dyn TableLike> {
        self.keep_comments_on_top();
        let item = self.document.entry(name).or_insert(Item::Table(Table::new()));
        if let Some(table) = item.as_table_mut() {
            table.set_implicit(table.is_dotted());
        }
        item.as_table_like_mut().ok_or_else(|| {
            let message = format!("`{name}` in {} is not a table", self.path.display());
            Error::new(ErrorKind::Setting, message).hint(format!("write it as `[{name}]`"))
        })
    }

    /// To the parser, the comments of a file with no keys trail it, and a new key would go first.
    fn keep_comments_on_top(&mut self) {
        let comments = self.document.trailing().as_str().unwrap_or_default().trim_end().to_owned();
        if self.document.is_empty() && !comments.is_empty() {
            self.document.decor_mut().set_prefix(comments + "\n");
            self.document.set_trailing("");
        }
    }

    /// Sets a top-level `key`, keeping the comments around it.
    pub fn set(&mut self, key: &str, text: &str) {
        self.keep_comments_on_top();
        let item = &mut self.document[key];
        let mut value = Value::from(text);
        if let Some(old) = item.as_value() {
            *value.decor_mut() = old.decor().clone();
        }
        *item = Item::Value(value);
    }

    /// Saves the document. Gives whether it changed.
    pub fn save(&self) -> Result<bool> {
        let old = self.original.trim_start_matches(BYTE_ORDER_MARK);
        let mark = &self.original[..self.original.len() - old.len()];
        // The document has lost its carriage returns.
        let new = self.document.to_string();
        if new == old.replace("\r\n", "\n") {
            return Ok(false);
        }
        let text = mark.to_owned() + &new.replace('\n', self.line_end());
        save(&self.path, &text).map(|()| true)
    }
}

/// The number of the line of `text` in which a parser's `span` starts.
pub fn line_at(text: &str, span: Option<Range<usize>>) -> usize {
    let before = text.bytes().take(span.map_or(0, |span| span.start));
    before.filter(|byte| *byte == b'\n').count() + 1
}
