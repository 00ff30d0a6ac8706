//! The errors among what a compiler printed, in the form that terminals and editors link to a file.

/// More than this many are mostly the consequences of the first.
const MOST_SHOWN: usize = 5;

/// Each error in `printed` with the indented lines that follow it, starting with `file:line:`.
pub fn located(printed: &str) -> String {
    let lines = Vec::from_iter(printed.lines());
    let messages = lines.chunk_by(|_, next| next.starts_with([' ', '\t']));
    let is_error = |message: &&[&str]| {
        [": error", " error:", "; error ", "; fatal ", "ptxas error", "ptxas fatal"]
            .iter()
            .any(|mark| message[0].contains(mark))
    };
    let mut text = String::new();
    for message in messages.filter(is_error).take(MOST_SHOWN) {
        text += &with_colons(message[0].trim_start_matches("./"));
        text.extend(message[1..].iter().map(|line| format!("\n{line}")).chain(["\n".to_owned()]));
    }
    text
}

/// nvcc's front end writes `a.cu(3): error`, where the host compiler writes `a.cu:3: error`.
fn with_colons(line: &str) -> String {
    let parts = line.split_once("): ").and_then(|(place, rest)| {
        let (file, number) = place.rsplit_once('(')?;
        Some(format!("{file}:{}: {rest}", number.parse::<u32>().ok()?))
    });
    parts.unwrap_or_else(|| line.to_owned())
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_errors_are_kept_and_each_starts_with_its_place() {
        let printed = "a.cu(2): warning #177-D: unused\n  int idle;\n\n\
                       ./k (old)/a.cu(3): error: identifier \"x\" is undefined\n  x = 1;\n  ^\n\n\
                       b.cuh:1:10: fatal error: c.h: No such file\n\
                       1 error detected in the compilation of \"a.cu\".\n";
        let expected = "k (old)/a.cu:3: error: identifier \"x\" is undefined\n  x = 1;\n  ^\n\
                        b.cuh:1:10: fatal error: c.h: No such file\n";
        assert_eq!(super::located(printed), expected);
    }
}
