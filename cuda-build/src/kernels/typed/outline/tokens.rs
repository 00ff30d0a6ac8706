//! The tokens of preprocessed C++, without those of the toolkit's and the system's headers.

use std::collections::HashMap;

/// Whose a file is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    /// The source itself.
    Source,
    /// A header of the crate.
    Crate,
    /// A header of a library that the crate uses.
    Library,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    /// A word, a number, a literal, `::`, or any other single character.
    pub text: &'a str,
    pub owner: Owner,
}

/// `owner` is asked once about each file, and a file for which it has no answer is passed over.
pub fn tokens<'a>(text: &'a str, owner: &dyn Fn(&str) -> Option<Owner>) -> Vec<Token<'a>> {
    let (mut tokens, mut owners, mut current) = (Vec::new(), HashMap::new(), None);
    let (mut rest, mut starts_line) = (text, true);
    while !rest.is_empty() {
        let is_directive = starts_line && rest.trim_start_matches([' ', '\t']).starts_with('#');
        if let Some(owner) = current.filter(|_| !is_directive) {
            let (text, after) = rest.split_at(token_length(rest));
            tokens.extend((!text.trim().is_empty()).then_some(Token { text, owner }));
            (rest, starts_line) = (after, text == "\n");
            continue;
        }
        let (line, after) = rest.split_once('\n').unwrap_or((rest, ""));
        if let Some((file, is_system)) = is_directive.then(|| marker(line)).flatten() {
            // Only a file's first marker counts. Later ones also have the flag of the system's
            // headers where one of those headers' macros is expanded.
            let first = || (!is_system).then(|| owner(&file.replace(r"\\", r"\"))).flatten();
            current = *owners.entry(file).or_insert_with(first);
        }
        rest = after;
    }
    tokens
}

/// Reads `# 1 "a.h" 1 3`, or MSVC's `#line 1 "a.h"`.
fn marker(line: &str) -> Option<(&str, bool)> {
    let (number, rest) = line.split_once('"')?;
    number.trim().trim_start_matches('#').trim_start_matches("line").trim().parse::<u64>().ok()?;
    let (file, flags) = rest.rsplit_once('"')?;
    Some((file, flags.contains('3')))
}

pub fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

/// The length of the token or blank that `text` starts with.
fn token_length(text: &str) -> usize {
    let Some(first) = text.chars().next() else { return 0 };
    let end_of = |is_part: &dyn Fn(char) -> bool| text.find(|c| !is_part(c)).unwrap_or(text.len());
    match first {
        '"' | '\'' => {
            let mut is_escaped = false;
            let closes = |c: char| {
                let ends = c == '\n' || c == first && !is_escaped;
                is_escaped = c == '\\' && !is_escaped;
                ends
            };
            text[1..].find(closes).map_or(text.len(), |at| at + 2)
        }
        ':' if text.starts_with("::") => 2,
        '0'..='9' => end_of(&|c| is_word(c) || c == '.' || c == '\''),
        _ if is_word(first) => {
            let (word, rest) = text.split_at(end_of(&is_word));
            let is_raw = ["R", "LR", "uR", "UR", "u8R"].contains(&word);
            word.len() + is_raw.then(|| raw_string_length(rest)).flatten().unwrap_or(0)
        }
        _ => first.len_utf8(),
    }
}

/// The length of `"tag(text)tag"`.
fn raw_string_length(text: &str) -> Option<usize> {
    let end = format!("){}\"", text.strip_prefix('"')?.split_once('(')?.0);
    Some(text.find(&end)? + end.len())
}
