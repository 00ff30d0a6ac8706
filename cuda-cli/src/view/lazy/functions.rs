//! The functions of a library, and what each can do if the library is missing.

use std::collections::{BTreeMap, BTreeSet};

/// How a function tells its caller that it could not be called.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Failure {
    /// It cannot: any value would be made up.
    #[default]
    Aborts,
    /// It is one that describes a status.
    GivesText,
    GivesStatus,
}

impl Failure {
    /// Its name in `trampoline.h`.
    pub fn macro_name(self) -> &'static str {
        match self {
            Self::Aborts => "ABORTS",
            Self::GivesText => "GIVES_TEXT",
            Self::GivesStatus => "GIVES_STATUS",
        }
    }
}

/// Every name that `header` follows with a parenthesis, by what stands before it. A library's
/// functions return `status`.
pub fn declared(header: &str, status: &str) -> BTreeMap<String, Failure> {
    let is_status = |word: &&str| word.trim_end_matches("_t") == status.trim_end_matches("_t");
    let tokens = tokens(header);
    let mut functions = BTreeMap::<String, Failure>::new();
    for (index, pair) in tokens.windows(2).enumerate() {
        let [name, "("] = pair else { continue };
        // A type, and the macros for its calling convention.
        let before = tokens[..index].iter().rev().take(3);
        let before: Vec<&str> =
            before.copied().take_while(|it| is_word(it) || *it == "*").collect();
        let describes_status = ["Error", "Status", "Result"].iter().any(|it| name.contains(it));
        let failure = match before.contains(&"*") {
            true if before.contains(&"char") && describes_status => Failure::GivesText,
            false if before.iter().any(is_status) => Failure::GivesStatus,
            _ => Failure::Aborts,
        };
        // A call in an inline function has no type before it.
        let known = functions.entry((*name).to_owned()).or_default();
        *known = failure.max(*known);
    }
    functions
}

/// Every word of `header` that is named as a driver function is, such as `cuMemAlloc_v2`.
///
/// A word too many costs nothing. Taking them all also covers the old versions of functions, which
/// the header names only in macros, and which crates with older bindings call.
pub fn of_driver(header: &str) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    let mut previous = "";
    for word in tokens(header).into_iter().filter(|token| is_word(token)) {
        if word.strip_prefix("cu").is_some_and(|rest| rest.starts_with(char::is_uppercase)) {
            names.insert(word.to_owned());
            // These macros paste on the suffix of a function's per-thread-stream form.
            match previous {
                "__CUDA_API_PTDS" => names.insert(format!("{word}_ptds")),
                "__CUDA_API_PTSZ" => names.insert(format!("{word}_ptsz")),
                _ => false,
            };
        }
        previous = word;
    }
    names
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn is_word(token: &str) -> bool {
    token.starts_with(is_in_word)
}

/// The words and the other characters of C `text`, without its comments.
fn tokens(mut text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    while let Some(first) = text.chars().next() {
        let through = |end: &str| text[2..].find(end).map_or(text.len(), |at| 2 + at + end.len());
        let (length, is_token) = match first {
            '/' if text.starts_with("/*") => (through("*/"), false),
            '/' if text.starts_with("//") => (through("\n"), false),
            _ if is_in_word(first) => (text.find(|c| !is_in_word(c)).unwrap_or(text.len()), true),
            _ => (first.len_utf8(), !first.is_whitespace()),
        };
        tokens.extend(is_token.then(|| &text[..length]));
        text = &text[length..];
    }
    tokens
}

#[cfg(test)]
mod tests {
    use super::Failure::*;

    #[test]
    fn names_include_old_versions_and_per_thread_forms() {
        let header = "#define cuCopy __CUDA_API_PTDS(cuCopy_v2)\n\
                      CUresult CUDAAPI cuInit(cuuint32_t é); /* see cudaMalloc */";
        let names = Vec::from_iter(super::of_driver(header));
        assert_eq!(names, ["cuCopy", "cuCopy_v2", "cuCopy_v2_ptds", "cuInit"]);
    }

    #[test]
    fn only_a_function_that_returns_the_status_fails_with_one() {
        let header = "OLD(use_b) xStatus_t XAPI\na(int);\n\
                      /* xStatus_t b(void) */ size_t XAPI b(void);\n\
                      const char *XAPI xGetErrorString(xStatus_t status);\n\
                      const char *xGetName(void); xStatus_t *c(void); xStatus d();\n\
                      static inline int e() { xStatus_t s = b(); return a(1); }";
        let found = super::declared(header, "xStatus_t");
        let failures = ["a", "b", "xGetErrorString", "xGetName", "c", "d", "e"].map(|it| found[it]);
        assert_eq!(failures, [GivesStatus, Aborts, GivesText, Aborts, Aborts, GivesStatus, Aborts]);
    }
}
