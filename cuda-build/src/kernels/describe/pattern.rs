//! The patterns with which a build script picks out some of its sources.

use std::path::Path;

use glob::{MatchOptions, Pattern};

/// Whether `pattern` matches consecutive names of the path `shown`. One that leads out of the
/// crate, as the arguments of `file` and `dir` may, is also matched against the `absolute` path.
pub fn matches(pattern: &str, shown: &Path, absolute: &Path) -> bool {
    let parts = pattern.split(std::path::is_separator).filter(|part| !matches!(*part, "" | "."));
    let parts: Vec<String> = parts.map(for_glob).collect();
    let glob = parts.join("/");
    let is_in = |path: &Path, start: &str| {
        let names = path.iter().filter(|name| *name != std::path::MAIN_SEPARATOR_STR);
        let names: Vec<_> = names.map(|name| name.to_string_lossy()).collect();
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        Pattern::new(&format!("{start}{glob}")).is_ok_and(|glob| {
            (1..=names.len()).any(|end| glob.matches_with(&names[..end].join("/"), options))
        })
    };
    match parts.first().map(String::as_str) {
        None => false,
        Some("..") => is_in(absolute, "**/"),
        _ => is_in(shown, "**/") || (Path::new(pattern).is_absolute() && is_in(absolute, "")),
    }
}

/// Only `*`, `?` and `**` are special. In `glob`, so is `[`, and `**` within a name is an error.
fn for_glob(name: &str) -> String {
    let mut characters: Vec<char> = name.replace('[', "[[]").chars().collect();
    characters.dedup_by(|next, last| name != "**" && (*last, *next) == ('*', '*'));
    String::from_iter(characters)
}

/// The warning for a `pattern` that is written as for a shell or for Windows.
pub fn foreign_syntax(pattern: &str) -> Option<String> {
    let character =
        pattern.chars().find(|c| "[{\\".contains(*c) && !std::path::is_separator(*c))?;
    Some(format!(
        "`{character}` is an ordinary character in the pattern {pattern:?}\n\
         hint: use `*`, `?`, `**` and `/`, or give several patterns"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_whole_names() {
        let (shown, absolute) = ("src/moe/moe_wmma.cu", "/crate/src/moe/moe_wmma.cu");
        let matches = |pattern| matches(pattern, shown.as_ref(), absolute.as_ref());
        for pattern in [
            "moe_*.cu",
            "moe",
            "src/moe/",
            "./src/*/*.cu",
            "**/moe_wmm?.cu",
            "*",
            "src/**/moe_wmma.cu",
            "moe/**/*.cu",
            "src/**",
            "moe**.cu",
            "/moe",
            "/crate/src/*/moe_wmma.cu",
        ] {
            assert!(matches(pattern), "{pattern}");
        }
        for pattern in
            ["", "wmma.cu", "moe_wmma", "src/*.cu", "crate", "moe_wmma.cu?", "[m]oe", "../moe"]
        {
            assert!(!matches(pattern), "{pattern}");
        }
    }
}
