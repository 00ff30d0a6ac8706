//! What is printed: results on stdout, and everything else on stderr.
//!
//! Lines are wrapped for a terminal, or where `COLUMNS` gives a width, and never for a pipe.

use std::fmt::Display;
use std::io::{self, Write};

use console::{Term, measure_text_width, style};
use cuda_platform_build::{Error, Result};
use textwrap::core::Word;
use textwrap::{WordSeparator, WordSplitter};

/// A wider cell, which is usually a path, overflows its column instead of widening it.
const WIDEST_COLUMN: usize = 28;

/// Lines of a result, printed together.
#[derive(Default)]
pub struct Page(Vec<String>);

impl Page {
    pub fn line(&mut self, line: impl Display) {
        self.0.extend(line.to_string().split('\n').map(str::to_owned));
    }

    /// A heading, and `rows` in columns under it.
    pub fn section<const N: usize>(&mut self, heading: impl Display, rows: &[[String; N]]) {
        if !self.0.is_empty() {
            self.line("");
        }
        self.line(style(heading).bold());
        self.0.extend(columns(rows).iter().map(|row| format!("  {row}")));
    }

    pub fn print(&self) -> Result<()> {
        let width = width(&Term::stdout());
        print(self.0.iter().map(|line| wrap(line, width) + "\n").collect::<String>())
    }
}

/// `rows` with their cells aligned.
pub fn columns<const N: usize>(rows: &[[String; N]]) -> Vec<String> {
    let widths: [usize; N] = std::array::from_fn(|column| {
        let widths = rows.iter().map(|row| measure_text_width(&row[column]));
        widths.filter(|width| *width <= WIDEST_COLUMN).max().unwrap_or(0)
    });
    let line = |row: &[String; N]| {
        let padded = row.iter().zip(widths).map(|(cell, width)| {
            format!("{cell}{}  ", " ".repeat(width.saturating_sub(measure_text_width(cell))))
        });
        padded.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

/// Writes `text` to stdout as it is. A reader that has seen enough, such as `head`, is no error.
pub fn print(text: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Prints a result of one line.
pub fn result(line: impl Display) -> Result<()> {
    print(wrap(&line.to_string(), width(&Term::stdout())) + "\n")
}

pub fn json(value: &serde_json::Value) -> Result<()> {
    print(format!("{value:#}\n"))
}

/// Writes a line to stderr.
fn remark(line: &str) {
    let _ = writeln!(io::stderr(), "{}", wrap(line, width(&Term::stderr())));
}

/// Says what is being done.
pub fn status(verb: &str, rest: impl Display) {
    remark(&format!("{} {rest}", style(verb).green().bold().for_stderr()));
}

pub fn warning(text: impl Display) {
    remark(&format!("{} {text}", style("warning:").yellow().bold().for_stderr()));
}

pub fn error(error: &Error) {
    let (error, hint) = error.clone().split_hint();
    format!("{} {error}", style("error:").red().bold().for_stderr()).lines().for_each(remark);
    if let Some(hint) = hint {
        remark(&format!("{} {hint}", style("hint:").cyan().bold().for_stderr()));
    }
}

/// `105 MB`, in the decimal units of download pages.
pub fn size(bytes: u64) -> String {
    let units = [(1e9, "GB"), (1e6, "MB"), (1e3, "kB")];
    match units.iter().map(|(unit, name)| (bytes as f64 / unit, name)).find(|(n, _)| *n >= 0.9995) {
        Some((amount, name)) => format!("{amount:.*} {name}", usize::from(amount < 9.95)),
        None => format!("{bytes} B"),
    }
}

/// `1 file`, `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

fn width(term: &Term) -> Option<usize> {
    let of_terminal = term.is_term().then(|| term.size_checked()).flatten();
    let named = || std::env::var("COLUMNS").ok()?.parse().ok();
    of_terminal.map(|(_, columns)| columns.into()).or_else(named).filter(|width| *width >= 40)
}

/// Breaks `line` between words, and continues under its last column. A path or a command in
/// backticks is never broken, so that it can be copied.
fn wrap(line: &str, width: Option<usize>) -> String {
    let Some(width) = width.filter(|width| measure_text_width(line) > *width) else {
        return line.to_owned();
    };
    let margin = line.len() - line.trim_start_matches(' ').len();
    let (head, text) = line.split_at(line.rfind("  ").map_or(0, |at| at + 2));
    let column = measure_text_width(head);
    let fits = |word: Word<'_>| column + measure_text_width(&word) <= width;
    let is_column = head.len() > margin && column <= width / 2 && words(text).all(fits);
    let indent = " ".repeat(if is_column { column } else { margin + 2 });
    let options = textwrap::Options::new(width)
        .subsequent_indent(&indent)
        .word_separator(WordSeparator::Custom(words))
        .word_splitter(WordSplitter::NoHyphenation)
        .break_words(false);
    textwrap::fill(line, options)
}

/// The words of `text`, of which one in backticks may have spaces in it.
fn words(text: &str) -> Box<dyn Iterator<Item = Word<'_>> + '_> {
    let (is_balanced, mut is_quoted) = (text.matches('`').count().is_multiple_of(2), false);
    let mut next = text.chars().skip(1);
    // A word has all the spaces that follow it.
    let ends_word = move |c: char| {
        is_quoted ^= c == '`' && is_balanced;
        next.next() != Some(' ') && c == ' ' && !is_quoted
    };
    Box::new(text.split_inclusive(ends_word).map(Word::from))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_continues_under_its_last_column() {
        let wrapped = |line| wrap(line, Some(40));
        assert_eq!(
            wrapped("  12.9 managed  not installed, and the setting forbids it"),
            "  12.9 managed  not installed, and the\n                setting forbids it"
        );
        assert_eq!(
            wrapped("hint: while online, run `cargo cuda-platform fetch` here"),
            "hint: while online, run\n  `cargo cuda-platform fetch` here"
        );
        assert_eq!(
            wrapped("  folder    /a/path/that/is/never/ever/broken"),
            "  folder\n    /a/path/that/is/never/ever/broken"
        );
    }

    #[test]
    fn sizes_have_two_or_three_digits() {
        let sizes = [0, 999, 1_500, 999_999, 104_500_001, 2_340_000_000].map(size);
        assert_eq!(sizes, ["0 B", "999 B", "1.5 kB", "1.0 MB", "105 MB", "2.3 GB"]);
    }
}
