//! Saying why a client failed, in its own words.

use cuda_platform_core::process::Finished;

use crate::error::DISK_FULL_HINT;
use crate::{Error, ErrorKind, Result};

/// How much of a client's output goes into a message.
const MAX_LINES: usize = 4;
const MAX_CHARS: usize = 800;

pub(super) fn failure(message: String) -> Error {
    Error::new(ErrorKind::Install, message)
}

/// The error for the client `name`, which failed. A full disk gets its own kind, since no other
/// client would fare better. They have no exit status for it, so their output is all there is.
pub(super) fn of(name: &str, finished: &Finished) -> Error {
    let full = ["No space left", "quota exceeded", "Failure writing output", "Wrote only"];
    if full.iter().any(|sign| finished.output.contains(sign)) {
        return Error::new(ErrorKind::Io, format!("{name} ran out of disk space in the store"))
            .hint(DISK_FULL_HINT);
    }
    let reason = reason(&finished.output).unwrap_or_else(|| finished.status.to_string());
    failure(format!("{name} failed: {reason}"))
}

/// Tries each of `ways` until one delivers. If none does, the error has every distinct reason.
pub(super) fn first_success<W, T>(
    ways: impl IntoIterator<Item = W>,
    mut attempt: impl FnMut(W) -> Result<T>,
) -> Result<T> {
    let mut errors = Vec::new();
    for way in ways {
        match attempt(way) {
            Err(error) if error.kind() == ErrorKind::Install => errors.push(error),
            outcome => return outcome,
        }
    }
    let mut reasons: Vec<String> = errors.iter().map(Error::summary).collect();
    reasons.dedup();
    let only = errors.pop().filter(|_| reasons.len() == 1);
    Err(only.unwrap_or_else(|| failure(reasons.join("; "))))
}

/// The first error in `output` with the lines after it, which is where uv and conda give the cause.
fn reason(output: &str) -> Option<String> {
    let is_decoration = |c: char| c.is_whitespace() || "│├└╰─▶".contains(c);
    let lines: Vec<&str> = (output.lines().map(|line| line.trim_matches(is_decoration)))
        .filter(|line| !line.is_empty())
        .collect();
    let starts_an_error = |line: &&str| {
        let word = line.split([' ', ':']).next().unwrap_or_default().to_ascii_lowercase();
        word.ends_with("error") || ["critical", "×", "curl", "tar"].contains(&word.as_str())
    };
    let start = lines.iter().position(starts_an_error);
    let (before, error) = lines.split_at(start.unwrap_or(lines.len().saturating_sub(1)));
    // pip and mamba only warn of a server that they cannot reach, and then miss the package.
    let signs = ["Retrying (", "Could not fetch URL", "Download error"];
    let unreachable = before.iter().rfind(|line| signs.iter().any(|sign| line.contains(sign)));
    let words = (unreachable.into_iter().chain(error.iter().take(MAX_LINES)))
        .flat_map(|line| line.split_whitespace().map(without_credentials));
    let text: String = words.collect::<Vec<_>>().join(" ").chars().take(MAX_CHARS).collect();
    (!text.is_empty()).then_some(text)
}

/// Removes the password and the query from `word`, if it is a URL.
fn without_credentials(word: &str) -> String {
    let Some((scheme, rest)) = word.split_once("://") else { return word.to_owned() };
    // An `@` after a `?` may end a password or stand in a token, so neither side is safe to show.
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let shown = if query.contains('@') { None } else { rest.rsplit('@').next() };
    format!("{scheme}://{}", shown.unwrap_or("..."))
}

#[cfg(test)]
mod tests {
    use super::reason;

    #[test]
    fn a_clients_message_loses_its_credentials() {
        let cleaned = reason("error at 'https://me:p@ss@localhost/simple?token=1' again");
        assert_eq!(cleaned.unwrap(), "error at 'https://localhost/simple again");
        for url in ["https://localhost/simple?token=a@secret", "https://me:secret?@localhost/"] {
            assert_eq!(reason(url).unwrap(), "https://...");
        }
    }
}
