//! Finds what makes preprocessing depend on more than the files that it reports.
//!
//! The preprocessor does not report the names that `__has_include` tests, nor that it read the
//! clock. This scan evaluates no condition and expands no macro. It collects every name that may be
//! tested, and at anything unusual it gives up, so that the source is always preprocessed.

use super::bytes;

const OPERATOR: &[u8] = b"__has_include";

/// CCCL before 3.1 wraps the operator in this macro, and gives it only literal names.
const CCCL_WRAPPER: &[u8] = b"_CCCL_HAS_INCLUDE";

/// Why a source must be preprocessed each time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hazard {
    Clock,
    Embed,
    ComputedTest,
}

impl Hazard {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Clock => "uses the date or the time",
            Self::Embed => "uses #embed",
            Self::ComputedTest => "uses __has_include through a macro",
        }
    }
}

/// The header names that `text` may test for.
pub fn scan(text: &[u8]) -> Result<Vec<String>, Hazard> {
    let text = splice(text);
    let is_time =
        |at: usize| text[at..].starts_with(b"__TIME__") || text[at..].starts_with(b"__TIMESTAMP__");
    if bytes::contains(&text, "__DATE__") || bytes::find_all(&text, b"__TIME").any(is_time) {
        return Err(Hazard::Clock);
    }
    for word in bytes::find_all(&text, b"embed").map(|at| Word::at(&text, at)) {
        let is_directive = word.text == b"embed" && word.before.trim_ascii_end().ends_with(b"#");
        if is_directive || word.text == b"__has_embed" {
            return Err(Hazard::Embed);
        }
    }
    let mut names = Vec::new();
    for part in [&b"__has"[..], b"has_include", CCCL_WRAPPER] {
        for word in bytes::find_all(&text, part).map(|at| Word::at(&text, at)) {
            names.extend(word.tested_name()?);
        }
    }
    names.sort();
    names.dedup();
    Ok(names)
}

/// Joins each line that ends in a backslash to the next.
fn splice(text: &[u8]) -> Vec<u8> {
    let (mut joined, mut copied) = (Vec::with_capacity(text.len()), 0);
    for at in bytes::find_all(text, b"\\") {
        // gcc also accepts spaces after the backslash.
        let mut rest = &text[at + 1..];
        while let [b' ' | b'\t' | b'\r', tail @ ..] = rest {
            rest = tail;
        }
        if let [b'\n', tail @ ..] = rest {
            joined.extend_from_slice(&text[copied..at]);
            copied = text.len() - tail.len();
        }
    }
    joined.extend_from_slice(&text[copied..]);
    joined
}

/// An identifier, with the rest of its line.
struct Word<'a> {
    before: &'a [u8],
    text: &'a [u8],
    after: &'a [u8],
}

impl<'a> Word<'a> {
    fn at(text: &'a [u8], at: usize) -> Self {
        let is_boundary = |byte: &u8| !byte.is_ascii_alphanumeric() && *byte != b'_';
        let start = text[..at].iter().rposition(is_boundary).map_or(0, |before| before + 1);
        let end = text[at..].iter().position(is_boundary).map_or(text.len(), |length| at + length);
        let line = text[..start].iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
        let after = &text[end..bytes::line_end(text, end)];
        Self { before: &text[line..start], text: &text[start..end], after }
    }

    fn tested_name(&self) -> Result<Option<String>, Hazard> {
        let is_operator = [OPERATOR, b"__has_include_next", CCCL_WRAPPER].contains(&self.text);
        // `##` could join a fragment into the operator.
        let is_fragment = OPERATOR.starts_with(self.text) || OPERATOR.ends_with(self.text);
        // libstdc++ joins one to the name of a type, to make the name of a trait.
        if !is_operator && (!is_fragment || self.after.starts_with(b"##_NTYPE")) {
            return Ok(None);
        }
        let before = self.before.trim_ascii_end();
        let has = |part: &str| bytes::contains(before, part);
        let operand = self.after.trim_ascii_start().strip_prefix(b"(").map(<[u8]>::trim_ascii);
        if let Some(name) = operand.and_then(literal).filter(|_| is_operator) {
            // In a macro's body the name may be a parameter, or be looked for beside another file.
            // libstdc++ has one such macro, for a name in angle brackets.
            let is_plain = !is_definition(before) || has("_GLIBCXX_USE_TBB_PAR_BACKEND");
            return if is_plain { Ok(Some(name)) } else { Err(Hazard::ComputedTest) };
        }
        // A comment that ends on this line may have carried a directive on to it.
        let is_outside_directive = !has("#") && !has("%:") && !has("*/");
        let is_comment = (has("//") || has("/*")) && !has("*/") && !has("\"");
        let keyword = before.strip_suffix(b"(").unwrap_or(before).trim_ascii_end();
        let is_only_named = ["defined", "ifdef", "ifndef", "undef", "define"]
            .iter()
            .any(|word| keyword.ends_with(word.as_bytes()));
        let defines_wrapper = before.ends_with(b"define _CCCL_HAS_INCLUDE(_X)");
        if is_comment
            || is_only_named
            || defines_wrapper
            || (is_outside_directive && operand.is_none())
        {
            Ok(None)
        } else {
            Err(Hazard::ComputedTest)
        }
    }
}

fn is_definition(before: &[u8]) -> bool {
    let is_whole = |at: usize| before.get(at + "define".len()) != Some(&b'd');
    bytes::find_all(before, b"define").any(is_whole)
}

/// The name in `<name>` or `"name"` at the start of `text`.
fn literal(text: &[u8]) -> Option<String> {
    let close = match text.first()? {
        b'<' => b">",
        b'"' => b"\"",
        _ => return None,
    };
    let name = &text[1..][..bytes::find(&text[1..], close)?];
    String::from_utf8(name.to_vec()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_uses_are_no_hazard() {
        let text = "#ifdef __has_include\n#if defined( __has_include ) && __has_include (<a/b.h>)\n\
                    #elif __has_\\\ninclude_next(\"../c.h\") || __has_builtin(x) // caf\u{e9}\n\
                    #endif // __has_include\n#define __has_include(x) 0\n\
                    #  define _CCCL_HAS_INCLUDE(_X) __has_include(_X)\n\
                    #if _CCCL_HAS_INCLUDE(<d>) && __TIMESIZE\n   __has_include argument */\n";
        assert_eq!(scan(text.as_bytes()).unwrap(), ["../c.h", "a/b.h", "d"]);
    }

    #[test]
    fn what_a_macro_could_change_is_a_hazard() {
        for text in [
            "#if __has_include(CONFIG)",
            "#define HAS(x) __has_include(<x>)",
            "#define HAS_V __has_include(\"v.h\")",
            "#define HAS __has_include",
            "#if CALL(__has_include, \"v.h\")",
            "#if JOIN(__has_, include)(\"v.h\")",
            "#if __has_include /* why */ (\"v.h\")",
            "#if /*\n*/ __has_include(CONFIG)",
        ] {
            assert_eq!(scan(text.as_bytes()), Err(Hazard::ComputedTest), "{text}");
        }
        assert_eq!(scan(b"auto t = __TI\\\r\nME__;"), Err(Hazard::Clock));
        assert_eq!(scan(b"# embed \"x\""), Err(Hazard::Embed));
    }

    #[test]
    fn a_test_is_never_overlooked() {
        let noise: [&[u8]; 9] =
            [b" ", b"\\\n", b"/**/", b"/*\n*/", b"\t", b"/* // */", b"/*\xe9*/", b"", b"\\\r\n"];
        let mut rng = fastrand::Rng::with_seed(6);
        for _ in 0..20_000 {
            let mut text = Vec::new();
            for token in ["#", "if ", "__has_include", "(", "\"v.h\"", ")"] {
                text.extend((0..rng.usize(..3)).flat_map(|_| noise[rng.usize(..noise.len())]));
                text.extend(token.bytes());
            }
            let found = scan(&text);
            assert!(found.is_err() || found.unwrap() == ["v.h"], "{}", text.escape_ascii());
        }
    }
}
