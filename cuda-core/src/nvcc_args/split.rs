//! From text to words. nvcc splits a variable and a file by different rules, and neither as a shell
//! would.

/// The words of `NVCC_PREPEND_FLAGS` or `NVCC_APPEND_FLAGS`, each exactly as it is written.
///
/// Spaces and tabs end a word, except between double quotes. The quotes stay in the word, and a
/// backslash matters only before one that would close them. nvcc refuses a value with a quote that
/// is not closed, so such a value has no words here, and is left for nvcc to report.
pub fn split_variable(text: &str) -> Vec<&str> {
    let (mut is_quoted, mut last) = (false, ' ');
    let ends_word = |c: char| {
        is_quoted ^= c == '"' && !(is_quoted && last == '\\');
        last = c;
        !is_quoted && matches!(c, ' ' | '\t')
    };
    let words = text.split(ends_word).filter(|word| !word.is_empty()).collect();
    if is_quoted { Vec::new() } else { words }
}

/// The words of an options file.
///
/// Line breaks end a word too. Except on Windows, a backslash makes the next character ordinary.
/// Only then does a word lose its leading blanks, and each double quote that no backslash precedes.
pub fn split_file(text: &str) -> Vec<String> {
    let (mut words, mut word, mut is_quoted) = (Vec::new(), String::new(), false);
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        is_quoted ^= c == '"';
        match c {
            '\\' if !cfg!(windows) => word.extend(chars.next()),
            ' ' | '\t' | '\r' | '\n' if !is_quoted => words.push(std::mem::take(&mut word)),
            _ => word.push(c),
        }
    }
    words.push(word);
    words.iter().map(|word| unquoted(word)).filter(|word| !word.is_empty()).collect()
}

fn unquoted(word: &str) -> String {
    let mut last = ' ';
    let is_kept = |c: &char| std::mem::replace(&mut last, *c) == '\\' || *c != '"';
    word.trim_start_matches([' ', '\t']).chars().filter(is_kept).collect()
}
