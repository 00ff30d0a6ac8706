//! Reading `cuda-platform.toml`.

use std::collections::HashMap;
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use toml::de::{DeTable, DeValue};

use super::{FILE_VARIABLE, Name};
use crate::{Error, ErrorKind, Result};

/// The name of the settings file.
pub const FILE_NAME: &str = "cuda-platform.toml";

/// The table of rows for other people's crates, which only the command line reads.
const CRATES_KEY: &str = "crates";

const MAX_SIZE: u64 = 1 << 20;

/// What people call the settings file, from a crate's folder. Notepad adds the `.txt`.
const SPELLINGS: [&str; 5] = [
    FILE_NAME,
    "cuda_platform.toml",
    "cuda-platform.toml.txt",
    ".cuda-platform.toml",
    ".cargo/cuda-platform.toml",
];

/// A settings file that a build does not read. It displays as the warning about that.
pub struct UnreadFile {
    dir: PathBuf,
    name: &'static str,
}

impl UnreadFile {
    /// The nearest settings file beside a `Cargo.toml`, in `dir` or above it.
    pub fn above(dir: &Path) -> Option<Self> {
        let crates = dir.ancestors().filter(|dir| dir.join("Cargo.toml").is_file());
        let mut files = crates.flat_map(|dir| SPELLINGS.map(|name| Self { dir: dir.into(), name }));
        files.find(|file| file.path().is_file())
    }

    /// The file.
    pub fn path(&self) -> PathBuf {
        self.dir.join(self.name)
    }
}

impl fmt::Display for UnreadFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} is not read, as {FILE_VARIABLE} does not name it; put `{FILE_VARIABLE} = {{ value \
             = \"{}\", relative = true }}` under `[env]` in {}",
            self.path().display(),
            self.name,
            self.dir.join(".cargo/config.toml").display()
        )
    }
}

pub(super) fn read(path: &Path) -> Result<HashMap<Name, String>> {
    let refuse = |why: &dyn fmt::Display| {
        Error::new(
            ErrorKind::Setting,
            format!("cannot read the settings file {}: {why}", path.display()),
        )
        .hint(format!("set {FILE_VARIABLE} to the path of your cuda-platform.toml, or unset it"))
    };
    // Opening a pipe would block.
    if !path.metadata().map_err(|error| refuse(&error))?.is_file() {
        return Err(refuse(&"it is not a file"));
    }
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_SIZE + 1).read_to_end(&mut bytes))
        .map_err(|error| refuse(&error))?;
    if bytes.len() as u64 > MAX_SIZE {
        return Err(refuse(&"it is larger than 1 MiB"));
    }
    parse(&bytes, path)
}

/// The text of the settings file at `path`, which holds `bytes`.
pub fn text(bytes: &[u8], path: &Path) -> Result<String> {
    // A byte order mark may say UTF-16, which is what PowerShell's `>` writes.
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    (!is_malformed).then(|| text.into_owned()).ok_or_else(|| {
        Error::new(ErrorKind::Setting, format!("{} is not UTF-8 text", path.display()))
            .hint("save it as UTF-8")
    })
}

/// The text of each setting in a file with these `bytes`.
pub fn parse(bytes: &[u8], path: &Path) -> Result<HashMap<Name, String>> {
    let text = text(bytes, path)?;
    // A message gives the line's number and never its text, which may hold a mirror's password.
    let at = |offset: usize, why: String| {
        let line = text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
        Error::new(ErrorKind::Setting, format!("{}:{line}: {why}", path.display()))
    };
    let table = DeTable::parse(&text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        at(offset, error.message().to_owned()).hint(syntax_hint(&text, offset))
    })?;
    let mut entries: Vec<_> =
        table.get_ref().iter().filter(|(key, _)| key.get_ref() != CRATES_KEY).collect();
    entries.sort_by_key(|(key, _)| key.span().start);

    let mut settings = HashMap::new();
    for (key, value) in entries {
        let (offset, key, value) = (key.span().start, key.get_ref(), value.get_ref());
        let name = Name::find(key).map_err(|near| {
            let hint = match near {
                _ if value.is_table() => {
                    format!("put settings at the top of the file, under no heading, and a crate's row under `[{CRATES_KEY}.NAME]`")
                }
                Some(name) => format!("did you mean `{name}`?"),
                None => format!("the keys are {}", cuda_platform_core::list(Name::ALL)),
            };
            at(offset, format!("`{}` is not a setting", key.escape_debug())).hint(hint)
        })?;
        let is_list = matches!(name, Name::Archs | Name::Channels);
        let words = words(value).filter(|words| is_list || words.len() <= 1).ok_or_else(|| {
            let shape = if is_list { "a word or a list of words" } else { "a single value" };
            at(offset, format!("`{name}` must be {shape}"))
                .hint(format!("`{name}` takes {}", name.accepts()))
        })?;
        if settings.insert(name, words.join(", ")).is_some() {
            return Err(at(offset, format!("`{name}` is set twice")).hint("remove one of them"));
        }
    }
    settings.retain(|_, text| !text.is_empty());
    Ok(settings)
}

/// The remedy for a syntax error at `offset`. The parser's message misses the causes that are
/// hard to see, such as the curly quotes and no-break spaces of pasted text.
fn syntax_hint(text: &str, offset: usize) -> String {
    let start = text.get(..offset).and_then(|before| before.rfind('\n')).map_or(0, |end| end + 1);
    let line = text[start..].lines().next().unwrap_or_default();
    let is_lookalike = |c: &char| !c.is_ascii() && c.is_whitespace() || "‘’“”„＝".contains(*c);
    match line.chars().find(is_lookalike) {
        Some(c) => format!("the line has the character U+{:04X}; retype it in ASCII", u32::from(c)),
        None if line.contains('\r') => "save the file with LF or CRLF line ends".to_owned(),
        None if line.starts_with("```") => "remove the lines of backquotes".to_owned(),
        None if line.contains('\\') => "put a path with `\\` in single quotes".to_owned(),
        None => "write each line as `key = \"value\"`; text and versions of three parts need the \
                 quotes"
            .to_owned(),
    }
}

/// The text of a plain value, or of each item of a list of them.
pub fn words<'a>(value: &'a DeValue<'_>) -> Option<Vec<&'a str>> {
    // A number is kept as it was typed, so that `12.10` does not become 12.1.
    let word = |value: &'a DeValue<'_>| match value {
        DeValue::String(text) => Some(text.trim()),
        DeValue::Integer(number) if number.radix() == 10 => Some(number.as_str()),
        DeValue::Float(number) => Some(number.as_str()),
        DeValue::Boolean(switch) => Some(if *switch { "true" } else { "false" }),
        _ => None,
    };
    match value {
        DeValue::Array(items) => items.iter().map(|item| word(item.get_ref())).collect(),
        single => Some(vec![word(single)?]),
    }
}
