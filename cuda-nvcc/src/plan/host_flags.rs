//! What the flags of gcc and clang bear on.

use std::fs;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Defines a macro or includes a file. The preprocessor's output shows all of its effect.
    Text,
    /// Adds a directory to the search for headers.
    Search,
    Warning,
    /// Makes the object record source locations.
    Debug,
    Code,
    /// `-c` or `-E`.
    Mode,
    Output,
    Input,
    /// It may read or write files that we do not know of.
    Unknown,
}

/// Options whose value may be the next word.
const WITH_VALUE: [(&str, Kind); 16] = [
    ("-D", Kind::Text),
    ("-U", Kind::Text),
    ("-include", Kind::Text),
    ("-imacros", Kind::Text),
    ("-I", Kind::Search),
    ("-isystem", Kind::Search),
    ("-iquote", Kind::Search),
    ("-idirafter", Kind::Search),
    ("-iprefix", Kind::Search),
    ("-isysroot", Kind::Search),
    ("--sysroot", Kind::Search),
    ("-x", Kind::Code),
    ("-B", Kind::Code),
    ("-target", Kind::Code),
    ("--param", Kind::Code),
    ("-o", Kind::Output),
];

/// The other options, by prefix. The first match counts.
const PREFIXES: [(&[&str], Kind); 8] = [
    (&["-fmacro-prefix-map="], Kind::Text),
    (&["-Wp,-D", "-Wp,-U", "-Wa,--noexecstack", "-Wa,-m"], Kind::Code),
    (&["-Wp,", "-Wa,", "-gsplit-dwarf", "-mllvm", "-wrapper"], Kind::Unknown),
    (&["-W", "-w", "-pedantic"], Kind::Warning),
    (&["-g0", "-gcc-toolchain"], Kind::Code),
    (&["-g", "-fsanitize", "-flto"], Kind::Debug),
    (&["-O", "-f", "-m", "-std=", "-stdlib=", "--target=", "--gcc-", "-nostdinc"], Kind::Code),
    (
        &["-pthread", "-pipe", "-pg", "-ansi", "-shared", "-static", "-rdynamic", "-L", "-l"],
        Kind::Code,
    ),
];

/// An `-f` option with one of these in its name reads or writes files of its own, or changes the
/// form of the preprocessor's output.
const SIDE_EFFECTS: [&str; 18] = [
    "profile",
    "coverage",
    "dump",
    "plugin",
    "stack-usage",
    "callgraph",
    "list",
    "opt-info",
    "record",
    "time-",
    "module",
    "deps",
    "pch",
    "branch-prob",
    "directives-only",
    "debug-cpp",
    "preprocessed",
    "diagnostics-format",
];

/// Groups `words` into flags, each with its value.
pub fn classify<T: AsRef<str>>(words: &[T]) -> Vec<(Kind, &[T])> {
    let (mut flags, mut rest) = (Vec::new(), words);
    while let Some(word) = rest.first().map(AsRef::as_ref) {
        let has_value = WITH_VALUE.iter().any(|(name, _)| *name == word) && rest.len() > 1;
        let (flag, tail) = rest.split_at(1 + usize::from(has_value));
        flags.push((kind(word), flag));
        rest = tail;
    }
    flags
}

fn kind(word: &str) -> Kind {
    let name = word.split('=').next().unwrap_or(word);
    match word {
        "-c" | "-E" => Kind::Mode,
        "-I-" => Kind::Unknown,
        _ if word.starts_with('@') => Kind::Unknown,
        _ if !word.starts_with('-') => Kind::Input,
        _ if word.starts_with("-f") && SIDE_EFFECTS.iter().any(|part| name.contains(part)) => {
            Kind::Unknown
        }
        _ => {
            let valued = WITH_VALUE.iter().find(|(prefix, _)| word.starts_with(prefix));
            let other =
                || PREFIXES.iter().find(|(all, _)| all.iter().any(|it| word.starts_with(it)));
            valued.map(|it| it.1).or_else(|| other().map(|it| it.1)).unwrap_or(Kind::Unknown)
        }
    }
}

/// The value of a flag that [`classify`] gave, if it is one of the options `names`.
pub fn value<'a, T: AsRef<str>>(flag: &'a [T], names: &[&str]) -> Option<&'a str> {
    let joined = names.iter().find_map(|name| flag[0].as_ref().strip_prefix(name))?;
    Some(flag.get(1).map_or(joined, AsRef::as_ref))
}

/// Replaces each `@file` by its words, and adds the file to `read`. One that gcc might split in
/// another way than a shell stays, and is then an unknown flag.
pub fn expand_response_files(words: &mut Vec<String>, cwd: &Path, read: &mut Vec<PathBuf>) {
    /// Ends a file that names itself.
    const MOST_FILES: usize = 200;
    let (mut index, mut expanded) = (0, 0);
    while index < words.len() && expanded < MOST_FILES {
        let path = words[index].strip_prefix('@').map(|name| cwd.join(name));
        read.extend(path.clone());
        let text =
            path.filter(|path| path.is_file()).and_then(|path| fs::read_to_string(path).ok());
        match text.filter(|text| !text.contains(['\\', '#', '\r'])).and_then(|it| shlex::split(&it))
        {
            Some(inner) => {
                words.splice(index..=index, inner);
                expanded += 1;
            }
            None => index += 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_that_may_touch_other_files_is_unknown() {
        let unknown = "--coverage -fprofile-use=x -MD -P -Wa,-adhln -Wp,-MD,x -save-temps -specs=x \
                       -gsplit-dwarf -fsanitize-ignorelist=x -fplugin=x -v @rsp";
        assert_eq!(
            Vec::from_iter(unknown.split(' ').filter(|it| kind(it) != Kind::Unknown)),
            [""; 0]
        );
        let words =
            ["-D", "-g", "-Ia", "-fPIC", "-ffile-prefix-map=/list=.", "-g", "a.cu", "-o", "b"];
        let kinds = Vec::from_iter(classify(&words).into_iter().map(|(kind, _)| kind));
        use Kind::*;
        assert_eq!(kinds, [Text, Search, Code, Code, Debug, Input, Output]);
    }
}
