//! A generous guess at the headers that a file names, for when the preprocessor has not said.

#[derive(Debug, Default)]
pub struct Guess {
    /// The names that may be looked for beside the file.
    pub quoted: Vec<String>,
    /// The names that `__has_include` may be given, directly or through a macro.
    pub testable: Vec<String>,
    /// Whether the file may use that operator.
    pub has_test: bool,
}

/// Anything in quotes or angle brackets in a directive counts, whether or not it is a header.
pub fn guess(text: &str) -> Guess {
    let mut guess = Guess::default();
    for line in text.lines() {
        let is_test = line.contains("has_include") || line.contains("HAS_INCLUDE");
        guess.has_test |= is_test;
        if is_test || line.trim_start().starts_with('#') {
            let names = || in_line(line).map(str::to_owned);
            guess.quoted.extend(names().filter(|_| line.contains('"')));
            guess.testable.extend(names().filter(|_| is_test || line.contains("define")));
        }
    }
    guess
}

/// The parts of `line` between quotes or angle brackets that could be a file's name.
pub fn in_line(line: &str) -> impl Iterator<Item = &str> {
    let quoted = line.split('"').skip(1).step_by(2);
    let angled = line.split('<').skip(1).filter_map(|rest| Some(rest.split_once('>')?.0));
    quoted
        .chain(angled)
        .filter(|name| !name.is_empty() && name.trim() == *name && !name.contains(['%', '\0']))
}

#[cfg(test)]
mod tests {
    use super::in_line;

    #[test]
    fn a_header_is_found_among_any_other_words() {
        let words = ["#if", " ", "(", ")", "__has_include", "a < b", "&&", "é", "/* x */", "\"s\""];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..2000 {
            let mut noise = || String::from_iter((0..4).filter_map(|_| random.choice(words)));
            for header in ["\"../my v.h\"", "<../my v.h>"] {
                let line = format!("{}{header}{}", noise(), noise());
                assert!(in_line(&line).any(|name| name == "../my v.h"), "{line}");
            }
        }
    }
}
