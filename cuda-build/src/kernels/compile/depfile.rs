//! The lists of headers that nvcc and the host compiler write for `-MD`.

/// The prerequisites of the one rule in `text`, in order; `None` if it has no rule.
///
/// nvcc, which puts a space before the colon, escapes only spaces, and Windows' backslashes are
/// plain text. gcc and clang escape `#` and `$` too.
pub fn parse(text: &str) -> Option<Vec<String>> {
    let mut words = vec![String::new()];
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match (c, chars.peek()) {
            ('\\', Some(' ')) => words.last_mut()?.extend(chars.next()),
            ('\\', Some('\r' | '\n')) | (' ' | '\t' | '\r' | '\n', _) => words.push(String::new()),
            _ => words.last_mut()?.push(c),
        }
    }
    words.retain(|word| !word.is_empty());
    let colon = words.iter().position(|word| word.ends_with(':'))?;
    let paths = words.split_off(colon + 1);
    if words[colon] == ":" {
        return Some(paths);
    }
    Some(paths.iter().map(|path| path.replace("\\#", "#").replace("$$", "$")).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(rng: &mut fastrand::Rng, alphabet: &str, longest: usize) -> String {
        let alphabet: Vec<char> = alphabet.chars().collect();
        (0..rng.usize(..longest)).map(|_| alphabet[rng.usize(..alphabet.len())]).collect()
    }

    #[test]
    fn a_windows_rule_keeps_its_drives_and_backslashes() {
        let rule = "C:\\out\\a.ptx : a.cu \\\r\n    C:\\Program\\ Files\\cuda.h\r\n";
        assert_eq!(parse(rule).unwrap(), ["a.cu", "C:\\Program Files\\cuda.h"]);
        assert_eq!(parse("a.cu b.h"), None);
    }

    #[test]
    fn any_list_of_paths_is_read_back() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..2000 {
            let paths: Vec<String> =
                (0..rng.usize(1..6)).map(|_| text(&mut rng, "ab/\\ .:#$é%'", 12) + "h").collect();
            let by_nvcc = rng.bool();
            let escape = |path: &String| match path.replace(' ', "\\ ") {
                spaced if by_nvcc => spaced,
                spaced => spaced.replace('#', "\\#").replace('$', "$$"),
            };
            let escaped: Vec<String> = paths.iter().map(escape).collect();
            let between = [" ", " \\\n    ", " \\\r\n\t"][rng.usize(..3)];
            let rule =
                format!("{} {}\n", if by_nvcc { "out :" } else { "out:" }, escaped.join(between));
            assert_eq!(parse(&rule), Some(paths), "{rule:?}");
        }
    }

    #[test]
    fn no_text_gives_a_path_that_is_empty_or_has_a_line_break() {
        let mut rng = fastrand::Rng::with_seed(4);
        for _ in 0..5000 {
            let rule = text(&mut rng, "a: \\\r\n\té\0", 30);
            let paths = parse(&rule).unwrap_or_default();
            assert!(
                paths.iter().all(|path| !path.is_empty() && !path.contains(['\r', '\n'])),
                "{rule:?}"
            );
        }
    }
}
