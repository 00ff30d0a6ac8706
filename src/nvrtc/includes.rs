//! The headers that a text may include. NVRTC does not say which it read.
//!
//! Conditions and comments are ignored: a name too many only makes the cache's key stricter.

/// The names after `#include`, `#include_next` and `__has_include`, or `None` if a macro gives one.
pub(super) fn named_in(text: &str) -> Option<Vec<&str>> {
    let mut names = Vec::new();
    for (at, word) in text.match_indices("include") {
        let rest = &text[at + word.len()..];
        let rest = rest.strip_prefix("_next").unwrap_or(rest);
        if rest.starts_with(|c: char| c.is_alphanumeric() || c == '_') {
            continue;
        }
        let operand = rest.trim_start_matches([' ', '\t', '(']);
        let name = [('"', '"'), ('<', '>')].into_iter().find_map(|(open, close)| {
            Some(operand.strip_prefix(open)?.lines().next()?.split_once(close)?.0)
        });
        let before = text[..at].rsplit('\n').next().unwrap_or_default().trim();
        match name {
            Some(name) => names.push(name),
            None if before == "#" || before.ends_with("__has_") => return None,
            None => {}
        }
    }
    Some(names)
}

/// The values of the option `short` or `long` among `flags`, in each form that NVRTC takes.
pub(super) fn option_values<'a>(flags: &'a [String], short: &str, long: &str) -> Vec<&'a str> {
    let value = |(index, flag): (usize, &'a String)| {
        let flag = flag.trim();
        let value = flag.strip_prefix(long).or(flag.strip_prefix(short))?;
        let value = if value.is_empty() { flags.get(index + 1)? } else { value };
        Some(value.trim_start_matches([' ', '=']).trim_matches('"'))
    };
    flags.iter().enumerate().filter_map(value).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_include_is_seen() {
        let text = "#include \"a.h\"\r\n \
                    # include<b/c.h>\n\
                    #include_next <d>\n\
                    #if __has_include( \"e\")\n\
                    // we include all that is included\n\
                    int include_x;";
        assert_eq!(named_in(text), Some(vec!["a.h", "b/c.h", "d", "e"]));
        for computed in ["#include NAME", " #\tinclude \\\n\"a.h\"", "#if __has_include(NAME)"] {
            assert_eq!(named_in(computed), None, "{computed}");
        }
    }

    #[test]
    fn any_text_can_be_scanned() {
        let pieces = ["include", "#", "\"", "<", ">", "\n", "é", "_next", " ", "(", "__has_"];
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..5000 {
            let text: String = (0..8).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let names = named_in(&text).unwrap_or_default();
            assert!(names.iter().all(|name| !name.contains('\n')), "{text:?}");
        }
    }

    #[test]
    fn options_give_their_values_in_every_form() {
        let flags = ["-Ia", "-I b", "--include-path=c", "-I", "d", "-DI"].map(String::from);
        assert_eq!(option_values(&flags, "-I", "--include-path"), ["a", "b", "c", "d"]);
    }
}
